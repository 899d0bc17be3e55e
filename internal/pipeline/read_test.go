package pipeline

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"testing/iotest"
)

func TestReadBodyAtEachBoundary(t *testing.T) {
	data := make([]byte, headBytes+2*pieceBytes+2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	read := func(body io.Reader, limit int) ([]byte, error) {
		var buffer replyBuffer
		err := readBody(&buffer, &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(body)}, int64(limit))
		return buffer.Bytes(), err
	}
	for _, edge := range []int{2, headBytes, headBytes + pieceBytes, headBytes + 2*pieceBytes} {
		for size := edge - 1; size <= edge+1; size++ {
			sent := data[:size]
			if got, err := read(bytes.NewReader(sent), size); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d bytes at the limit: got %d, %v", size, len(got), err)
			}
			if _, err := read(bytes.NewReader(sent), size-1); !errors.Is(err, ErrReplyTooLarge) {
				t.Errorf("%d bytes, one above the limit: %v", size, err)
			}
			cut := io.MultiReader(bytes.NewReader(sent), iotest.ErrReader(io.ErrUnexpectedEOF))
			if _, err := read(cut, len(data)); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("cut after %d bytes: %v", size, err)
			}
		}
	}
}
