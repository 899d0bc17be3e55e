package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

func (r *rowReader) readJSONLines(text *bufio.Reader) error {
	if start, _ := text.Peek(1); string(start) == "[" {
		return errors.New("line 1: each line must be one JSON object: pass --format json if the file is one array")
	}
	for number := 1; ; number++ {
		line, end := text.ReadBytes('\n')
		if end != nil && !errors.Is(end, io.EOF) {
			return end
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if err := r.acceptJSON(number, line); err != nil {
				return err
			}
		}
		if end != nil {
			return nil
		}
	}
}

// readJSONArray holds one element in memory at a time.
func (r *rowReader) readJSONArray(text *bufio.Reader) error {
	input := &tape{from: text}
	array := json.NewDecoder(input)
	if open, err := array.Token(); open != json.Delim('[') {
		return errors.Join(errors.New("the file is not a JSON array: pass --format jsonl if it has one object a line"), err)
	}
	var element json.RawMessage
	var compact bytes.Buffer
	for array.More() {
		if err := array.Decode(&element); err != nil {
			return fmt.Errorf("after line %d: the array is damaged or cut short: %w", input.lines+1, err)
		}
		input.takeUpTo(array.InputOffset())
		compact.Reset()
		_ = json.Compact(&compact, element) // it has been decoded, so it is valid
		if err := r.acceptJSON(input.lines+1-bytes.Count(element, []byte("\n")), compact.Bytes()); err != nil {
			return err
		}
	}
	if _, err := array.Token(); err != nil {
		return fmt.Errorf("after line %d: the array does not end, so the file may be cut short: %w", input.lines+1, err)
	}
	input.takeUpTo(array.InputOffset())
	if _, err := array.Token(); !errors.Is(err, io.EOF) {
		return errors.Join(fmt.Errorf("line %d: the array ends, but the file goes on: put all rows in one array", input.lines+1), err)
	}
	return nil
}

func (r *rowReader) acceptJSON(line int, object []byte) error {
	row, fault := r.jsonRow(object)
	row.line = line
	if fault != nil {
		fault = fmt.Errorf("line %d: %w", line, fault)
	}
	return r.accept(row, fault)
}
