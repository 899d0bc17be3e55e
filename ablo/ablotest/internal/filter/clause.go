// Package filter parses the clauses of a list request and tests values against them.
package filter

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// Clause is one condition of a list filter.
type Clause struct {
	Field    string
	Operator string
	Operand  jsonvalue.Value          // of a comparison
	Set      map[jsonvalue.Value]bool // of IN and NOT IN
	Matches  func(jsonvalue.Value) bool
}

// Problem is why a clause is refused, with the error code that Ablo gives it.
type Problem struct{ Code, Message string }

// comparisons maps an operator to the results of Value.Compare that satisfy it.
var comparisons = map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// Shorthand matches a string with this text, or the number or boolean that it spells.
func Shorthand(field, text string) Clause {
	asString := jsonvalue.FromText(text)
	if trimmed := strings.TrimSpace(text); json.Valid([]byte(trimmed)) {
		if spelled := jsonvalue.Parse(trimmed); spelled.Kind == jsonvalue.Number || spelled.Kind == jsonvalue.Bool {
			set := map[jsonvalue.Value]bool{asString: true, spelled: true}
			return Clause{Field: field, Operator: "IN", Set: set, Matches: func(v jsonvalue.Value) bool { return set[v] }}
		}
	}
	return TextEquals(field, text)
}

// TextEquals matches only a string with this text.
func TextEquals(field, text string) Clause {
	want := jsonvalue.FromText(text)
	return Clause{Field: field, Operator: "=", Operand: want, Matches: func(v jsonvalue.Value) bool { return v == want }}
}

// Parse reads [field, value] or [field, operator, value].
func Parse(parts []json.RawMessage) (Clause, *Problem) {
	c := Clause{Operator: "="}
	if len(parts) < 2 || len(parts) > 3 || json.Unmarshal(parts[0], &c.Field) != nil ||
		(len(parts) == 3 && json.Unmarshal(parts[1], &c.Operator) != nil) {
		return c, &Problem{"query_unsupported_operator", "A clause is [field, value] or [field, operator, value]."}
	}
	raw := parts[len(parts)-1]
	c.Operand = jsonvalue.Parse(string(raw))
	negated := strings.Contains(c.Operator, "NOT") || c.Operator == "!="
	switch c.Operator {
	case "IS", "IS NOT", "=", "!=":
		if c.Operand.Kind == jsonvalue.Null { // Guess: "= null" means "IS null".
			c.Matches = func(v jsonvalue.Value) bool { return (v.Kind == jsonvalue.Null) != negated }
			return c, nil
		}
	case "IN", "NOT IN":
		if set := parseSet(raw); set != nil {
			c.Set = set
			// As in SQL, null is neither in a list nor outside it.
			c.Matches = func(v jsonvalue.Value) bool { return v.Kind != jsonvalue.Null && set[v] != negated }
			return c, nil
		}
	case "LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE":
		if c.Operand.Kind == jsonvalue.String {
			pattern, problem := compileLike(c.Operand.Text, strings.HasSuffix(c.Operator, "ILIKE"))
			c.Matches = func(v jsonvalue.Value) bool {
				return v.Kind == jsonvalue.String && pattern.MatchString(v.Text) != negated
			}
			return c, problem
		}
	}
	accepted, operand := comparisons[c.Operator], c.Operand
	if accepted == nil || operand.Kind == jsonvalue.Composite {
		return c, &Problem{"query_unsupported_operator", fmt.Sprintf("Field %q cannot be tested with %s %s.", c.Field, c.Operator, raw)}
	}
	c.Matches = func(v jsonvalue.Value) bool {
		return v.Kind != jsonvalue.Null && (negated || v.Kind == operand.Kind) && slices.Contains(accepted, v.Compare(operand))
	}
	return c, nil
}

// parseSet returns nil unless raw is an array of scalars.
func parseSet(raw json.RawMessage) map[jsonvalue.Value]bool {
	var members []json.RawMessage
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return nil
	}
	set := map[jsonvalue.Value]bool{}
	for _, member := range members {
		v := jsonvalue.Parse(string(member))
		if v.Kind == jsonvalue.Composite {
			return nil
		}
		set[v] = true
	}
	return set
}

func compileLike(pattern string, ignoreCase bool) (*regexp.Regexp, *Problem) {
	var expression strings.Builder
	if ignoreCase {
		expression.WriteString("(?i)")
	}
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, r):
			expression.WriteString(regexp.QuoteMeta(string(r)))
		case r == '%':
			expression.WriteString(".*")
		case r == '_':
			expression.WriteString(".")
		}
		escaped = !escaped && r == '\\'
	}
	compiled, err := regexp.Compile("(?s)^" + expression.String() + "$")
	if escaped || err != nil {
		return nil, &Problem{"query_invalid_like_pattern", fmt.Sprintf("The pattern %q is too long or ends in an escape.", pattern)}
	}
	return compiled, nil
}
