package pipeline

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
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
func readBody(buffer *bytes.Buffer, resp *http.Response, limit int64) error {
	if resp.StatusCode/100 != 2 {
		_, err := buffer.ReadFrom(io.LimitReader(resp.Body, maxErrorBytes))
		return err
	}
	if resp.ContentLength > limit {
		return tooLarge(limit)
	}
	buffer.Grow(int(min(max(resp.ContentLength, 0), headBytes)) + bytes.MinRead)
	size, err := buffer.ReadFrom(io.LimitReader(resp.Body, min(limit+1, headBytes)))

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

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}
