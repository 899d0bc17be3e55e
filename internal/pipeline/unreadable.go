package pipeline

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

const (
	// deepestJSON is how far either engine of encoding/json follows nested values.
	deepestJSON = 10000
	// pageSearched is how much of a page is searched for text, and longestExcerpt how much is shown.
	pageSearched, longestExcerpt = 64 << 10, 200
)

// markup matches what a browser would not show, even if the page ends inside it.
var markup = regexp.MustCompile(`(?is)<script\b.*?(?:</script>|$)|<style\b.*?(?:</style>|$)|<[^>]*>?`)

// unreadable describes a 2xx reply that could not be decoded.
func unreadable(reply Reply, authorization string, cause error) error {
	if excerpt := pageExcerpt(reply.Body, authorization); excerpt != "" {
		return fmt.Errorf("unreadable reply (HTTP %d): a web page that says %q: %w", reply.Status, excerpt, cause)
	}
	return fmt.Errorf("unreadable reply (HTTP %d): %w", reply.Status, cause)
}

// pageExcerpt returns the first words of an HTML page, such as a proxy's. It
// shows nothing of any other body, since broken JSON may hold a minted secret.
func pageExcerpt(body []byte, authorization string) string {
	page := trimPasted(string(body[:min(len(body), pageSearched)]))
	if !strings.HasPrefix(page, "<") {
		return ""
	}
	text := markup.ReplaceAllString(page, " ")
	text, _, _ = strings.Cut(text, "{") // a gateway may put its page in front of the real reply
	text = OneLine(Redact(strings.TrimSpace(text), strings.TrimPrefix(authorization, bearer)))
	if len(text) > longestExcerpt {
		return strings.ToValidUTF8(text[:longestExcerpt], "") + "…"
	}
	return text
}

// mayArriveWhole reports whether a replay could be readable where body was not.
// JSON of the wrong shape or depth would only come again.
func mayArriveWhole(body []byte) bool { return !json.Valid(body) && !isTooDeep(body) }

// isTooDeep measures the nesting itself, since encoding/json has no error type for it.
func isTooDeep(body []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(body) && depth <= deepestJSON; i++ {
		switch c := body[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
	}
	return depth > deepestJSON
}
