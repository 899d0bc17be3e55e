package rowjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/surewrite/surewrite/internal/codec"
)

// Decode reads JSON into dst, a pointer to a zero value. A time.Time also takes Postgres's spellings,
// and a number type takes text that it holds exactly. If one field is at fault, the error is a [*FieldError].
func Decode(data []byte, dst any) error {
	// The second try is for a type whose own UnmarshalJSON wants its numbers as text.
	err := decode(data, dst, asStored, storedTime)
	nilNulls(dst, factsOf(reflect.TypeOf(dst).Elem()).optionalRaw)
	return err
}

// decodeWritten is Decode for values that the caller is about to send.
func decodeWritten(data []byte, dst any) error { return decode(data, dst, asWritten) }

// decode tries each spelling in turn if data does not decode as it is. Its error is that of the first.
func decode(data []byte, dst any, spellings ...spelling) error {
	err := codec.UnmarshalZero(data, dst)
	if err == nil || !json.Valid(data) {
		return err
	}
	target := reflect.ValueOf(dst).Elem()
	blamed := data
	for i, spell := range spellings {
		respelled, changed := respell(data, target.Type(), spell)
		if !changed {
			break
		}
		target.SetZero()
		again := codec.UnmarshalZero(respelled, dst)
		if again == nil {
			return nil
		}
		if i == 0 {
			blamed, err = respelled, again
		}
	}
	return blame(parse(blamed), target.Type(), err)
}

// blame names the innermost part of n that keeps it from decoding into t, with that part's own
// error. The error of the whole, which is cause, may be about another part.
func blame(n *node, t reflect.Type, cause error) error {
	// Each level is decoded anew, so a very deep row is blamed on an outer field.
	const deepest = 32
	for range deepest {
		child, err := firstMisfit(n, t)
		if child == nil || hasOwnDecoding(pointee(t)) && failsAlikeWithout(child, t) {
			break
		}
		n, cause = child, err
		t, _ = typeIn(t, child)
	}
	if n.parent == nil {
		return cause
	}
	if n.isString() && isNumeric(pointee(t)) && isNumber(unquote(n.raw)) {
		cause = fmt.Errorf("it is the text %.42s, and a %v takes only a stored number that it holds exactly: %w", n.raw, pointee(t), cause)
	}
	return &FieldError{n.path(), cause}
}

// firstMisfit returns the first child of n that does not decode as its part of a value of type t, and why.
func firstMisfit(n *node, t reflect.Type) (*node, error) {
	for _, child := range n.children {
		if err := decodeChild(child, t); err != nil {
			return child, err
		}
	}
	return nil, nil
}

func decodeChild(child *node, parent reflect.Type) error {
	t, quoted := typeIn(parent, child)
	switch {
	case t == nil:
		return nil
	case !quoted || child.isNull():
		return decodeAs(child.raw, t)
	case !child.isString():
		return fmt.Errorf(`the tag option "string" wants the %v inside a JSON string`, t)
	}
	return decodeAs([]byte(unquote(child.raw)), t)
}

// failsAlikeWithout reports whether the UnmarshalJSON of the parent's type objects to something other than child.
func failsAlikeWithout(child *node, parent reflect.Type) bool {
	whole, start := child.parent.raw, child.offset-child.parent.offset
	without := slices.Concat(whole[:start], null, whole[start+len(child.raw):])
	return fmt.Sprint(decodeAs(without, parent)) == fmt.Sprint(decodeAs(whole, parent))
}

func decodeAs(data []byte, t reflect.Type) error {
	return codec.UnmarshalZero(data, reflect.New(t).Interface())
}

func decodesAs(data []byte, t reflect.Type) bool { return decodeAs(data, t) == nil }

// typeIn returns the type that a child decodes into within a value of type parent, or nil if it has none.
func typeIn(parent reflect.Type, child *node) (t reflect.Type, quoted bool) {
	parent = pointee(parent)
	switch kind := parent.Kind(); {
	case child.parent.isList() && (kind == reflect.Slice || kind == reflect.Array) && parent.Elem().Kind() != reflect.Uint8,
		child.parent.isObject() && kind == reflect.Map:
		return parent.Elem(), false
	case child.parent.isObject() && kind == reflect.Struct:
		f, _ := fieldNamed(parent, child.name)
		return f.goType, f.quoted && takesQuotes(pointee(f.goType))
	}
	return nil, false
}

// takesQuotes reports whether the tag option "string" applies to t. encoding/json ignores it on other types.
func takesQuotes(t reflect.Type) bool {
	return isNumeric(t) || t.Kind() == reflect.String || t.Kind() == reflect.Bool
}

// Overlay completes fresh, which was decoded from data, with the top-level fields of old
// that data does not name. Decoding data over old would blend nested objects and ignore null.
func Overlay(old, fresh any, data json.RawMessage) error {
	if data[0] != '{' {
		return nil
	}
	target := reflect.ValueOf(fresh).Elem()
	merged := reflect.New(target.Type())
	merged.Elem().Set(reflect.ValueOf(old).Elem())
	if copyFields(merged.Elem(), target, data) {
		target.Set(merged.Elem())
		return nil
	}
	kept, err := json.Marshal(merged.Interface())
	if err != nil || kept[0] != '{' {
		return err
	}
	target.SetZero()
	return Decode(Patched(kept, data), fresh)
}

// copyFields handles a plain struct, whose fields outside JSON would not survive being encoded.
func copyFields(to, from reflect.Value, data json.RawMessage) bool {
	t := to.Type()
	if t.Kind() != reflect.Struct || hasOwnDecoding(t) {
		return false
	}
	for _, f := range fieldsOf(t) {
		for depth := 1; depth < len(f.index); depth++ {
			if t.FieldByIndex(f.index[:depth]).Type.Kind() == reflect.Pointer {
				return false // the embedded struct may be nil, or shared
			}
		}
		if !to.FieldByIndex(f.index).CanSet() {
			return false
		}
	}
	for m := range membersOf(data) {
		if f, known := fieldNamed(t, unquote(m.name)); known {
			to.FieldByIndex(f.index).Set(from.FieldByIndex(f.index))
		}
	}
	return true
}

// WithID supplies the id that a partial row, which is to be decoded into a rowType, may lack.
// It goes first, so an id in data overrides it.
func WithID(data json.RawMessage, id string, rowType reflect.Type) json.RawMessage {
	rest, isObject := bytes.CutPrefix(data, []byte("{"))
	// Only a type that decodes itself, such as json.RawMessage, could see that there are two ids.
	if !isObject || hasOwnDecoding(pointee(rowType)) && json.Valid(data) && hasID(data) {
		return data
	}
	quoted, _ := json.Marshal(id) // a string always encodes
	if !bytes.HasPrefix(bytes.TrimSpace(rest), []byte("}")) {
		quoted = append(quoted, ',')
	}
	return slices.Concat([]byte(`{"id":`), quoted, rest)
}

func hasID(object json.RawMessage) bool {
	for m := range membersOf(object) {
		if m.isID() {
			return m.value[0] == '"'
		}
	}
	return false
}
