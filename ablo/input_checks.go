package ablo

import (
	"fmt"
	"regexp"
	"unicode/utf8"
)

var groupPattern = regexp.MustCompile(`(?s)^[a-z][a-z0-9_]*:.+$`)

// checkGroup refuses a name that Ablo does not take for a sync group.
func checkGroup(name string) error {
	if !groupPattern.MatchString(name) {
		return fmt.Errorf(`the sync group %.50q is not a lower-case kind, a colon and an id, such as "org:acme"`, name)
	}
	return checkText("sync group", name)
}

// checkText refuses bytes that JSON would silently replace.
func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("the %s is not valid UTF-8", what)
		}
	}
	return nil
}

// choice is a generated enumeration.
type choice interface {
	~string
	Valid() bool
}

// checkChoice refuses a value that is set and is none of its type's, which allowed spells out.
func checkChoice[C choice](what string, value C, allowed string) error {
	if value != "" && !value.Valid() {
		return fmt.Errorf("the %s %.50q is not %s", what, value, allowed)
	}
	return nil
}
