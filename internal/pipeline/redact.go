package pipeline

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// shortestRealKey keeps a test's "key" from being redacted out of ordinary words.
	shortestRealKey = 12
	redacted        = "[redacted]"
)

// redact removes the credential from an error page that echoes the request.
func redact(body []byte, authorization string) []byte {
	key := strings.TrimPrefix(authorization, bearer)
	if len(key) < shortestRealKey {
		return body
	}
	if mayBeEscaped(key) {
		return anySpellingOf(key).ReplaceAllLiteral(body, []byte(redacted))
	}
	if !bytes.Contains(body, []byte(key)) {
		return body
	}
	return bytes.ReplaceAll(body, []byte(key), []byte(redacted))
}

// mayBeEscaped reports whether text has punctuation that JSON, HTML or a URL may spell in another way.
func mayBeEscaped(text string) bool { return url.QueryEscape(text) != text }

// anySpellingOf matches key with each such mark as it is, or escaped.
func anySpellingOf(key string) *regexp.Regexp {
	const escapes = `\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|&#?\w+;`
	var pattern strings.Builder
	for _, char := range key {
		literal := regexp.QuoteMeta(string(char))
		if mayBeEscaped(string(char)) {
			literal = `(?:` + escapes + `|\\?` + literal + `)`
		}
		pattern.WriteString(literal)
	}
	return regexp.MustCompile(pattern.String())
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
	if len(key) < shortestRealKey {
		return header
	}
	escapable := mayBeEscaped(key)
	echoes := func(value string) bool {
		return strings.Contains(value, key) || escapable && len(value) > len(key) && strings.ContainsAny(value, `\%&`)
	}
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
	key := strings.TrimPrefix(authorization, bearer)
	text := string(redact([]byte(err.Error()), key))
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
