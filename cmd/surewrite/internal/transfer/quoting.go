package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// unquotedRecords reads a file in which a quote is text like any other, so that each line is a row.
func unquotedRecords(text io.Reader, h header) (next func() (csvRecord, error)) {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRowBytes)
	line := h.line - 1
	return func() (csvRecord, error) {
		line++
		if !lines.Scan() {
			return csvRecord{}, fmt.Errorf("line %d: %w", line, cmp.Or(lines.Err(), io.EOF))
		}
		return csvRecord{line: line, cells: strings.Split(lines.Text(), string(h.separator))}, nil
	}
}

// quotingInDoubt is true of tabs, between which spreadsheets write quotes, databases backslashes, and scripts neither.
func (f *csvFile) quotingInDoubt() bool {
	return f.separator == '\t' && f.quoting == "" && !f.quotesHeadings
}

// checkTabQuotes refuses quotes that may be part of a cell's text.
func (f *csvFile) checkTabQuotes(row csvRecord) error {
	if row.oddlyQuoted == 0 || !f.quotingInDoubt() {
		return nil
	}
	return fmt.Errorf("line %d, column %d: the quotes around %.60q may be text: pass --quoting none if they are, or --quoting quotes if not", row.line, row.oddlyQuoted, row.cells[row.oddlyQuoted-1])
}

var (
	wellEscaped = regexp.MustCompile(`^([^\\]|\\[\\bfnrtv])*$`)
	unescaper   = strings.NewReplacer(`\\`, `\`, `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v")
)

// unescape reads a cell's backslashes under --quoting backslash. With no flag, it refuses those that a dump could have written.
func (f *csvFile) unescape(cell string) (string, error) {
	switch {
	case !strings.Contains(cell, `\`):
	case f.quoting == "backslash" && wellEscaped.MatchString(cell):
		return unescaper.Replace(cell), nil
	case f.quoting == "backslash":
		return "", errors.New(`has a backslash that starts none of \\, \b, \f, \n, \r, \t and \v: correct it, or dump the table as CSV`)
	case f.quotingInDoubt() && wellEscaped.MatchString(cell):
		return "", errors.New("may have the escapes of a database dump: pass --quoting backslash if it does, or --quoting quotes if its backslashes are text")
	}
	return cell, nil
}
