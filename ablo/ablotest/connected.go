package ablotest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// WithConnectedDatabase plays production, where Ablo writes to your own Postgres.
// The default is Ablo's test storage, which is more forgiving.
//
//   - A write answers "queued" for a seeded time between half of lag and one and a half
//     times lag, and never overtakes an earlier write. Until then reads show the old row,
//     while guards see the new one. With a lag of 0, writes are confirmed at once.
//   - An update, archive or delete of a missing row fails its whole commit.
//   - A null in a write's condition matches nothing.
//   - A secret key sees and writes no row of a model with a [Subject].
//   - An archive is logged as an update.
//   - Text and counter edits are refused, and so is a date in the year 0.
//   - Replies hold every column, including organizationId, createdAt and createdBy. They spell
//     a "number" field as text, and cut a "date" field to milliseconds. [Server.Row] shows what is stored.
//   - Idempotency keys and commit records are kept for good, as with [WithPermanentKeys].
//
// It applies to the root branch, where it takes the place of [WithConfirmationLag].
func WithConnectedDatabase(lag time.Duration) Option {
	return func(c *config) { c.connected, c.databaseLag, c.chosenLag = true, max(0, lag), nil }
}

// WithDatabaseLag is [WithConnectedDatabase] with a lag of your choosing, which may be steady, drift or jump.
// The server calls lag under its lock for each write, which stays queued for that long or until all earlier ones are confirmed.
func WithDatabaseLag(lag func() time.Duration) Option {
	return func(c *config) { c.connected, c.chosenLag = true, lag }
}

// nextLag returns how long a commit made now stays queued.
func (s *Server) nextLag(now time.Time) time.Duration {
	if !s.connected {
		return s.config.lag
	}
	share := 0.5 + rand.New(s.random).Float64() //nolint:gosec // The lag must follow from the seed.
	lag := time.Duration(share * float64(s.config.databaseLag))
	if s.config.chosenLag != nil {
		lag = max(0, s.config.chosenLag())
		s.longestChosenLag = max(s.longestChosenLag, lag)
	}
	if queued := s.log.changes[s.log.shown:]; len(queued) > 0 {
		return max(lag, queued[len(queued)-1].at.Sub(now))
	}
	return lag
}

// longestLag bounds how long any commit stays queued.
func (s *Server) longestLag() time.Duration {
	return max(s.config.lag, 2*s.config.databaseLag, s.longestChosenLag)
}

func (s *Server) keepsKeysForGood() bool { return s.connected || s.config.permanentKeys }

// logged returns the action that the log shows. Replication knows only inserts, updates and deletes.
func (op *operation) logged() action {
	if op.table.connected && op.archives() {
		return actionUpdate
	}
	return op.Action
}

func (op *operation) archives() bool {
	return op.Action == actionArchive || op.Action == actionUnarchive
}

// refuseMissing is the database adapter's answer to a write that matches no row.
func (op *operation) refuseMissing() *refusal {
	code := "mutate_update_entity_not_found"
	if op.Action == actionDelete {
		code = "entity_not_found"
	}
	return refuse(http.StatusNotFound, code, "No row matches %s/%s.", op.Model, op.ID)
}

// Guess: the code is not published.
func refuseEdits(field string) *refusal {
	return invalid("commit_operation_unsupported", field, "A connected database takes no text or counter edits.")
}

// fitToDatabase refuses what a connected database cannot do, and reads numbers sent as text, as Postgres does.
// Guess: the codes are not published.
func (op *operation) fitToDatabase() *refusal {
	t := op.table
	switch {
	case !t.connected:
		return nil
	case op.edit != nil:
		return refuseEdits(op.editedField)
	case op.archives() && !t.allows("archivedAt"):
		return invalid("invalid_input", "archivedAt", "Model %q has no column for archivedAt.", op.Model)
	}
	for _, values := range []fields{op.Data, op.Where} {
		for name, raw := range values {
			if at, ok := t.model.Fields[name].instant(string(raw)); ok && at.Year() < 1 {
				return invalid("invalid_input", name, "Field %q of %s is out of range: there is no year 0.", name, t.name)
			}
		}
		t.unquoteNumbers(values)
	}
	return nil
}

// unquoteNumbers turns text such as "19.99" in a number field into the number.
func (t *table) unquoteNumbers(values fields) {
	for name, raw := range values {
		var number json.Number
		if t.model.Fields[name].declaredType() == "number" && raw[0] == '"' && json.Unmarshal(raw, &number) == nil {
			values[name] = json.RawMessage(number)
		}
	}
}

// undoReturnedForm makes a row that was read from a connected database fit its model again.
func (t *table) undoReturnedForm(data fields) {
	for name := range undeclaredColumns(time.Time{}) {
		if !t.allows(name) {
			delete(data, name)
		}
	}
	t.unquoteNumbers(data)
}

// undeclaredColumns are those that every table has, whatever its model says. A nil value is null.
func undeclaredColumns(createdAt time.Time) fields {
	return fields{"organizationId": quote(organizationID), "createdAt": quote(isoTime(createdAt)), "createdBy": nil}
}

// instant reads the value of a date field to the microsecond, as Postgres does.
func (f Field) instant(raw string) (time.Time, bool) {
	if f.Type != "date" {
		return time.Time{}, false
	}
	at, ok := parseDate(jsonvalue.Parse(raw).Text)
	return at.Round(time.Microsecond), ok
}

// returned spells a stored value as the database's driver returns it.
func (f Field) returned(raw string) string {
	if at, ok := f.instant(raw); ok {
		if at.UTC().Year() > 9999 {
			return fmt.Sprintf(`"+0%s"`, isoTime(at)) // JavaScript gives such a year a sign and six digits.
		}
		return `"` + isoTime(at) + `"`
	}
	if f.declaredType() == "number" && jsonvalue.Parse(raw).Kind == jsonvalue.Number {
		return `"` + raw + `"`
	}
	return raw
}

// returnedColumns is a row as a connected database returns it: with every column of its table, declared or not.
func (r *row) returnedColumns() fields {
	columns := undeclaredColumns(r.createdAt)
	for name := range r.table.model.Fields {
		columns[name] = nil
	}
	for _, c := range r.cells {
		columns[c.name] = json.RawMessage(r.table.model.Fields[c.name].returned(c.raw))
	}
	columns["id"] = quote(r.id)
	return columns
}
