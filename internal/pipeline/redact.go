package pipeline

import (
	"bytes"
	"strings"
)

const (
	// shortestRealKey keeps a test's "key" from being redacted out of ordinary words.
	shortestRealKey = 12
	redacted        = "[redacted]"
)

// redact removes the credential from an error page that echoes the request.
func redact(body []byte, authorization string) []byte {
	key := []byte(strings.TrimPrefix(authorization, bearer))
	if len(key) < shortestRealKey || !bytes.Contains(body, key) {
		return body
	}
	return bytes.ReplaceAll(body, key, []byte(redacted))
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
