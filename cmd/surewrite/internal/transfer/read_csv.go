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
	// quotesHeadings is set if the header has quotes that it does not need, so that those of a cell are no text either.
	quotesHeadings bool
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
	below := io.MultiReader(strings.NewReader(strings.Join(top[h.line-1:], "")), text)
	quoted := newCSVRecords(below, h.separator, h.line-1)
	next := quoted.next
	if r.quoting == "none" || r.quoting == "backslash" {
		next = unquotedRecords(below, h)
	}
	headings, err := next()
	if err != nil {
		return err
	}
	quoted.parser.TrimLeadingSpace = h.spaced()
	file, err := r.newCSVFile(h)
	if err != nil {
		return err
	}
	if err := file.checkQuotes(headings); err != nil && !r.table.declared {
		return err
	}
	file.quotesHeadings = headings.oddlyQuoted > 0
	return file.readRows(next)
}

func (r *rowReader) newCSVFile(h header) (*csvFile, error) {
	if h.line > 1 {
		fmt.Fprintf(r.messages, "The header is on line %d; what is above it is left out.\n", h.line)
	}
	if !r.table.declared {
		fmt.Fprintf(r.messages, "The schema lists no fields for %s, so every cell is text. The headings are %q.\n", r.table.Name(), h.headings)
	}
	if err := r.leaveOutUndeclared(h.headings); err != nil {
		return nil, fmt.Errorf("line %d: %w", h.line, err)
	}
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

func (f *csvFile) readRows(next func() (csvRecord, error)) error {
	for {
		row, err := next()
		if errors.Is(err, io.EOF) {
			return errors.Join(append(f.marks.doubts(), cmp.Or(f.totals.unlabelled, f.notes.footnote))...)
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
	hasID := idColumn >= 0 && idColumn < len(row.cells) && !isBlank(row.cells[idColumn]) && !f.isNull(row.cells[idColumn])
	if err := f.checkShape(row); err != nil {
		return record{}, err
	}
	note := f.checkIsRow(row, hasID)
	converted, err := f.encode(row, f.upsert && hasID)
	if total := f.checkIsNoTotal(row, converted.id); total != nil {
		return record{}, total
	}
	return converted, cmp.Or(note, err)
}

// checkIsNoTotal refuses a row that is labelled as a total. For one with any other label, it leaves the fault with f.totals.
func (f *csvFile) checkIsNoTotal(row csvRecord, id string) error {
	fault := func(column int) error {
		if f.isVerbatim(column) {
			return nil
		}
		return fmt.Errorf("line %d: it adds up the rows above it: remove it, %s", row.line, f.orVerbatim(column, "if it is a row"))
	}
	f.totals.unlabelled = nil
	label, isExact := f.totals.endRow(id, row.cells)
	if label >= 0 {
		return fault(label)
	}
	if isExact {
		_, first := filled(row.cells)
		f.totals.unlabelled = fault(first)
	}
	return nil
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
	if f.hasEveryHeading(cells) && !f.isVerbatim(0) {
		return fmt.Errorf("line %d: the header in another order: split the file there, %s", row.line, f.orVerbatim(0, "if it is a row"))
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
	return cmp.Or(f.checkQuotes(row), f.checkTabQuotes(row))
}

func (f *csvFile) hasEveryHeading(cells []string) bool {
	for _, heading := range f.headings {
		if !slices.ContainsFunc(cells, func(cell string) bool { return isSameHeading(cell, heading) }) {
			return false
		}
	}
	return true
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
