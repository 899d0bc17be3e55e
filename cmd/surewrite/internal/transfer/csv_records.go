package transfer

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"strings"
)

// csvRecord is the cells of one row of a file.
type csvRecord struct {
	line  int
	cells []string
	// afterGap is set if an empty line comes before the row.
	afterGap bool
	// quotedByChoice is set if the first cell has quotes that it does not need, as only a program writes them.
	quotedByChoice bool
	// oddlyQuoted is the first column, from 1, whose quotes no spreadsheet would have written.
	oddlyQuoted int
	// written is the row as the file has it, if it has any quote.
	written string
}

// csvRecords lets a quote stand inside a cell without quotes, as in 3/4" valve. The lazy mode of encoding/csv that
// allows this also lets a stray opening quote run on over later rows, so each quoted cell is checked as it was written.
type csvRecords struct {
	parser *csv.Reader
	tape   tape
	above  int // the lines of the file before the text
}

func newCSVRecords(text io.Reader, separator rune, linesAbove int) *csvRecords {
	r := &csvRecords{tape: tape{from: text}, above: linesAbove}
	r.parser = csv.NewReader(&r.tape)
	r.parser.Comma, r.parser.FieldsPerRecord, r.parser.LazyQuotes = separator, -1, true
	return r
}

// next returns io.EOF after the last row.
func (r *csvRecords) next() (csvRecord, error) {
	firstLine := r.tape.lines + 1
	cells, err := r.parser.Read()
	if err != nil {
		return csvRecord{}, fmt.Errorf("line %d: %w", r.above+firstLine, err)
	}
	line, _ := r.parser.FieldPos(0)
	row := csvRecord{line: r.above + line, cells: cells, afterGap: line > firstLine}
	text := r.tape.takeUpTo(r.parser.InputOffset())
	if !bytes.Contains(text, []byte(`"`)) {
		return row, nil
	}
	row.written = string(text)
	for i, written := range r.cellsAsWritten(row.written, firstLine, len(cells)) {
		inner, opened := strings.CutPrefix(written, `"`)
		if !opened {
			continue
		}
		inner, closed := strings.CutSuffix(inner, `"`)
		if !closed || strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
			return csvRecord{}, fmt.Errorf(`line %d, column %d: %.40q opens a quote that does not close at the end of the cell: put the whole cell in quotes, and write a quote inside it as "". If the file never quotes its cells, pass --quoting none`, row.line, i+1, written)
		}
		// This keeps a CRLF inside the cell, which encoding/csv turns into LF.
		cells[i] = strings.ReplaceAll(inner, `""`, `"`)
		if row.oddlyQuoted == 0 && inner != "" && !strings.ContainsAny(inner, "\r\n\t\",;") {
			row.oddlyQuoted = i + 1
		}
		if i == 0 {
			row.quotedByChoice = !strings.ContainsAny(inner, "\n\""+string(r.parser.Comma))
		}
	}
	return row, nil
}

// cellsAsWritten cuts the text of the last row where the parser found its cells. The text starts on line.
func (r *csvRecords) cellsAsWritten(text string, line, count int) []string {
	written := make([]string, count)
	lineStart, previous := 0, 0
	for i := range count {
		cellLine, column := r.parser.FieldPos(i)
		for ; line < cellLine; line++ {
			lineStart += strings.IndexByte(text[lineStart:], '\n') + 1
		}
		start := lineStart + column - 1
		if i > 0 {
			written[i-1] = text[previous : previous+strings.LastIndex(text[previous:start], string(r.parser.Comma))]
		}
		previous = start
	}
	written[count-1] = strings.TrimRight(text[previous:], "\r\n")
	return written
}

// mayHoldRows reports whether a cell of several lines would be whole rows if its two quotes were strays.
func (row csvRecord) mayHoldRows(column int, h header) bool {
	cell := row.cells[column]
	first, _, wraps := strings.Cut(cell, "\n")
	if !wraps || row.quotedByChoice {
		return false
	}
	last := cell[strings.LastIndexByte(cell, '\n')+1:]
	firstWidth := column + 1 + strings.Count(first, string(h.separator))
	lastWidth := strings.Count(last, string(h.separator)) + len(row.cells) - column
	return firstWidth == lastWidth && firstWidth >= min(len(row.cells), len(h.headings))
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled returns how many cells are not blank, and the column of the first.
func filled(cells []string) (count, first int) {
	for i, cell := range cells {
		if isBlank(cell) {
			continue
		}
		if count == 0 {
			first = i
		}
		count++
	}
	return count, first
}
