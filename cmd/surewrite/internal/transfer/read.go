package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFaults is how many bad rows are listed before the check gives up.
const maxFaults = 10

var errNotUTF8 = errors.New("not UTF-8: save the file in that encoding")

// rowReader checks a file against a table, and keeps its rows in a spool.
type rowReader struct {
	table    *table
	notation notation
	ignored  []string
	upsert   bool
	messages io.Writer

	needed []string // the fields that each row must have
	keep   func(record) error
	faults []error
	totals totals
	// sawExport is set once the file has shown itself to be an export of a connected database.
	sawExport bool
}

func (r *rowReader) read(ctx context.Context, file io.Reader, format string, rows *spool) error {
	r.needed = r.table.required()
	if r.upsert {
		r.needed = []string{"id"}
	}
	bar := newBar(r.messages, "checking", -1)
	defer bar.Clear() //nolint:errcheck // The bar is only a display.
	r.keep = func(row record) error {
		if rows.count%barStep == 0 {
			_ = bar.Set(rows.count)
		}
		return errors.Join(ctx.Err(), rows.add(row))
	}
	read := r.readCSV
	if format == "jsonl" {
		read = r.readJSONLines
	}
	err := read(bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop))))
	if err != nil || len(r.faults) > 0 {
		return errors.Join(append(r.faults, err)...)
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

func (r *rowReader) ignores(heading string) bool {
	return slices.ContainsFunc(r.ignored, func(name string) bool { return fold(name) == fold(heading) })
}
