package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// csvFile turns the rows below a header into JSON, and keeps what it takes to judge the file as a whole.
type csvFile struct {
	*rowReader
	header
	columns  []string // the field of each column, or ""
	verbatim []bool   // by column
	marks    decimalMarks
	notes    notes
	totals   totals
	// nextIndex is the row number that a first column with no heading must hold next.
	nextIndex int
}

func (r *rowReader) readCSV(text *bufio.Reader) error {
	var top []string
	for len(top) < max(headerSearch, r.headerLine)+headerLines {
		line, err := text.ReadString('\n')
		top = append(top, line)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if err := checkLineEnds(top[0]); err != nil {
		return err
	}
	h, err := r.findHeader(top)
	if err != nil {
		return err
	}
	records := newCSVRecords(io.MultiReader(strings.NewReader(strings.Join(top[h.line-1:], "")), text), h.separator, h.line-1)
	headings, err := records.next()
	if err != nil {
		return err
	}
	records.parser.TrimLeadingSpace = h.spaced()
	file, err := r.newCSVFile(h)
	if err != nil {
		return err
	}
	if err := file.checkQuotes(headings); err != nil && !r.table.declared {
		return err
	}
	return file.readRows(records)
}

func (r *rowReader) newCSVFile(h header) (*csvFile, error) {
	if h.line > 1 {
		fmt.Fprintf(r.messages, "The header is on line %d; what is above it is left out.\n", h.line)
	}
	if !r.table.declared {
		fmt.Fprintf(r.messages, "The schema lists no fields for %s, so every cell is text. The headings are %q.\n", r.table.Name(), h.headings)
	}
	r.leaveOutUndeclared(h.headings)
	columns, err := r.columnsOf(h)
	if err != nil {
		return nil, err
	}
	f := &csvFile{rowReader: r, header: h, columns: columns, notes: notes{columns: columns}}
	f.marks = decimalMarks{commasPartCells: h.separator == ',' && len(columns) > 1, columns: make([]columnMarks, len(columns))}
	f.totals.columns = make([]columnSum, len(columns))
	for _, heading := range h.headings {
		f.verbatim = append(f.verbatim, isAmong(heading, r.verbatim))
	}
	return f, nil
}

func (f *csvFile) readRows(records *csvRecords) error {
	for {
		row, err := records.next()
		if errors.Is(err, io.EOF) {
			return errors.Join(append(f.marks.doubts(), f.notes.footnote)...)
		} else if err != nil {
			return err
		}
		count, _ := filled(row.cells)
		if row.afterGap || count == 0 {
			f.notes.addGap()
		}
		if count == 0 {
			continue
		}
		if err := f.accept(f.convert(row)); err != nil {
			return err
		}
	}
}

func (f *csvFile) convert(row csvRecord) (record, error) {
	idColumn := slices.Index(f.columns, "id")
	hasID := idColumn >= 0 && idColumn < len(row.cells) && !isBlank(row.cells[idColumn]) && !slices.Contains(f.nulls, row.cells[idColumn])
	if err := f.checkShape(row); err != nil {
		return record{}, err
	}
	note := f.checkIsRow(row, hasID)
	converted, err := f.encode(row, f.upsert && hasID)
	if column := f.totals.endRow(converted.id, row.cells); column >= 0 && !f.isVerbatim(column) {
		return record{}, fmt.Errorf("line %d: it adds up the rows above it: remove it, %s", row.line, f.orVerbatim(column, "if it is a row"))
	}
	return converted, cmp.Or(note, err)
}

// checkShape refuses a row whose cells do not fit under the headings.
func (f *csvFile) checkShape(row csvRecord) error {
	cells := row.cells
	index := f.nextIndex
	f.nextIndex++
	if len(cells) < len(f.columns) && slices.ContainsFunc(f.columns[len(cells):], func(name string) bool { return name != "" }) {
		return fmt.Errorf("line %d: %d cells, but the header has %d: add the empty cells, or remove the line if it is no row", row.line, len(cells), len(f.columns))
	}
	if slices.EqualFunc(cells, f.headings, isSameHeading) {
		return fmt.Errorf("line %d: the header again: remove it", row.line)
	}
	for i, cell := range cells {
		if err := f.checkText(cell); err != nil {
			return fmt.Errorf("line %d, column %d: %w", row.line, i+1, err)
		}
		switch {
		case isBlank(cell):
		case i >= len(f.columns):
			return fmt.Errorf("line %d, column %d: %.60q has no heading: add one, or put quotes around a cell that holds %q", row.line, i+1, cell, f.separator)
		case !isBlank(f.headings[i]), f.ignores(""):
		// pandas and R number the rows, from 0 or 1, in a first column with no heading.
		case i == 0 && cell == strconv.Itoa(index):
		case i == 0 && cell == "1" && index == 0:
			f.nextIndex++
		default:
			return fmt.Errorf(`line %d, column %d: %.60q has no heading on line %d: add one, or pass --ignore "". If that line is not the header, pass --header-line`, row.line, i+1, cell, f.line)
		}
	}
	return f.checkQuotes(row)
}

// isSameHeading allows for the byte order mark that starts each of several files that were joined.
func isSameHeading(cell, heading string) bool {
	return strings.EqualFold(strings.Trim(cell, "\uFEFF \""), strings.TrimSpace(heading))
}

func (f *csvFile) checkQuotes(row csvRecord) error {
	for i, cell := range row.cells {
		if row.mayHoldRows(i, f.header) && !f.isVerbatim(i) {
			return fmt.Errorf(`line %d, column %d: %.60q may be several rows between two stray quotes: put each such cell in quotes and write its quote as "", %s`, row.line, i+1, cell, f.orVerbatim(i, "if it is one cell"))
		}
	}
	return nil
}

// checkIsRow refuses a line that may be a note. For one that is in doubt only as the last, it leaves the fault with f.notes.
func (f *csvFile) checkIsRow(row csvRecord, hasID bool) error {
	verdict, column := f.notes.judge(row, hasID)
	if verdict == isRow || f.isVerbatim(column) {
		return nil
	}
	fault := fmt.Errorf("line %d: %.60q may be a note or a total: remove the line, %s", row.line, row.cells[column], f.orVerbatim(column, "if it is a row"))
	if verdict == mayBeNote {
		return fault
	}
	f.notes.footnote = cmp.Or(f.notes.footnote, fault)
	return nil
}

func (f *csvFile) isVerbatim(column int) bool { return column < len(f.verbatim) && f.verbatim[column] }

func (f *csvFile) orVerbatim(column int, condition string) string {
	return fmt.Sprintf("or pass --verbatim %q %s", strings.Join(strings.Fields(f.headings[min(column, len(f.headings)-1)]), " "), condition)
}
