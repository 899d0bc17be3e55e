package rowjson

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// pair makes before the origin of after.
func pair(before, after *node) {
	after.origin = before
	if before.isRecord() {
		before.heir = after
	}
}

// follow finds the origins of everything in n, whose own is settled, and then sets n.intact.
func (m memory) follow(n *node) error {
	if n.isList() && n.origin.isList() {
		if err := m.pairElements(n.origin, n); err != nil {
			return err
		}
	}
	for _, child := range n.children {
		if n.isObject() {
			if err := pairMember(n.origin.member(child.name), child); err != nil {
				return err
			}
		}
		if err := m.follow(child); err != nil {
			return err
		}
	}
	if err := checkSiblings(n); err != nil {
		return err
	}
	n.intact = n.origin != nil && n.equals(n.origin) &&
		slices.EqualFunc(n.origin.children, n.children, func(before, after *node) bool { return after.isStill(before) })
	return nil
}

// isStill reports whether n is what before was, untouched.
func (n *node) isStill(before *node) bool { return n != nil && n.intact && n.origin == before }

// pairMember takes a member for the one that had its name, unless memory says otherwise.
func pairMember(before, after *node) error {
	switch {
	case before == nil || after.origin == before:
	case !before.isRecord() || !after.isRecord():
		if after.origin == nil && !before.isRecord() {
			pair(before, after)
		}
	case after.origin == nil && before.heir == nil:
		// A new pointer is a new record, unless nothing shows a difference.
		if !after.byPointer || after.equals(before) {
			pair(before, after)
		}
	case !after.byPointer && before.holdsUnseen && (after.origin == nil || before.heir == nil || !after.equals(after.origin)):
		// A struct that is assigned whole looks just like one that is assigned field by field.
		return cannotFollow(before, "the edit copied values between it and another")
	}
	return nil
}

// cannotFollow refuses an edit that might part a value from its unseen members.
func cannotFollow(before *node, why string) error {
	return &FieldError{before.path(), fmt.Errorf(
		"it has stored members that %v lacks (%s), and %s: add them to the type, "+
			"remove and add in separate calls, or replace the whole field with Update",
		before.goType, strings.Join(unseenNames(before), ", "), why)}
}

// unseenNames lists the first few members in before that its type lacks.
func unseenNames(before *node) (names []string) {
	const most = 5
	for n := range before.stored.all() {
		if n.seenAs == nil && n.name != "" && len(names) < most && !slices.Contains(names, fmt.Sprintf("%.40q", n.name)) {
			names = append(names, fmt.Sprintf("%.40q", n.name))
		}
	}
	return names
}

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
