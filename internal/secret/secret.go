// Package secret holds strings that must not be printed.
package secret

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
)

// Mask is what a secret shows in place of its text.
const Mask = "[redacted]"

// String is a credential. It prints, logs and encodes as "[redacted]", and
// only Reveal gives its text.
type String struct {
	// A function, because fmt prints an unexported field without asking its methods.
	text func() string
}

// Reveal returns the secret, or "" if there is none.
func (s String) Reveal() string {
	if s.text == nil {
		return ""
	}
	return s.text()
}

// Format prints the mask under every verb.
func (String) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Mask) }

// LogValue returns the mask.
func (String) LogValue() slog.Value { return slog.StringValue(Mask) }

// MarshalText returns the mask, so that structured logs of a whole reply are safe too.
func (String) MarshalText() ([]byte, error) { return []byte(Mask), nil }

// UnmarshalJSON reads a string or null. The mask reads as no secret.
func (s *String) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	if s.text = nil; text != "" && text != Mask {
		s.text = func() string { return text }
	}
	return nil
}
