package pipeline

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

const (
	// shortestRealKey keeps a test's "key" from being redacted out of ordinary words.
	shortestRealKey = 12
	redacted        = "[redacted]"
)

// redact removes the credential from an error page that echoes the request.
func redact(body []byte, authorization string) []byte {
	key := strings.TrimPrefix(authorization, bearer)
	// JSON, HTML and URLs may each escape a key's punctuation, and leave what stands between.
	for _, text := range slices.Concat([]string{key}, strings.FieldsFunc(key, mayBeEscaped)) {
		if len(text) >= shortestRealKey && bytes.Contains(body, []byte(text)) {
			body = bytes.ReplaceAll(body, []byte(text), []byte(redacted))
		}
	}
	return body
}

func mayBeEscaped(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// Redact removes key from a server's text, which may have been cut off in the middle of it.
func Redact(text, key string) string {
	text = string(redact([]byte(text), key))
	for n := min(len(key), len(text)); n >= shortestRealKey; n-- {
		if rest, cut := strings.CutSuffix(text, key[:n]); cut {
			return rest + redacted
		}
	}
	return text
}

// redactHeader returns header, or a copy without the credential if a value echoes it.
func redactHeader(header http.Header, authorization string) http.Header {
	key := strings.TrimPrefix(authorization, bearer)
	echoes := func(value string) bool { return len(key) >= shortestRealKey && strings.Contains(value, key) }
	for name, values := range header {
		if slices.ContainsFunc(values, echoes) {
			header = header.Clone() // a mock may hand out one map again and again
			for i, value := range values {
				header[name][i] = Redact(value, key)
			}
		}
	}
	return header
}

// redactError hides the credential, or a stretch of it, in an error that quotes a reply.
func redactError(err error, authorization string) error {
	if err == nil {
		return nil
	}
	key, text := strings.TrimPrefix(authorization, bearer), err.Error()
	for start := 0; start+shortestRealKey <= len(key); start++ {
		if !strings.Contains(text, key[start:start+shortestRealKey]) {
			continue
		}
		end := len(key)
		for !strings.Contains(text, key[start:end]) {
			end--
		}
		text = strings.ReplaceAll(text, key[start:end], redacted)
	}
	if text == err.Error() {
		return err
	}
	return &redactedError{text, func(target error) bool { return errors.Is(err, target) }}
}

// redactedError matches what its cause matches, and gives no way to reach or print the cause.
type redactedError struct {
	text    string
	matches func(error) bool
}

func (e *redactedError) Error() string        { return e.text }
func (e *redactedError) Is(target error) bool { return e.matches(target) }
