package transfer

import (
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// utf8Watch takes the bytes of a file that is read in another encoding. Text in such an encoding is hardly ever valid UTF-8 too.
type utf8Watch struct {
	validator   *transform.Writer
	beyondASCII bool
	invalid     bool
}

func newUTF8Watch() *utf8Watch {
	return &utf8Watch{validator: transform.NewWriter(io.Discard, encoding.UTF8Validator)}
}

// Write never fails, so that it does not end the reading.
func (w *utf8Watch) Write(p []byte) (int, error) {
	if !w.invalid {
		_, err := w.validator.Write(p)
		w.invalid = err != nil
		w.beyondASCII = w.beyondASCII || slices.ContainsFunc(p, func(b byte) bool { return b >= utf8.RuneSelf })
	}
	return len(p), nil
}

// wasMisread reports whether the whole file was UTF-8, with letters that another encoding reads otherwise.
func (w *utf8Watch) wasMisread() bool {
	return w.beyondASCII && !w.invalid && w.validator.Close() == nil
}
