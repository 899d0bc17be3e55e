package ablotest

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// clause is one condition of a list filter.
type clause struct {
	field    string
	operator string
	operand  value          // of a comparison
	set      map[value]bool // of IN and NOT IN
	matches  func(value) bool
}

var listParameters = []string{"limit", "order", "order_by", "cursor", "starting_after", "where"}

// comparisons maps an operator to the results of value.compare that satisfy it.
var comparisons = map[string][]int{"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

// parseFilter reads the where parameter and the older field=value shorthand.
func parseFilter(t *table, query url.Values) ([]clause, *refusal) {
	var sent [][]json.RawMessage
	if query.Has("where") && json.Unmarshal([]byte(query.Get("where")), &sent) != nil {
		return nil, invalid("invalid_request", "where", "where is not a JSON array of clauses.")
	}
	var clauses []clause
	for _, parts := range sent {
		parsed, refused := parseClause(parts)
		if refused != nil {
			return nil, refused
		}
		if refused := t.checkClause(parsed); refused != nil {
			return nil, refused
		}
		clauses = append(clauses, parsed)
	}
	for name := range query {
		named := slices.ContainsFunc(clauses, func(c clause) bool { return c.field == name })
		if !named && name == "id" {
			clauses = append(clauses, textEquals(name, query.Get(name)))
		} else if !named && t.columns[name] != nil && !slices.Contains(listParameters, name) {
			clauses = append(clauses, shorthand(name, query.Get(name)))
		}
	}
	return clauses, nil
}

// shorthand matches a string with this text, or the number or boolean that it spells.
func shorthand(field, text string) clause {
	asString := textValue(text)
	if trimmed := strings.TrimSpace(text); json.Valid([]byte(trimmed)) {
		if spelled := parseValue(trimmed); spelled.kind == kindNumber || spelled.kind == kindBool {
			set := map[value]bool{asString: true, spelled: true}
			return clause{field: field, operator: "IN", set: set, matches: func(v value) bool { return set[v] }}
		}
	}
	return textEquals(field, text)
}

func textEquals(field, text string) clause {
	want := textValue(text)
	return clause{field: field, operator: "=", operand: want, matches: func(v value) bool { return v == want }}
}

func parseClause(parts []json.RawMessage) (clause, *refusal) {
	c := clause{operator: "="}
	if len(parts) < 2 || len(parts) > 3 || json.Unmarshal(parts[0], &c.field) != nil ||
		(len(parts) == 3 && json.Unmarshal(parts[1], &c.operator) != nil) {
		return c, invalid("query_unsupported_operator", "where", "A clause is [field, value] or [field, operator, value].")
	}
	raw := parts[len(parts)-1]
	c.operand = parseValue(string(raw))
	negated := strings.Contains(c.operator, "NOT") || c.operator == "!="
	switch c.operator {
	case "IS", "IS NOT", "=", "!=":
		if c.operand.kind == kindNull { // Guess: "= null" means "IS null".
			c.matches = func(v value) bool { return (v.kind == kindNull) != negated }
			return c, nil
		}
	case "IN", "NOT IN":
		if set := parseSet(raw); set != nil {
			c.set = set
			// As in SQL, null is neither in a list nor outside it.
			c.matches = func(v value) bool { return v.kind != kindNull && set[v] != negated }
			return c, nil
		}
	case "LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE":
		if c.operand.kind == kindString {
			pattern, refused := compileLike(c.operand.text, strings.HasSuffix(c.operator, "ILIKE"))
			c.matches = func(v value) bool { return v.kind == kindString && pattern.MatchString(v.text) != negated }
			return c, refused
		}
	}
	accepted, operand := comparisons[c.operator], c.operand
	if accepted == nil || operand.kind == kindComposite {
		return c, invalid("query_unsupported_operator", "where", "Field %q cannot be tested with %s %s.", c.field, c.operator, raw)
	}
	c.matches = func(v value) bool {
		return v.kind != kindNull && (negated || v.kind == operand.kind) && slices.Contains(accepted, v.compare(operand))
	}
	return c, nil
}

// parseSet returns nil unless raw is an array of scalars.
func parseSet(raw json.RawMessage) map[value]bool {
	var members []json.RawMessage
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return nil
	}
	set := map[value]bool{}
	for _, member := range members {
		v := parseValue(string(member))
		if v.kind == kindComposite {
			return nil
		}
		set[v] = true
	}
	return set
}

func compileLike(pattern string, ignoreCase bool) (*regexp.Regexp, *refusal) {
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
		return nil, invalid("query_invalid_like_pattern", "where", "The pattern %q is too long or ends in an escape.", pattern)
	}
	return compiled, nil
}
