package ablotest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// checkID refuses an id that the id column cannot hold. Guess: the code is not published.
func (t *table) checkID(id string) *refusal {
	if strings.ContainsRune(id, 0) {
		return invalid("invalid_id", "id", "An id cannot hold NUL.")
	}
	if _, err := strconv.ParseInt(id, 10, 64); err != nil && t.model.Identity {
		return invalid("invalid_id", "id", "invalid input syntax for type bigint: %q", id)
	}
	if !t.model.UUID {
		return nil
	}
	if parsed, err := uuid.Parse(id); err != nil || parsed.String() != id {
		return invalid("invalid_id", "id", "invalid input syntax for type uuid: %q", id)
	}
	return nil
}

// checkNoNUL refuses NUL anywhere in a write's values. Guess: the code is not published.
func (op *operation) checkNoNUL() *refusal {
	for _, values := range []fields{op.Data, op.Where} {
		for name, raw := range values {
			// An escaped backslash before "u0000" is plain text.
			escapes := bytes.ReplaceAll(raw, []byte(`\\`), nil)
			if strings.ContainsRune(name, 0) || bytes.Contains(escapes, []byte(`\u0000`)) {
				return invalid("invalid_input", name, "Field %q of %s cannot hold NUL.", name, op.table.name)
			}
		}
	}
	return nil
}

// fillDefaults gives a create the default of each field that it leaves out.
func (op *operation) fillDefaults() {
	if op.Data == nil {
		op.Data = fields{}
	}
	for name, f := range op.table.model.Fields {
		if f.Default != nil && op.Data[name] == nil {
			op.Data[name], _ = json.Marshal(f.Default) // WithSchema has checked that it encodes.
		}
	}
}

// canonical spells a field's value so that equal values are equal text.
func (t *table) canonical(name, raw string) string {
	if at, ok := t.model.Fields[name].instant(raw); ok {
		return at.UTC().Format(time.RFC3339Nano)
	}
	var value any
	if json.Unmarshal([]byte(raw), &value) != nil {
		return raw
	}
	encoded, _ := json.Marshal(value) // It came from JSON.
	return string(encoded)
}

// uniqueValue is a value, other than null, of a unique field.
type uniqueValue struct {
	table        *table
	field, value string
}

func (r *row) uniqueValues() []uniqueValue {
	var values []uniqueValue
	for _, c := range r.cells {
		if c.unique && c.raw != "null" {
			values = append(values, uniqueValue{r.table, c.name, r.table.canonical(c.name, c.raw)})
		}
	}
	return values
}

// owners maps each unique value to the id of the row that has it. An empty id marks a value that was given up.
type owners map[uniqueValue]string

// note moves a row from the values of its previous version to its new ones.
func (o owners) note(r *row) {
	if r.previous != nil {
		for _, value := range r.previous.uniqueValues() {
			o[value] = ""
		}
	}
	for _, value := range r.uniqueValues() {
		o[value] = r.id
	}
}

// checkUnique refuses a version that takes another row's unique value. staged is what the commit has changed so far.
func (op *operation) checkUnique(after *row, staged owners) *refusal {
	for _, value := range after.uniqueValues() {
		owner, ok := staged[value]
		if !ok {
			owner = op.table.owners[value]
		}
		switch {
		case owner == "" || owner == op.ID:
		case op.Action == actionCreate:
			return op.refuseExisting() // The adapter does not tell this from a taken id.
		default: // Guess: the code for an update is not published.
			return refuse(http.StatusConflict, "unique_violation", "Another row of %s has that %s.", op.Model, value.field)
		}
	}
	return nil
}

func (op *operation) refuseExisting() *refusal {
	return refuse(http.StatusConflict, "entity_already_exists", "Row %q of %s exists.", op.ID, op.Model)
}

// nextIdentity returns the next number that no row has had. As in Postgres, a create that fails uses one up.
func (t *table) nextIdentity() string {
	for {
		t.identity++
		if id := strconv.Itoa(t.identity); t.latest(id) == nil {
			return id
		}
	}
}
