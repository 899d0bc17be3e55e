package ablotest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// fields is a row or a patch as it arrives.
type fields map[string]json.RawMessage

// row is one version of a row. It never changes once its commit is applied,
// so tables, the log and replies all share it.
type row struct {
	table   *table
	id      string
	cells   []cell // sorted by column name, without the id
	stamp   int64  // position of the change that made this version
	born    int64  // position of the create, or of the delete
	writer  *actor
	deleted bool

	createdAt      time.Time // on the server's clock
	lifecycleStamp int64     // position of the last create, delete, archive or unarchive in the log

	histories map[string]*history // by field; shared between versions
	previous  *row                // the version that this one replaced, or nil
}

type column struct {
	name, quoted string
	seenType     string // the schema type of the values written
	unique       bool
}

type cell struct {
	*column
	raw   string // JSON
	stamp int64  // position of the field's last write
}

func (r *row) exists() bool { return r != nil && !r.deleted }

func findCell(cells []cell, name string) (int, bool) {
	return slices.BinarySearchFunc(cells, name, func(c cell, name string) int { return strings.Compare(c.name, name) })
}

// raw returns a field's JSON; an absent field is null.
func (r *row) raw(name string) string {
	if i, ok := findCell(r.cells, name); ok {
		return r.cells[i].raw
	}
	return "null"
}

func (r *row) value(name string) jsonvalue.Value {
	if name == "id" {
		return jsonvalue.FromText(r.id)
	}
	return jsonvalue.Parse(r.raw(name))
}

// changedSince lists the fields written after a position.
func (r *row) changedSince(position int64) []string {
	var names []string
	for _, c := range r.cells {
		if c.stamp > position {
			names = append(names, c.name)
		}
	}
	return names
}

// MarshalJSON gives the row as Ablo serves it.
func (r *row) MarshalJSON() ([]byte, error) {
	switch {
	case r.deleted:
		return []byte("null"), nil
	case r.table.connected:
		return json.Marshal(r.returnedColumns())
	}
	return r.stored(), nil
}

// stored gives the row as it was written.
func (r *row) stored() []byte {
	out := append(append(make([]byte, 0, 256), `{"id":`...), quote(r.id)...)
	for _, c := range r.cells {
		out = append(append(out, ','), c.quoted...)
		out = append(append(out, ':'), c.raw...)
	}
	return append(out, '}')
}

// checkReadable refuses a row with an integer that only a wide integer column could hold.
// A field of type number is a double, and any double reads back.
func (r *row) checkReadable() *refusal {
	for _, c := range r.cells {
		digits := strings.TrimPrefix(c.raw, "-")
		if len(digits) < len("9007199254740992") || strings.Trim(digits, "0123456789") != "" {
			continue
		}
		if double, _ := strconv.ParseFloat(digits, 64); strconv.FormatFloat(double, 'f', -1, 64) != digits {
			return invalid("column_value_out_of_range", c.name, "Field %q of row %q is beyond 2^53-1.", c.name, r.id)
		}
	}
	return nil
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
