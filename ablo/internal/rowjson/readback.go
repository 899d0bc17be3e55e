package rowjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// checkReadable refuses a patch after which the row would no longer decode into T.
func (s *Shape) checkReadable(patch json.RawMessage, decode func(data []byte, dst any) error) error {
	plain := []byte{'{'}
	for m := range membersOf(patch) {
		if !IsOperation(m.value) {
			plain = appendMember(plain, m.name, m.value)
		}
	}
	// A type that decodes itself may refuse any part of a row, so only a fault in one field counts.
	err := decode(append(plain, '}'), s.New())
	if misfit, ok := errors.AsType[*FieldError](err); ok {
		return s.unreadable(misfit.Field, misfit.Err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return s.unreadable(mismatch.Field, mismatch)
	}
	return nil
}

func (s *Shape) unreadable(field string, cause error) error {
	return &FieldError{field, fmt.Errorf("%v could not read the value back: %w", s.goType, cause)}
}

// checkReadsBack refuses an edit that T would not see when it reads the row again.
// That can happen where T, or the type of a field, has an UnmarshalJSON of its own.
func (e *Edit) checkReadsBack(patch json.RawMessage) error {
	s := e.shape
	if !s.decodesItself {
		return s.checkReadable(patch, Decode) // the patch may carry stored values along
	}
	again := s.New()
	if err := Decode(Patched(e.stored, patch), again); err != nil {
		return fmt.Errorf("%v could not read the edited row back: %w", s.goType, err)
	}
	encoded, err := encodeObject(again)
	if err != nil {
		return err
	}
	// A field that UnmarshalJSON skips was edited from zero, and not from what the row holds.
	after := parse(encoded)
	for m := range membersOf(patch) {
		name := unquote(m.name)
		was, now := e.before.member(name), after.member(name)
		if sameValue(was, now) && (was == nil || !bytes.Equal(was.raw, m.value)) && !isBlank(m.value) {
			return s.unreadable(name, errors.New("its UnmarshalJSON, which may be that of an embedded field, ignores it"))
		}
	}
	return nil
}

func sameValue(a, b *node) bool {
	return a == nil && b == nil || a != nil && b != nil && bytes.Equal(a.raw, b.raw)
}

// isBlank reports whether a value may read like a missing one.
func isBlank(value json.RawMessage) bool {
	return slices.Contains([]string{"null", `""`, "0", "false", "[]", "{}"}, string(value))
}
