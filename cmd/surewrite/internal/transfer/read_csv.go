package transfer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// headerSearch is how many lines from the top may hold the header.
const headerSearch = 20

type header struct {
	line      int // from 1
	separator rune
	headings  []string
}

// spaced reports whether the header has a space after each separator, which is then no part of a cell.
// It is false for tabs, since encoding/csv would trim those too.
func (h header) spaced() bool {
	tight := func(heading string) bool { return heading != "" && heading[0] != ' ' }
	return h.separator != '\t' && len(h.headings) > 1 && h.headings[1] != "" && !slices.ContainsFunc(h.headings[1:], tight)
}

// findHeader picks the line and the separator that name the most fields.
// Without a schema any word may be a field, so the first line with two is taken.
func (r *rowReader) findHeader(lines []string) (best header) {
	most := 0
	for i, line := range lines {
		for _, separator := range ",;\t|" {
			cells := csv.NewReader(strings.NewReader(line))
			cells.Comma = separator
			headings, _ := cells.Read() // a line that is not CSV names no field
			named := 0
			for _, heading := range headings {
				if name, _ := r.table.fieldNamed(unguard(heading)); name != "" {
					named++
				}
			}
			if named > most {
				most, best = named, header{i + 1, separator, headings}
			}
		}
		if !r.table.declared && most > 1 {
			break
		}
	}
	return best
}

// columnsOf returns the field of each column, or "" for one that is ignored or has no heading.
func (r *rowReader) columnsOf(h header) ([]string, error) {
	columns := make([]string, len(h.headings))
	for i, heading := range h.headings {
		if isBlank(heading) || r.ignores(heading) {
			continue
		}
		if !utf8.ValidString(heading) {
			return nil, fmt.Errorf("line %d: %w", h.line, errNotUTF8)
		}
		name, err := r.table.fieldNamed(unguard(heading))
		if err != nil {
			return nil, fmt.Errorf("line %d, column %d: %w. Rename the column, or pass --ignore %q", h.line, i+1, err, heading)
		}
		if slices.Contains(columns, name) {
			return nil, fmt.Errorf("line %d, column %d: a second column for %s", h.line, i+1, name)
		}
		columns[i] = name
	}
	for _, name := range r.needed {
		if !slices.Contains(columns, name) {
			return nil, fmt.Errorf("line %d: the header has no column for %s, which is required", h.line, name)
		}
	}
	return columns, nil
}

func (r *rowReader) readCSV(text *bufio.Reader) error {
	var top []string
	for len(top) < headerSearch {
		line, err := text.ReadString('\n')
		top = append(top, line)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	h := r.findHeader(top)
	switch {
	case strings.Contains(strings.TrimSpace(top[0]), "\r"):
		return errors.New("line 1: lines end in a bare CR: save the file with LF or CRLF")
	case h.line == 0:
		return fmt.Errorf("none of the first %d lines is a header that names fields of %s: %s", headerSearch, r.table.Name(), strings.Join(r.table.names, ", "))
	case h.line > 1:
		fmt.Fprintf(r.messages, "The header is on line %d; what is above it is left out.\n", h.line)
	}
	if !r.table.declared {
		fmt.Fprintf(r.messages, "The schema lists no fields for %s, so every cell is text.\n", r.table.Name())
	}
	if slices.Contains(h.headings, tenancyColumn) {
		r.leaveOutBookkeeping()
	}
	columns, err := r.columnsOf(h)
	if err != nil {
		return err
	}
	r.totals.columns = make([]columnSum, len(columns))
	r.notation.semicolons = h.separator == ';'

	body := io.MultiReader(strings.NewReader(strings.Join(top[h.line:], "")), text)
	records := csv.NewReader(&quotedCRKeeper{lines: bufio.NewReader(body)})
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = h.separator, -1, true
	records.TrimLeadingSpace = h.spaced()
	for {
		cells, err := records.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", h.line+bad.StartLine, bad.Err)
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) }) {
			continue
		}
		line, _ := records.FieldPos(0)
		if err := r.accept(r.csvRow(h, columns, h.line+line, cells)); err != nil {
			return err
		}
	}
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (r *rowReader) csvRow(h header, columns []string, line int, cells []string) (record, error) {
	if len(cells) < len(columns) && slices.ContainsFunc(columns[len(cells):], func(name string) bool { return name != "" }) {
		return record{}, fmt.Errorf("line %d: %d cells, but the header has %d", line, len(cells), len(columns))
	}
	if slices.Equal(cells, h.headings) {
		return record{}, fmt.Errorf("line %d: the header again: remove it", line)
	}
	row := record{line: line, data: append(make([]byte, 0, 256), '{')}
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			return record{}, fmt.Errorf("line %d, column %d: %w", line, i+1, errNotUTF8)
		}
		if (i >= len(columns) || isBlank(h.headings[i])) && !isBlank(cell) {
			return record{}, fmt.Errorf("line %d, column %d: %.60q has no heading", line, i+1, cell)
		}
		if i >= len(columns) || columns[i] == "" {
			continue
		}
		name := columns[i]
		field, known := r.table.fields[name]
		value, err := r.notation.value(field, cell)
		if name == "id" && cell != "" {
			row.id = unguardID(cell)
			value = quote(row.id)
		}
		switch {
		case value == null && (known && !field.IsOptional || name == "id" && r.upsert):
			err = errors.New("is empty, and a value is required")
		case name == "id" && cell == row.id && isPadded(cell):
			err = errors.New("has spaces around it: remove them, or keep them with an apostrophe in front")
		case err == nil:
			err = checkStorable(field, value)
		}
		if err != nil {
			return record{}, fmt.Errorf("line %d, column %d (%s): %.60q %w", line, i+1, name, cell, err)
		}
		if value == null && (!r.upsert || slices.Contains(r.table.defaulted, name)) {
			continue
		}
		if field.Type == "number" {
			r.totals.addNumber(i, value)
		}
		if len(row.data) > 1 {
			row.data = append(row.data, ',')
		}
		row.data = append(append(append(row.data, quote(name)...), ':'), value...)
	}
	if r.totals.endRow(row.id, cells) {
		return record{}, fmt.Errorf("line %d: it adds up the rows above it: remove it, or move it to the top if it is a row of its own", line)
	}
	row.data = append(row.data, '}')
	return row, nil
}

// quotedCRKeeper doubles the CR of a CRLF inside a quoted cell. encoding/csv
// drops one there, which would change the text between an export and an import.
type quotedCRKeeper struct {
	lines  *bufio.Reader
	rest   []byte
	quoted bool
}

func (k *quotedCRKeeper) Read(p []byte) (int, error) {
	if len(k.rest) == 0 {
		line, err := k.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		k.quoted = k.quoted != (bytes.Count(line, []byte(`"`))%2 == 1)
		if k.quoted && bytes.HasSuffix(line, []byte("\r\n")) {
			line = append(line[:len(line)-1], "\r\n"...)
		}
		k.rest = line
	}
	n := copy(p, k.rest)
	k.rest = k.rest[n:]
	return n, nil
}
