package ablo

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// Verdict is what this process can tell of a row and a query without the server.
type Verdict int

// The verdicts of [Query.TestRow] and [Query.TestUpdate], from the weakest to the one that overrules all others.
const (
	// Unaffected means that an update wrote no field that a clause is on.
	Unaffected Verdict = iota
	// Match means that every clause that was tested holds.
	Match
	// AskServer means that a clause depends on the server's rules, as patterns and the order of text do.
	AskServer
	// NoMatch means that a clause does not hold.
	NoMatch
)

// TestRow tests a whole row against Where and State. A field that it lacks is null.
func (q Query) TestRow(row json.RawMessage) Verdict { return max(Match, q.test(row, true)) }

// TestUpdate tests only the clauses on the fields that an update wrote. After
// [Match], a row that matched still does, and any other may now.
func (q Query) TestUpdate(written json.RawMessage) Verdict { return q.test(written, false) }

func (q Query) test(data json.RawMessage, whole bool) (verdict Verdict) {
	clauses, err := q.clauses()
	if err == nil && len(clauses) == 0 {
		return Unaffected
	}
	var fields map[string]json.RawMessage
	if err != nil || json.Unmarshal(data, &fields) != nil || fields == nil {
		return AskServer
	}
	for _, c := range clauses {
		if value, written := fields[c.field]; written || whole {
			verdict = max(verdict, c.test(value))
		}
	}
	return verdict
}

// test follows SQL. Guess: null satisfies no comparison, and is neither in a list nor outside it.
func (c Clause) test(value json.RawMessage) Verdict {
	isNull := value == nil || string(value) == "null"
	switch {
	case c.err != nil:
		return AskServer
	case c.operator == "IS" || c.operator == "IS NOT":
		return verdictOf(isNull == (c.operator == "IS"))
	case isNull:
		return NoMatch
	case c.operator == "IN" || c.operator == "NOT IN":
		return c.testList(value)
	}
	order, equalityKnown, orderKnown := compareJSON(value, c.operand)
	switch holds, isOrdering := orderings[c.operator]; {
	case equalityKnown && (c.operator == "=" || c.operator == "!="):
		return verdictOf((order == 0) == (c.operator == "="))
	case orderKnown && isOrdering:
		return verdictOf(holds[order+1])
	}
	return AskServer
}

// orderings says whether an operator holds for a value below, at and above its operand.
var orderings = map[string][3]bool{"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true}}

func (c Clause) testList(value json.RawMessage) Verdict {
	var members []json.RawMessage
	_ = json.Unmarshal(c.operand, &members) // among encoded it
	found := false
	for _, member := range members {
		order, known, _ := compareJSON(value, member)
		if !known {
			return AskServer
		}
		found = found || order == 0
	}
	return verdictOf(found == (c.operator == "IN"))
}

func verdictOf(holds bool) Verdict {
	if holds {
		return Match
	}
	return NoMatch
}

// compareJSON compares a stored scalar with an operand, as far as every server would agree.
// Text beside a number is left to the server, which alone knows whether the column is numeric.
func compareJSON(a, b json.RawMessage) (order int, equalityKnown, orderKnown bool) {
	var x, y any
	if json.Unmarshal(a, &x) != nil || json.Unmarshal(b, &y) != nil || reflect.TypeOf(x) != reflect.TypeOf(y) {
		return 0, false, false
	}
	switch x := x.(type) {
	case float64:
		return cmp.Compare(x, y.(float64)), true, true
	case bool:
		return cmp.Compare(string(a), string(b)), true, false
	case string:
		return cmp.Compare(x, y.(string)), comparesAsText(x, y.(string)), false
	}
	return 0, false, false
}

// comparesAsText reports whether a column of any type would find two texts equal just when their bytes are.
func comparesAsText(stored, operand string) bool {
	if storedTime, isTime := rowjson.ParseTime(stored); isTime {
		// A reply may lack a time's microseconds, and a column may drop the operand's zone or time of day.
		const beyondDoubt = 48 * time.Hour
		wanted, isTime := rowjson.ParseTime(operand)
		sameDay := stored == operand && len(stored) == len(time.DateOnly)
		return sameDay || isTime && storedTime.Sub(wanted).Abs() > beyondDoubt
	}
	// A numeric column comes as text, and finds "19.90" equal to "19.9".
	x, errX := strconv.ParseFloat(stored, 64)
	y, errY := strconv.ParseFloat(strings.TrimSpace(operand), 64)
	return stored == operand || errX != nil || errY != nil || x != y
}
