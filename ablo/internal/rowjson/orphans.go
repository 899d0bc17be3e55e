package rowjson

import (
	"reflect"
	"slices"
)

// newcomers are the records after an edit that have no origin.
type newcomers struct {
	types map[reflect.Type]bool
	texts map[string]bool
}

// checkOrphans refuses an edit in which a record with unseen members is gone
// and a record of its type is new, since the caller may have edited one into the other.
func checkOrphans(before, after *node) error {
	found := newcomers{map[reflect.Type]bool{}, map[string]bool{}}
	for n := range after.all() {
		if n.origin == nil && n.isRecord() && !n.omitted {
			found.types[n.goType] = true
			for _, text := range textsIn(n) {
				found.texts[text] = true
			}
		}
	}
	return found.check(before)
}

func (found newcomers) check(before *node) error {
	if !before.holdsUnseen {
		return nil
	}
	if before.isRecord() && before.heir == nil {
		if found.replace(before) {
			return nil
		}
		if before.unseen && found.types[before.goType] {
			return cannotFollow(before, "there is no telling whether the edit changed it or replaced it")
		}
	}
	for _, child := range before.children {
		if err := found.check(child); err != nil {
			return err
		}
	}
	return nil
}

// replace reports whether a record is plainly gone: so is its pointer, and no newcomer has any of its text.
func (found newcomers) replace(before *node) bool {
	texts := textsIn(before)
	return before.byPointer && len(texts) > 0 && !slices.ContainsFunc(texts, func(text string) bool { return found.texts[text] })
}
