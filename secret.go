package surewrite

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
)

// mask is what a secret shows in place of its text.
const mask = "[redacted]"

// Secret is a minted key. It prints, logs and encodes as "[redacted]", and
// only Reveal gives its text.
type Secret struct {
	// A function, because fmt prints an unexported field without asking its methods.
	text func() string
}

// Reveal returns the secret, or "" if there is none.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return s.text()
}

// Format prints the mask under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// LogValue returns the mask.
func (Secret) LogValue() slog.Value { return slog.StringValue(mask) }

// MarshalText returns the mask, so that structured logs of a whole reply are safe too.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// UnmarshalJSON reads a string or null. The mask reads as no secret.
func (s *Secret) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	s.text = nil
	if text != "" && text != mask {
		s.text = func() string { return text }
	}
	return nil
}
