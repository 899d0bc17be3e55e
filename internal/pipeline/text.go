package pipeline

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckSegment refuses a value that escaping cannot keep inside one path segment.
func CheckSegment(what, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("the %s is empty", what)
	case value == "." || value == "..":
		return fmt.Errorf("the %s %q cannot be part of a URL", what, value)
	case !utf8.ValidString(value):
		return fmt.Errorf("the %s %q is not valid UTF-8", what, value)
	case strings.ContainsRune(value, 0):
		return fmt.Errorf("the %s %q holds a NUL character", what, value)
	}
	return nil
}

// OneLine makes a server's text fit for one line of an error or a log.
func OneLine(text string) string {
	const longest = 500
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

func isVisibleASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '!' || r > '~' })
}

// trimPasted drops what files and editors put around a value.
func trimPasted(s string) string {
	return strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
}
