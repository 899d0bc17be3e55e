package ablo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
)

// Clause is one condition of a [Query]. Values are strings, numbers, booleans,
// or anything that encodes as one, such as a time.Time.
type Clause struct {
	field, operator string
	operand         json.RawMessage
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
	return Clause{field, operator, operand, err}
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
