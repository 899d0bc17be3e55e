package transfer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	goccy "github.com/goccy/go-json"

	"github.com/surewrite/surewrite/ablo"
)

// csvWriter has a column for each field of the schema, and for any other field of the first row.
type csvWriter struct {
	out     *csv.Writer
	buffer  *bufio.Writer // the one that out writes to
	table   *table
	columns []string // nil until the header is written

	// These are used again for each row.
	values members
	cells  []string
}

func newCSVWriter(out io.Writer, from *table) *csvWriter {
	// A csv.Writer uses a bufio.Writer as it is, so what is written to the two stays in order.
	buffer := bufio.NewWriter(out)
	return &csvWriter{out: csv.NewWriter(buffer), buffer: buffer, table: from, values: members{}}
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
	values := w.values
	clear(values)
	if err := goccy.Unmarshal(row, &values); err != nil {
		return err
	}
	w.table.asImported(values)
	if w.columns == nil {
		if err := w.writeHeader(values); err != nil {
			return err
		}
	}
	cells := append(w.cells[:0], guardID(textOf(values["id"])))
	for _, name := range w.columns[1:] {
		cells = append(cells, cellOf(w.table.fields[name], values[name]))
		delete(values, name)
	}
	delete(values, "id")
	w.cells = cells
	for name, value := range values {
		if string(value) != null {
			return fmt.Errorf("row %s has the field %q, which the schema lacks: use --format jsonl", cells[0], name)
		}
	}
	if line, needed := vouchedLine(cells); needed {
		_, err := w.buffer.WriteString(line + "\n")
		return err
	}
	if len(cells) > 1 && mayBeDoubted(cells) {
		fmt.Fprintf(w.buffer, "%s,", inQuotes(cells[0]))
		cells = cells[1:]
	}
	return w.out.Write(cells)
}

// vouchedLine spells a row with text that import would take for damage, such as NULL. It has quotes around
// the id and that text, and elsewhere only where CSV needs them. Import believes a row that is spelt just so.
func vouchedLine(cells []string) (line string, needed bool) {
	looksDamaged := func(cell string) bool { return isPlaceholder(cell) || looksRounded(cell) }
	if !looksLikeFloat(cells[0]) && !slices.ContainsFunc(cells, looksDamaged) {
		return "", false
	}
	written := slices.Clone(cells)
	for i, cell := range cells {
		if i == 0 || looksDamaged(cell) || strings.ContainsAny(cell, ",\"\r\n") {
			written[i] = inQuotes(cell)
		}
	}
	return strings.Join(written, ","), true
}

func inQuotes(cell string) string { return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"` }

// mayBeDoubted reports whether import could take a row for a note or for several rows. Quotes around the id tell it otherwise.
func mayBeDoubted(cells []string) bool {
	count, _ := filled(cells)
	return count == 1 || idLooksLikeNote(cells[0], false) || strings.Contains(cells[0], " ") ||
		slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") && strings.Contains(cell, ",") })
}

// cellOf is the inverse of notation.value.
func cellOf(field ablo.SchemaField, value json.RawMessage) string {
	switch {
	case value == nil || string(value) == null:
		return ""
	case value[0] != '"' || field.Type == "json":
		return string(value)
	case string(value) == `""` && field.Type == "string" && !field.IsOptional:
		return ""
	}
	return guard(textOf(value))
}

// textOf returns what a JSON string holds, and any other value as it is written.
func textOf(value json.RawMessage) string {
	if bytes.HasPrefix(value, []byte(`"`)) && !bytes.Contains(value, []byte(`\`)) {
		return string(value[1 : len(value)-1])
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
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
