package page

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// maxIndented is the most objects and arrays that a value may have and be indented.
// The indentation of deeply nested JSON grows with the square of its size.
const maxIndented = 2000

// value is a JSON value as a person reads it. The zero value stands for a missing field.
type value struct {
	Text   string
	IsText bool // so that the text "7" and the number 7 look different
}

type field struct {
	Name  string
	Value value
}

var jsonText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// plainValue gives a text without its quotes, and other JSON without needless escapes such as \u003c.
// Members keep their order, and numbers their digits.
func plainValue(raw string) value {
	switch {
	case strings.HasPrefix(raw, `"`):
		return value{unquote(raw), true}
	case strings.Contains(raw, `\u`):
		return value{Text: jsonText.ReplaceAllStringFunc(raw, requote)}
	}
	return value{Text: raw}
}

var lineBreaks = strings.NewReplacer("\r\n", "↵", "\n", "↵", "\r", "↵")

// briefValue fits a value on one line.
func briefValue(raw string) value {
	v := plainValue(raw)
	v.Text = lineBreaks.Replace(clip(v.Text, briefRunes))
	return v
}

func wholeValue(raw string) value {
	v := plainValue(raw)
	if v.IsText || strings.Count(raw, "{")+strings.Count(raw, "[") > maxIndented {
		return v
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(v.Text), "", "  ") // fails only for a missing field, which stays empty
	return value{Text: indented.String()}
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1] // spares a search the decoder for most values
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // stored JSON is valid
	return text
}

func requote(quoted string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(unquote(quoted)) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
