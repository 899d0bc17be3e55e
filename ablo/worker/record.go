package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// maxErrorBytes keeps a stack trace or a quoted reply from swelling the row.
const maxErrorBytes = 2000

// never is when a row that was given up is due.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// record is what a row, or an update of one, says about its tries and its place in the order.
type record struct {
	attempts   int
	notBefore  time.Time
	failure    error // only written
	values     values
	rank       json.RawMessage // the value of the query's OrderBy
	unreadable *ablo.RowError  // without the row's id
}

func (p *pool) readRecord(data json.RawMessage) (r record) {
	names := p.config.Fields
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(data, &fields) // data that is no object has no record
	r.rank, r.values = fields[p.config.Query.OrderBy], p.valuesOf(fields)
	if value, ok := fields[names.NextTry]; ok {
		read, err := p.readColumn(names.NextTry, "at", value)
		r.notBefore, r.unreadable = read.At, err
	}
	if value, ok := fields[names.Attempts]; ok {
		read, err := p.readColumn(names.Attempts, "count", value)
		r.attempts, r.unreadable = read.Count, cmp.Or(err, r.unreadable)
	}
	if r.attempts > p.config.MaxAttempts {
		r.notBefore = never
	}
	return r
}

// lastError returns the error that a claimed row keeps, or "".
func (p *pool) lastError(row json.RawMessage) string {
	var fields ablo.Fields
	_ = json.Unmarshal(row, &fields) // the claim has read it as an object
	text, _ := fields[p.config.Fields.LastError].(string)
	return text
}

// columns lets the client read a date or a count, since it knows the forms that Ablo's databases write.
type columns struct {
	At    time.Time `json:"at"`
	Count int       `json:"count"`
}

// readColumn reads the value of a row's field into the member of columns that has the given JSON name.
func (p *pool) readColumn(field, member string, value json.RawMessage) (columns, *ablo.RowError) {
	row := fmt.Appendf(nil, `{%q:%s}`, member, value)
	event, _, err := p.columns.Event(context.Background(), ablo.Change{Op: ablo.ChangeCreate, Model: p.columns.Name(), Data: row})
	if misfit, ok := errors.AsType[*ablo.RowError](err); ok {
		err = misfit.Err
	}
	if err != nil {
		return columns{}, &ablo.RowError{Model: p.rows.Name(), Field: field, Err: err}
	}
	return *event.After, nil
}

// recordPatch returns the update that gives a row its record. A finished row loses its last error too.
func (p *pool) recordPatch(row json.RawMessage, r record, finished bool) ablo.Fields {
	names, patch := p.config.Fields, ablo.Fields{}
	if row == nil || names == (Fields{}) {
		return nil
	}
	var stored ablo.Fields
	_ = json.Unmarshal(row, &stored) // the claim has read it as an object
	if was := p.readRecord(row); was.unreadable == nil && stored[names.Attempts] != nil {
		stored[names.Attempts] = float64(was.attempts) // a database may give it as text
	}
	set := func(name string, value any) {
		if name != "" && stored[name] != value {
			patch[name] = value
		}
	}
	set(names.Attempts, float64(r.attempts))
	if r.notBefore.IsZero() {
		set(names.NextTry, nil)
	} else {
		set(names.NextTry, r.notBefore.UTC())
	}
	if r.failure != nil {
		text := r.failure.Error()
		set(names.LastError, strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxErrorBytes)], "\x00", ""), "\uFFFD"))
	} else if finished && stored[names.LastError] != nil {
		set(names.LastError, "")
	}
	return patch
}
