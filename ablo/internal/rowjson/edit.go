package rowjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// tenancyColumn comes with each row of a connected database, as do all other columns that the schema does not declare.
const tenancyColumn = "organizationId"

var (
	errIDChanged      = errors.New("a row's id cannot be changed")
	errTenancyDropped = errors.New("the edit removed it, which would take the row out of its organization: change fields one by one, and do not replace the whole row")
)

// Edit is a decoded row that the caller is changing.
type Edit struct {
	shape  *Shape
	row    any
	stored json.RawMessage
	before *node
}

// Edit notes the state of row, which was decoded from stored and is about to be changed.
func (s *Shape) Edit(stored json.RawMessage, row any) (*Edit, error) {
	if s.unwritable != nil {
		return nil, s.unwritable
	}
	encoded, err := encodeObject(row)
	if err != nil {
		return nil, err
	}
	before := parse(encoded)
	describer{}.describe(before, reflect.ValueOf(row), false)
	return &Edit{s, row, stored, before}, nil
}

// Patch returns the top-level fields that have changed, or nil if none has. Call it once.
func (e *Edit) Patch() (json.RawMessage, error) {
	encoded, err := encodeObject(e.row)
	if err != nil {
		return nil, err
	}
	values := &valueCheck{source: e.row}
	if err := values.texts(encoded); err != nil {
		return nil, err
	}
	before, after := e.before, parse(encoded)
	link(before, parse(e.stored))
	describer{intoInterfaces: before.holdsUnseen}.describe(after, reflect.ValueOf(e.row), false)

	if err := match(before, after); err != nil || after.intact {
		return nil, err
	}
	changes, err := changedMembers(before, after, values)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	patch := joinSorted(changes, len(encoded))
	return patch, cmp.Or(checkYears(patch), checkChangedNames(changes, before.stored), checkMergedFields(changes, before.goType), e.checkReadsBack(patch))
}

func changedMembers(before, after *node, values *valueCheck) (changes []member, err error) {
	for _, now := range after.children {
		was := before.member(now.name)
		if now.isStill(was) || was == nil && now.omitted {
			continue
		}
		r := renderer{values: values}
		if err := r.value(now); err != nil {
			return nil, err
		}
		// Equal elements that changed places leave the stored bytes as they were.
		if was == nil || was.stored == nil || !bytes.Equal(r.out, was.stored.raw) {
			changes = append(changes, member{now.quotedName, r.out})
		}
	}
	for _, was := range before.children {
		if after.member(was.name) == nil {
			if was.name == tenancyColumn {
				return nil, &FieldError{was.name, errTenancyDropped}
			}
			changes = append(changes, member{was.quotedName, null})
		}
	}
	return changes, nil
}

// checkChangedNames catches a tag in the wrong case, which decodes well and then writes another field.
func checkChangedNames(changes []member, stored *node) error {
	var folded map[string]*node
	for _, change := range changes {
		name := unquote(change.name)
		if name == "id" {
			return errIDChanged
		}
		if stored.member(name) != nil {
			continue
		}
		if folded == nil {
			folded = stored.foldedMembers()
		}
		if other := folded[foldCase(name)]; other != nil && strings.EqualFold(name, other.name) {
			return fmt.Errorf("the row spells field %q as %q", name, other.name)
		}
	}
	return nil
}

// checkMergedFields refuses a plain value for a field that takes edits. Ablo refuses
// that for text, and for a counter it would fail other writers' increments.
func checkMergedFields(changes []member, row reflect.Type) error {
	for _, change := range changes {
		switch f, _ := fieldNamed(row, unquote(change.name)); f.role {
		case "counter":
			return &FieldError{f.name, errors.New("it is a counter: change it with Increment")}
		case "text":
			return &FieldError{f.name, errors.New("it is text that merges: change it with EditText")}
		}
	}
	return nil
}

// joinSorted writes an object with its members in order of name, so that moving a struct's fields changes no request.
func joinSorted(members []member, size int) json.RawMessage {
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	object := append(make([]byte, 0, size), '{')
	for _, m := range members {
		object = appendMember(object, m.name, m.value)
	}
	return append(object, '}')
}
