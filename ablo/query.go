package ablo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

const defaultPageSize = 100

// Query selects and orders rows. The zero Query is every row, in the server's order.
type Query struct {
	// Where holds clauses that must all be true.
	Where []Clause
	// State adds a clause on archivedAt, a field that the model must declare.
	State State
	// OrderBy names one field, and Desc reverses the order. A number that is
	// stored as text, such as a decimal, gives [ErrInvalid].
	OrderBy string
	Desc    bool
	// PageSize is how many rows to ask for at a time, 100 by default. The server may give fewer.
	PageSize int
	// Cursor resumes at an earlier page's NextCursor. Keep Where and the order
	// as they were; Offset and Limit count from the cursor.
	Cursor string
	// Offset skips rows and Limit, if above zero, ends the list. Both count
	// across pages. Skipped rows are still read and billed.
	Offset, Limit int
}

// State selects rows by whether they are archived.
type State int

// The states that a [Query] can ask for.
const (
	// AnyState adds no clause.
	AnyState State = iota
	// Live selects rows that are not archived.
	Live
	// Archived selects archived rows.
	Archived
)

// params returns what every page of q has in common.
func (q Query) params() (params api.ListModelRowsParams, err error) {
	if q.PageSize < 0 || q.Offset < 0 || q.Limit < 0 {
		return params, errors.New("the query's PageSize, Offset and Limit cannot be negative")
	}
	clauses, err := q.clauses()
	if err != nil {
		return params, err
	}
	where, err := encodeClauses(clauses)
	if err != nil {
		return params, err
	}
	params.Where = optional(where)
	params.OrderBy = optional(q.OrderBy)
	if q.OrderBy != "" {
		if err := checkFieldName(q.OrderBy); err != nil {
			return params, fmt.Errorf("the query's OrderBy: %w", err)
		}
	}
	if q.Desc {
		params.Order = new(api.SortOrderDesc)
	}
	return params, nil
}

// clauses returns Where, and the clause that State stands for.
func (q Query) clauses() ([]Clause, error) {
	switch q.State {
	case AnyState:
		return q.Where, nil
	case Live:
		return append(slices.Clip(q.Where), IsNull("archivedAt")), nil
	case Archived:
		return append(slices.Clip(q.Where), IsNotNull("archivedAt")), nil
	}
	return nil, fmt.Errorf("the query's State %d is not AnyState, Live or Archived", q.State)
}

// Clause is one condition of a [Query]. Values are strings, numbers, booleans,
// or anything that encodes as one, such as a time.Time.
type Clause struct {
	field, operator string
	operand         json.RawMessage
	rowType         reflect.Type // set by a typed field
	err             error
}

// Eq matches rows whose field equals value. A nil value means [IsNull].
func Eq(field string, value any) Clause { return compare(field, "=", value).orNullTest("IS") }

// Ne matches rows whose field differs from value. A nil value means [IsNotNull].
func Ne(field string, value any) Clause { return compare(field, "!=", value).orNullTest("IS NOT") }

// Lt matches rows whose field is below value.
func Lt(field string, value any) Clause { return compare(field, "<", value) }

// Le matches rows whose field is at most value.
func Le(field string, value any) Clause { return compare(field, "<=", value) }

// Gt matches rows whose field is above value.
func Gt(field string, value any) Clause { return compare(field, ">", value) }

// Ge matches rows whose field is at least value.
func Ge(field string, value any) Clause { return compare(field, ">=", value) }

// Like matches a SQL pattern, in which % is any text and _ any character.
// Pass text from outside through [EscapeLike].
func Like(field, pattern string) Clause { return like(field, "LIKE", pattern) }

// NotLike is the opposite of [Like].
func NotLike(field, pattern string) Clause { return like(field, "NOT LIKE", pattern) }

// ILike is [Like] without regard to case.
func ILike(field, pattern string) Clause { return like(field, "ILIKE", pattern) }

// NotILike is the opposite of [ILike].
func NotILike(field, pattern string) Clause { return like(field, "NOT ILIKE", pattern) }

// In matches rows whose field is one of values.
func In[V any](field string, values ...V) Clause { return among(field, "IN", values) }

// NotIn matches rows whose field is none of values.
func NotIn[V any](field string, values ...V) Clause { return among(field, "NOT IN", values) }

// IsNull matches rows whose field is null.
func IsNull(field string) Clause { return Eq(field, nil) }

// IsNotNull matches rows whose field is not null.
func IsNotNull(field string) Clause { return Ne(field, nil) }

var likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// EscapeLike makes text match only itself inside a [Like] pattern.
func EscapeLike(text string) string { return likeEscaper.Replace(text) }

func compare(field, operator string, value any) Clause {
	operand, err := encodeScalar(value)
	return Clause{field: field, operator: operator, operand: operand, err: err}
}

// orNullTest avoids "= null", which in SQL matches nothing.
func (c Clause) orNullTest(operator string) Clause {
	if string(c.operand) == "null" {
		c.operator = operator
	}
	return c
}

func like(field, operator, pattern string) Clause {
	c := compare(field, operator, pattern)
	if escapes := len(pattern) - len(strings.TrimRight(pattern, `\`)); escapes%2 == 1 {
		c.err = fmt.Errorf("the pattern %q ends in an escape character", pattern)
	}
	return c
}

func among[V any](field, operator string, values []V) Clause {
	c := Clause{field: field, operator: operator}
	operands := make([]json.RawMessage, len(values))
	for i, value := range values {
		if operands[i], c.err = encodeScalar(value); c.err != nil {
			return c
		}
	}
	c.operand, c.err = json.Marshal(operands)
	return c
}

func encodeScalar(value any) (json.RawMessage, error) {
	encoded, err := rowjson.Encode(value)
	switch {
	case err != nil:
		return nil, err
	case encoded[0] == '[':
		return nil, fmt.Errorf("a %T cannot be compared: for one of several values use In(field, values...)", value)
	case encoded[0] == '{':
		return nil, fmt.Errorf("a %T cannot be compared: use a string, number or boolean", value)
	}
	return encoded, nil
}

// checkClause refuses a clause that was made for another model, or whose field is in the wrong case.
func (m *anyModel) checkClause(c Clause) error {
	if own := m.clausesOf.Type(); c.rowType != nil && c.rowType != own && reflect.PointerTo(c.rowType) != own {
		return fmt.Errorf("the clause on %q is for %v, and model %s has rows of %v: use its own fields, or a plain clause", c.field, c.rowType, m.name, own)
	}
	if _, isOrdering := orderings[c.operator]; isOrdering && bytes.HasPrefix(c.operand, []byte(`"`)) {
		return m.checkOrder(c.field)
	}
	return m.clausesOf.CheckSpelling(c.field)
}

// checkOrder refuses to order by a field that is in the wrong case, or that holds a number as text.
// Guess: the server compares a string field as text, and would put "10" before "9".
func (m *anyModel) checkOrder(field string) error {
	if m.clausesOf.StoresNumberAsText(field) {
		return fmt.Errorf("field %q is a number stored as text, which the server orders by its letters: "+
			"compare and sort it in Go, or use a model of Fields if its column is numeric", field)
	}
	return m.clausesOf.CheckSpelling(field)
}

func encodeClauses(clauses []Clause) (string, error) {
	if len(clauses) == 0 {
		return "", nil
	}
	wire := make([][]any, len(clauses))
	for i, c := range clauses {
		if err := cmp.Or(checkFieldName(c.field), c.err); err != nil {
			return "", fmt.Errorf("clause %d (%q %s): %w", i+1, c.field, c.operator, err)
		}
		wire[i] = []any{c.field, c.operator, c.operand}
		if c.operator == "=" {
			wire[i] = []any{c.field, c.operand}
		}
	}
	encoded, err := json.Marshal(wire)
	return string(encoded), err
}

func checkFieldName(name string) error {
	if name == "" {
		return errors.New("the field name is empty")
	}
	if strings.ContainsFunc(name, func(r rune) bool {
		return r == ',' || r == unicode.ReplacementChar || unicode.IsSpace(r) || unicode.IsControl(r)
	}) {
		return fmt.Errorf("%q is not the name of one field", name)
	}
	return nil
}
