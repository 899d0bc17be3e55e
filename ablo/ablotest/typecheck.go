package ablotest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/filter"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// Guess: a date takes ISO 8601 and PostgreSQL's own spelling, with or without a zone.
var dateLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
}

func parseDate(text string) (time.Time, bool) {
	for _, layout := range dateLayouts {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

func (f Field) hasMembers() bool { return len(f.Enum)+len(f.NumberEnum) > 0 }

// declaredType is empty for a field whose type follows from the values written.
func (f Field) declaredType() string {
	if f.hasMembers() {
		return cmp.Or(f.Type, "enum")
	}
	return cmp.Or(f.Type, mergeKinds[f.Merge].fieldType)
}

// hasType reports whether a value other than null is of the field's type.
func (f Field) hasType(v jsonvalue.Value) bool {
	switch f.declaredType() {
	case "string":
		return v.Kind == jsonvalue.String
	case "number":
		return v.Kind == jsonvalue.Number
	case "boolean":
		return v.Kind == jsonvalue.Bool
	case "date":
		_, isDate := parseDate(v.Text)
		return v.Kind == jsonvalue.String && isDate
	case "enum":
		return !f.hasMembers() || v.Kind == jsonvalue.String && len(f.Enum) > 0 || v.Kind == jsonvalue.Number && len(f.NumberEnum) > 0
	}
	return true
}

func (f Field) hasMember(v jsonvalue.Value) bool {
	return !f.hasMembers() ||
		v.Kind == jsonvalue.String && slices.Contains(f.Enum, v.Text) ||
		v.Kind == jsonvalue.Number && slices.Contains(f.NumberEnum, v.Number)
}

// checkType lets null pass. Guess: the code for a wrong value is not published.
func (t *table) checkType(name string, v jsonvalue.Value) *refusal {
	f := t.model.Fields[name]
	if v.Kind != jsonvalue.Null && !f.hasType(v) {
		return invalid("invalid_input", name, "Field %q of %s takes a value of type %s.", name, t.name, f.declaredType())
	}
	return nil
}

// checkValue is checkType, and also refuses what an enum does not list.
func (t *table) checkValue(name string, v jsonvalue.Value) *refusal {
	if f := t.model.Fields[name]; v.Kind != jsonvalue.Null && !f.hasMember(v) {
		return invalid("invalid_input", name, "Field %q of %s takes one of %s.", name, t.name, f.members())
	}
	return t.checkType(name, v)
}

// checkValues holds a resolved operation to its model's declared fields.
// Guess: which published code goes with a missing field, and which with a null.
func (op *operation) checkValues() *refusal {
	t := op.table
	if refused := cmp.Or(t.checkID(op.ID), op.checkNoNUL(), op.fitToDatabase()); refused != nil {
		return refused
	}
	for _, name := range slices.Sorted(maps.Keys(t.model.Fields)) {
		if expected, ok := op.Where[name]; ok {
			if refused := t.checkValue(name, jsonvalue.Parse(string(expected))); refused != nil {
				return refused
			}
		}
		if refused := op.checkField(name); refused != nil {
			return refused
		}
	}
	return nil
}

func (op *operation) checkField(name string) *refusal {
	t := op.table
	raw, written := op.Data[name]
	required := !t.model.Fields[name].Optional
	switch {
	case name == "id", op.Action != actionCreate && op.Action != actionUpdate, op.edit != nil && name == op.editedField:
		return nil
	case !written && required && op.Action == actionCreate:
		return invalid("model_required_field_missing", name, "Field %q of %s is required.", name, t.name)
	case !written:
		return nil
	case required && string(raw) == "null":
		return invalid("not_null_violation", name, "Field %q of %s cannot be null.", name, t.name)
	}
	return t.checkValue(name, jsonvalue.Parse(string(raw)))
}

// checkClause refuses an operand that the clause's field cannot be compared with.
// Guess: Ablo may answer some of these with no rows; in a test they are mistakes either way.
func (t *table) checkClause(c filter.Clause) *refusal {
	switch c.Operator {
	case "=", "!=":
		return t.checkValue(c.Field, c.Operand)
	case "IN", "NOT IN":
		for member := range c.Set {
			if refused := t.checkValue(c.Field, member); refused != nil {
				return refused
			}
		}
		return nil
	case "LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE":
		return t.checkType(c.Field, jsonvalue.FromText("any text"))
	}
	return t.checkType(c.Field, c.Operand)
}
