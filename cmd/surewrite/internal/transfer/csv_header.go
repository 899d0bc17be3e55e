package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// headerSearch is how many lines from the top may hold the header.
	headerSearch = 20
	// headerLines is how many lines a header may take up, when headings wrap inside their quotes.
	headerLines = 100
)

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

// headerAt reads the row that starts on a line. It has no headings if the line is empty or is not CSV.
func headerAt(lines []string, line int, separator rune) header {
	h := header{line: line, separator: separator}
	if line <= len(lines) && !isBlank(lines[line-1]) {
		row, _ := newCSVRecords(strings.NewReader(strings.Join(lines[line-1:], "")), separator, 0).next()
		h.headings = row.cells
	}
	return h
}

func (r *rowReader) separators() []rune {
	if r.givenSeparator != 0 {
		return []rune{r.givenSeparator}
	}
	return []rune(",;\t|")
}

// findHeader picks the line and the separator that name the most fields.
func (r *rowReader) findHeader(lines []string) (best header, err error) {
	first, last := 1, min(headerSearch, len(lines))
	if r.headerLine > 0 {
		first, last = r.headerLine, r.headerLine
	}
	most := 0
	for line := first; line <= last; line++ {
		for _, separator := range r.separators() {
			h := headerAt(lines, line, separator)
			if named := r.countFields(h); named > most {
				most, best = named, h
			}
			// Without a schema any word may be a field, so the first line with text stands in until one names id.
			if count, _ := filled(h.headings); !r.table.declared && best.line == 0 && count > 0 && !strings.HasPrefix(lines[line-1], "sep=") {
				best = h
			}
		}
	}
	if best.line == 0 {
		return best, fmt.Errorf("found no header that names fields of %s (%s) on lines %d to %d: add one, or pass --header-line or --separator", r.table.Name(), strings.Join(r.table.names, ", "), first, last)
	}
	if !r.table.declared {
		if best, err = r.settleWithoutSchema(lines, best); err != nil {
			return best, err
		}
	}
	return best, r.checkLinesAbove(lines, best)
}

func (r *rowReader) countFields(h header) (named int) {
	for _, heading := range h.headings {
		name, _ := r.table.fieldNamed(unguard(heading))
		if _, known := r.table.fields[name]; known {
			named++
		}
	}
	return named
}

// settleWithoutSchema chooses the separator of a header whose headings no schema confirms.
func (r *rowReader) settleWithoutSchema(lines []string, h header) (header, error) {
	switch readings := r.readingsOf(lines, h.line); len(readings) {
	case 0:
		for line := h.line + 1; line <= min(len(lines), h.line+headerSearch) && r.givenSeparator == 0 && r.headerLine == 0; line++ {
			if below := r.readingsOf(lines, line); len(below) > 0 {
				return h, fmt.Errorf("line %d has one cell, and line %d may have several: pass --header-line with the line of the header", h.line, line)
			}
		}
	case 1:
		h = readings[0]
	default:
		return h, fmt.Errorf("line %d: the cells may be parted by %q or by %q: pass --separator", h.line, readings[0].separator, readings[1].separator)
	}
	isValue := func(heading string) bool {
		_, notNumber := notation{decimal: "."}.number(heading)
		_, notDate := notation{dates: "dmy"}.date(heading)
		return notNumber == nil || notDate == nil
	}
	if r.headerLine == 0 && r.countFields(h) == 0 && slices.ContainsFunc(h.headings, isValue) {
		return h, fmt.Errorf("line %d may be a row and not a header: add a header, or pass --header-line %[1]d", h.line)
	}
	return h, nil
}

// readingsOf returns a line under each separator that parts it outside quotes.
func (r *rowReader) readingsOf(lines []string, line int) (readings []header) {
	cutsQuotes := func(heading string) bool { return strings.Count(heading, `"`)%2 == 1 }
	for _, separator := range r.separators() {
		if h := headerAt(lines, line, separator); len(h.headings) > 1 {
			readings = append(readings, h)
		}
	}
	whole := slices.DeleteFunc(slices.Clone(readings), func(h header) bool { return slices.ContainsFunc(h.headings, cutsQuotes) })
	if len(whole) > 0 {
		return whole
	}
	return readings
}

// checkLinesAbove refuses to leave out a line that has the shape of a row, unless the user named the header's line.
func (r *rowReader) checkLinesAbove(lines []string, h header) error {
	width, _ := filled(h.headings)
	for line := 1; line < h.line && r.headerLine == 0; line++ {
		cells := headerAt(lines, line, h.separator).headings
		if count, _ := filled(cells); len(cells) >= width && count >= min(2, width) {
			return fmt.Errorf("line %d may be a row, but the header is on line %d: move the header to the top, or pass --header-line %[2]d to leave out what is above it", line, h.line)
		}
	}
	return nil
}

// checkLineEnds refuses the two kinds of text that would otherwise read as one long header.
func checkLineEnds(firstLine string) error {
	switch {
	case strings.Contains(firstLine, "\x00"):
		return errors.New("line 1 has NUL bytes, so the file is not UTF-8 text: if it is UTF-16, pass --encoding utf-16le or utf-16be")
	case strings.Contains(strings.TrimSpace(firstLine), "\r"):
		return errors.New("line 1: lines end in a bare CR: save the file with LF or CRLF")
	}
	return nil
}

// columnsOf returns the field of each column, or "" for one that is ignored or has no heading.
func (r *rowReader) columnsOf(h header) ([]string, error) {
	columns := make([]string, len(h.headings))
	for i, heading := range h.headings {
		if isBlank(heading) || r.ignores(heading) {
			continue
		}
		if err := r.checkText(heading); err != nil {
			return nil, fmt.Errorf("line %d: %w", h.line, err)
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
	// Under --upsert a required field needs no column, since a row that exists has it already.
	if r.upsert {
		if !slices.Contains(columns, "id") {
			return nil, fmt.Errorf("line %d: the header has no column for id, by which --upsert finds rows: edit an export, which has one, or leave out --upsert to create them all", h.line)
		}
		return columns, nil
	}
	for _, name := range r.required {
		if !slices.Contains(columns, name) {
			return nil, fmt.Errorf("line %d: the header has no column for %s, which is required", h.line, name)
		}
	}
	return columns, nil
}
