package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

const (
	// maxErrorBytes is how much of an answer outside 2xx is read.
	maxErrorBytes = 1 << 20
	// maxPooledBytes keeps one huge reply from pinning its buffer.
	maxPooledBytes = 8 << 20
	// headBytes is how much of a reply is read straight into its buffer.
	headBytes = maxPooledBytes/2 - bytes.MinRead
	// pieceBytes is how much is read at a time after that.
	pieceBytes = 1 << 20
)

// readBody reads the start of a refusal, or the whole of a success of up to limit bytes.
func readBody(buffer *replyBuffer, resp *http.Response, limit int64) error {
	if resp.StatusCode/100 != 2 {
		_, err := buffer.readUpTo(resp.Body, maxErrorBytes)
		return err
	}
	if resp.ContentLength > limit {
		return tooLarge(limit)
	}
	buffer.Grow(int(min(max(resp.ContentLength, 0), headBytes)) + bytes.MinRead)
	size, err := buffer.readUpTo(resp.Body, min(limit+1, headBytes))

	// A buffer that doubled its way past the limit would cost four times the
	// limit, so the rest stays in pieces until it is known to fit.
	var pieces [][]byte
	for more := size == headBytes; more && err == nil && size <= limit; {
		piece := bytes.NewBuffer(make([]byte, 0, pieceBytes+bytes.MinRead))
		_, err = piece.ReadFrom(io.LimitReader(resp.Body, min(limit+1-size, pieceBytes)))
		pieces = append(pieces, piece.Bytes())
		size += int64(piece.Len())
		more = piece.Len() == pieceBytes
	}
	if size > limit {
		return tooLarge(limit)
	}
	if err != nil {
		return err
	}
	buffer.Grow(int(size) - buffer.Len())
	for _, piece := range pieces {
		buffer.Write(piece)
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %d bytes (ask for less, or see WithMaxReplyBytes)", ErrReplyTooLarge, limit)
}

// replyBuffer is a pooled buffer, with the reader that bounds what goes into it.
type replyBuffer struct {
	bytes.Buffer
	bounded io.LimitedReader
}

func (b *replyBuffer) readUpTo(body io.Reader, limit int64) (int64, error) {
	b.bounded = io.LimitedReader{R: body, N: limit}
	size, err := b.ReadFrom(&b.bounded)
	b.bounded.R = nil
	return size, err
}

var buffers = sync.Pool{New: func() any { return new(replyBuffer) }}

func returnBuffer(buffer *replyBuffer) {
	if buffer.Cap() <= maxPooledBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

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
