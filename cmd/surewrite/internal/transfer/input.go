package transfer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// openInput reads a file, or stdin if path is "-". A read ends with ctx, even while the input is idle.
func openInput(ctx context.Context, path string, stdin io.Reader) (input *bufio.Reader, stop func()) {
	from, to := io.Pipe()
	go func() { to.CloseWithError(copyInput(to, path, stdin)) }()
	forget := context.AfterFunc(ctx, func() { to.CloseWithError(context.Cause(ctx)) })
	return bufio.NewReaderSize(from, 64<<10), func() {
		forget()
		_ = from.Close()
	}
}

func copyInput(to io.Writer, path string, input io.Reader) error {
	if path != "-" {
		file, err := os.Open(path) //nolint:gosec // The user names the file.
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	_, err := io.Copy(to, input)
	return err
}

const (
	saveAsCSV = "save the sheet as CSV UTF-8, and import that"
	unpack    = "compressed: unpack it, and import what it holds"
)

// notText says what a file is by its first bytes.
var notText = map[string]string{
	"PK\x03\x04":       "a workbook or a zip archive: " + saveAsCSV + ", or unpack the archive",
	"\xd0\xcf\x11\xe0": "a workbook: " + saveAsCSV,
	"\x1f\x8b":         unpack,
	"\x28\xb5\x2f\xfd": unpack,
	"\xfd7zXZ":         unpack,
	"7z\xbc\xaf":       unpack,
	"BZh91AY":          unpack,
	"PAR1\x15":         "a Parquet file: convert it to CSV or JSON Lines",
}

func checkIsText(input *bufio.Reader, path string) error {
	start, err := input.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for magic, kind := range notText {
		if bytes.HasPrefix(start, []byte(magic)) {
			return fmt.Errorf("%s is %s", path, kind)
		}
	}
	return nil
}

// maxRowBytes keeps a quote that is never closed from drawing a whole file into memory.
const maxRowBytes = 16 << 20

var errRowTooLong = errors.New("the row is over 16 MiB long: look for a quote that is not closed")

// tape keeps what a parser reads, so that each row can be seen as it was written.
type tape struct {
	from  io.Reader
	kept  bytes.Buffer
	taken int64
	lines int // the line ends in what was taken
}

func (t *tape) Read(p []byte) (int, error) {
	if t.kept.Len() > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := t.from.Read(p)
	t.kept.Write(p[:n])
	return n, err
}

// takeUpTo returns the input from the last offset to this one. It is valid until the next Read.
func (t *tape) takeUpTo(offset int64) []byte {
	text := t.kept.Next(int(offset - t.taken))
	t.taken = offset
	t.lines += bytes.Count(text, []byte("\n"))
	return text
}
