package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// encode turns a row's cells into a JSON object. In an update, an empty cell is a null, which clears its field.
// A resumed import compares these bytes with those of the earlier run, so their order and spelling must stay.
func (f *csvFile) encode(row csvRecord, isUpdate bool) (record, error) {
	encoded := record{line: row.line, data: append(make([]byte, 0, 256), '{')}
	vouched := f.isVouchedFor(row)
	for i, name := range f.columns {
		if name == "" {
			continue
		}
		cell := row.cells[i]
		fault := func(err error) error {
			return fmt.Errorf("line %d, column %d (%s): %.60q %w", row.line, i+1, name, cell, err)
		}
		meant, err := f.meaningOf(i, cell, vouched)
		if err != nil {
			return encoded, fault(err)
		}
		value, err := f.valueOf(name, meant)
		if err != nil {
			return encoded, fault(err)
		}
		if value == null && (!isUpdate || slices.Contains(f.table.defaulted, name)) {
			continue
		}
		if name == "id" {
			encoded.id = unguardID(meant)
		}
		if f.table.fields[name].Type == "number" && value != null {
			f.totals.addNumber(i, value)
			if f.notation.decimal == "" {
				f.marks.add(i, meant, fault)
			}
		}
		if len(encoded.data) > 1 {
			encoded.data = append(encoded.data, ',')
		}
		encoded.data = append(append(append(encoded.data, quote(name)...), ':'), value...)
	}
	encoded.data = append(encoded.data, '}')
	if f.upsert && !isUpdate {
		for _, name := range f.required {
			if !slices.Contains(f.columns, name) {
				return encoded, fmt.Errorf("line %d: a row with no id is new and needs %s, which has no column", row.line, name)
			}
		}
	}
	return encoded, nil
}

// isVouchedFor reports whether a row has the very quotes with which export marks text such as NULL as meant.
func (f *csvFile) isVouchedFor(row csvRecord) bool {
	if row.oddlyQuoted == 0 || f.quotesHeadings || f.columns[0] != "id" {
		return false
	}
	line, needed := vouchedLine(row.cells)
	return needed && line == strings.Trim(row.written, "\r\n")
}

// meaningOf undoes what databases and spreadsheets do to a cell, and refuses what cannot be undone.
func (f *csvFile) meaningOf(column int, cell string, vouched bool) (string, error) {
	field := f.table.fields[f.columns[column]]
	if f.isNull(cell) {
		return "", nil
	}
	cell, err := f.unescape(cell)
	switch {
	case err != nil:
		return "", err
	case vouched, f.verbatim[column], slices.Contains(field.EnumValues, cell):
		return cell, nil
	case isPlaceholder(cell):
		return "", fmt.Errorf("may stand for no value: pass --null '%s' if it does, %s", cell, f.orVerbatim(column, "if it is text"))
	case field.Type == "string" && looksRounded(cell):
		return "", fmt.Errorf("looks like a long number that a spreadsheet rounded: save the file again with the column as text, %s", f.orVerbatim(column, "if it is meant"))
	case f.columns[column] == "id" && looksLikeFloat(cell):
		return "", fmt.Errorf("may be the id %s written as a float: save the file again with the column as text, %s", strings.TrimSuffix(cell, ".0"), f.orVerbatim(column, "if it is meant"))
	}
	return unwrapFormula(cell), nil
}

func (f *csvFile) isNull(cell string) bool {
	return slices.Contains(f.nulls, cell) || f.quoting == "backslash" && cell == `\N`
}

// valueOf returns a cell as JSON, if its field can hold it.
func (f *csvFile) valueOf(name, cell string) (string, error) {
	field, known := f.table.fields[name]
	value, err := f.notation.value(field, cell)
	switch {
	case err != nil && slices.Contains([]string{"NA", "N/A", "n/a", "NaN", "nan", "None", "null", "-"}, cell):
		return "", fmt.Errorf("%w: pass --null '%s' if it stands for no value", err, cell)
	case value == null && known && !field.IsOptional:
		return "", errors.New("is empty, and a value is required")
	case name == "id" && isPadded(cell) && cell == unguardID(cell):
		return "", errors.New("has spaces around it: remove them, or keep them with an apostrophe in front")
	case name == "id" && cell != "":
		value = quote(unguardID(cell))
	}
	return value, cmp.Or(err, checkStorable(field, value))
}
