package transfer

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

// csvWriter has a column for each field of the schema, and for any other field of the first row.
type csvWriter struct {
	out     *csv.Writer
	table   *table
	columns []string // nil until the header is written
}

func newCSVWriter(out io.Writer, from *table) *csvWriter {
	return &csvWriter{out: csv.NewWriter(out), table: from}
}

func (w *csvWriter) writeHeader(first members) error {
	w.columns = slices.Clone(w.table.names)
	for _, name := range slices.Sorted(maps.Keys(first)) {
		if !slices.Contains(w.columns, name) {
			w.columns = append(w.columns, name)
		}
	}
	headings := make([]string, len(w.columns))
	for i, name := range w.columns {
		headings[i] = guard(name)
	}
	return w.out.Write(headings)
}

func (w *csvWriter) write(row json.RawMessage) error {
	var values members
	if err := json.Unmarshal(row, &values); err != nil {
		return err
	}
	if w.columns == nil {
		if err := w.writeHeader(values); err != nil {
			return err
		}
	}
	cells := make([]string, len(w.columns))
	for i, name := range w.columns {
		cells[i] = cellOf(w.table.fields[name], values[name])
		delete(values, name)
	}
	for name, value := range values {
		if string(value) != null {
			return fmt.Errorf("row %s has the field %q, which the schema lacks: use --format jsonl", cells[0], name)
		}
	}
	return w.out.Write(cells)
}

// cellOf is the inverse of notation.value.
func cellOf(field ablo.SchemaField, value json.RawMessage) string {
	var text string
	switch {
	case value == nil || string(value) == null:
		return ""
	case value[0] != '"' || field.Type == "json" || json.Unmarshal(value, &text) != nil:
		return string(value)
	case text == "" && field.Type == "string" && !field.IsOptional:
		return ""
	}
	return guard(text)
}

func (w *csvWriter) finish() error {
	if w.columns == nil {
		if err := w.writeHeader(nil); err != nil {
			return err
		}
	}
	w.out.Flush()
	return w.out.Error()
}
