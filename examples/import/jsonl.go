package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"
)

const maxLine = 16 << 20

// record keeps values as they were written, so that no number is rounded.
type record map[string]json.RawMessage

// jsonLines reads one JSON object from each line that is not blank.
type jsonLines struct {
	file io.ReadSeeker
	line int // of the latest record
}

// records starts at the top of the file each time.
func (j *jsonLines) records() iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		if _, err := j.file.Seek(0, io.SeekStart); err != nil {
			yield(nil, fmt.Errorf("the input is read twice, so it must be a file and not a pipe: %w", err))
			return
		}
		lines := bufio.NewScanner(j.file)
		lines.Buffer(nil, maxLine)
		for j.line = 1; lines.Scan(); j.line++ {
			// Files that were joined have a byte order mark at each seam.
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
			if len(text) == 0 {
				continue
			}
			row, err := parse(text)
			if err != nil {
				err = fmt.Errorf("line %d: %w", j.line, err)
			}
			if !yield(row, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("line %d: longer than %d MiB", j.line, maxLine>>20))
		} else if err != nil {
			yield(nil, fmt.Errorf("line %d: %w", j.line, err))
		}
	}
}

func parse(text []byte) (row record, err error) {
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("not UTF-8: save the file in that encoding")
	case text[0] != '{':
		return nil, fmt.Errorf("each line must be one JSON object, and this one starts with %.20q", text)
	}
	if err := json.Unmarshal(text, &row); err != nil {
		if bytes.IndexByte(text, '\r') >= 0 {
			return nil, errors.New("lines end in a bare CR: save the file with LF or CRLF")
		}
		return nil, fmt.Errorf("each line must be one JSON object: %w", err)
	}
	return row, nil
}

// count checks the syntax of the whole file.
func (j *jsonLines) count() (rows int, err error) {
	for _, err := range j.records() {
		if err != nil {
			return 0, err
		}
		rows++
	}
	return rows, nil
}

// lineOf returns the line of a row, counting both from 1.
func (j *jsonLines) lineOf(row int) int {
	for _, err := range j.records() {
		if row--; row == 0 || err != nil {
			break
		}
	}
	return j.line
}
