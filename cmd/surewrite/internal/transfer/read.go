package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFaults is how many bad rows are listed before the check gives up.
const maxFaults = 10

// readOptions is what the flags say about a file. Zero means not stated.
type readOptions struct {
	notation       notation
	encoding       encoding.Encoding
	givenSeparator rune
	quoting        string // "quotes", "none" or "backslash"
	headerLine     int
	ignored        []string
	nulls          []string
	verbatim       []string
	upsert         bool
}

// rowReader checks a file against a table, and keeps its rows in a spool.
type rowReader struct {
	readOptions
	table    *table
	messages io.Writer

	required []string // the fields that a new row must have
	keep     func(record) error
	faults   []error
	// sawWholeExport is set by the first exported row that has every field. A name that only later rows have is no column of the table.
	sawWholeExport bool
}

func (r *rowReader) read(ctx context.Context, input *bufio.Reader, format string, rows *spool) error {
	r.required = r.table.required()
	bar := newBar(r.messages, "checking", -1)
	defer bar.Clear() //nolint:errcheck // The bar is only a display.
	r.keep = func(row record) error {
		if rows.count%barStep == 0 {
			_ = bar.Set(rows.count)
		}
		return errors.Join(ctx.Err(), rows.add(row))
	}
	read := r.readCSV
	switch format {
	case "jsonl":
		read = r.readJSONLines
	case "json":
		read = r.readJSONArray
	}
	var decoder transform.Transformer = transform.Nop
	if r.encoding != nil {
		decoder = r.encoding.NewDecoder()
	}
	raw := newUTF8Watch()
	// A byte order mark overrides --encoding. A fault in peeking comes again with the reading.
	if start, _ := input.Peek(len(byteOrderMark)); r.encoding != nil && r.encoding != unicode.UTF8 && string(start) != byteOrderMark {
		input = bufio.NewReader(io.TeeReader(input, raw))
	}
	err := read(bufio.NewReader(transform.NewReader(input, unicode.BOMOverride(decoder))))
	if err == nil && raw.wasMisread() {
		return errors.New("the file is valid UTF-8, and --encoding would garble its letters: leave out the flag")
	}
	if err != nil || len(r.faults) > 0 {
		return errors.Join(append(r.faults, err)...)
	}
	if r.upsert && format != "csv" && rows.count > 0 && len(rows.idHashes) == 0 {
		return errors.New("no row has an id by which to update it: leave out --upsert to create them all")
	}
	return rows.checkIDs()
}

// accept takes a row or the fault in it. An error ends the reading.
func (r *rowReader) accept(row record, fault error) error {
	if fault == nil && (row.id == "." || row.id == "..") {
		fault = fmt.Errorf("line %d: the id %q cannot be part of a URL", row.line, row.id)
	}
	if fault == nil {
		return r.keep(row)
	}
	r.faults = append(r.faults, fault)
	if len(r.faults) == maxFaults {
		return fmt.Errorf("the check stopped after %d bad rows", maxFaults)
	}
	return nil
}

// checkText refuses bytes that are no text. A decoder leaves U+FFFD in their place.
func (r *rowReader) checkText(text string) error {
	switch {
	case !utf8.ValidString(text):
		return errors.New("not UTF-8: pass the file's encoding, as in --encoding windows-1252 for Excel on Windows in Western Europe and the Americas")
	case r.encoding != nil && strings.ContainsRune(text, utf8.RuneError):
		return errors.New("not in the encoding that --encoding names")
	}
	return nil
}

func (r *rowReader) ignores(heading string) bool { return isAmong(heading, r.ignored) }

func isAmong(heading string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(heading) })
}
