package transfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// tenancyColumn comes with each row of a connected database, and so marks an export of one.
const tenancyColumn = "organizationId"

// bookkeeping are the columns that Ablo's tables commonly have without declaring them.
var bookkeeping = []string{tenancyColumn, "createdAt", "createdBy", "updatedAt"}

// leaveOutUndeclared takes the columns of a file or a row. If they are those of an export of a connected
// database, it ignores the ones that the schema does not declare, since Ablo cannot write them.
// An export has every field, so where one is missing, an undeclared column may be that field misspelt.
func (r *rowReader) leaveOutUndeclared(columns []string) error {
	if _, declared := r.table.fields[tenancyColumn]; declared || r.sawWholeExport || !slices.Contains(columns, tenancyColumn) {
		return nil
	}
	missing := slices.Clone(r.table.names)
	var undeclared, flags []string
	for _, column := range slices.Sorted(slices.Values(columns)) {
		if name, err := r.table.fieldNamed(unguard(column)); err == nil {
			missing = slices.DeleteFunc(missing, func(field string) bool { return field == name })
		} else if !isBlank(column) && !r.ignores(column) {
			undeclared = append(undeclared, column)
			if !slices.Contains(bookkeeping, column) {
				flags = append(flags, fmt.Sprintf("--ignore %q", column))
			}
		}
	}
	if len(missing) > 0 && len(flags) > 0 {
		return fmt.Errorf("the export lacks %s, and has names that are no fields: correct any that is misspelt, or pass %s", strings.Join(missing, ", "), strings.Join(flags, " "))
	}
	r.sawWholeExport = len(missing) == 0
	if len(undeclared) > 0 {
		r.ignored = slices.Concat(r.ignored, undeclared)
		fmt.Fprintf(r.messages, "The file is an export of a database. These are not in the schema, and are left out: %s.\n", strings.Join(undeclared, ", "))
	}
	return nil
}

// checkStorable refuses the JSON values that Postgres cannot hold. The client would too, but only
// on reaching the row, when those before it have been written.
func checkStorable(field ablo.SchemaField, value string) error {
	const nul = `\u0000`
	if strings.Contains(value, nul) && strings.Contains(strings.ReplaceAll(value, `\\`, " "), nul) {
		return errors.New("has a NUL character, which the database cannot store")
	}
	if field.Type != "date" {
		return nil
	}
	at, isTime := instantOf(textOf([]byte(value)))
	if year := at.UTC().Round(time.Microsecond).Year(); isTime && (at.Year() < 1 || year < 1 || year > 9999) {
		return errors.New("is outside the years 1 to 9999, once it is in UTC and rounded to microseconds")
	}
	return nil
}

// instantOf reads a time as the client reads a stored one.
func instantOf(text string) (at time.Time, isTime bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	return at, false
}

// asImported spells the values of a row from a database as import takes them.
func (t *table) asImported(row members) (changed bool) {
	for name, value := range row {
		if value[0] != '"' {
			continue
		}
		if plain, respelled := respell(t.fields[name], value); respelled {
			row[name], changed = json.RawMessage(plain), true
		}
	}
	return changed
}

// respell takes the quotes off a number that a double holds exactly, and puts a time that has no zone in UTC.
func respell(field ablo.SchemaField, quoted json.RawMessage) (value string, respelled bool) {
	switch field.Type {
	case "number":
		if text := textOf(quoted); plainNumber.MatchString(text) {
			number, err := exactDouble(text)
			return number, err == nil
		}
	case "date":
		if at, err := time.Parse(time.DateTime, strings.Replace(textOf(quoted), "T", " ", 1)); err == nil {
			return quote(at.Format(time.RFC3339Nano)), true
		}
	}
	return "", false
}
