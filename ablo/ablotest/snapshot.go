package ablotest

import (
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"time"
)

// Table is the rows of one model as they were stored at one moment.
type Table struct {
	Model    string
	Len      int
	Position int64 // of the model's last change, or 0

	byID *index
}

// Tables returns every model at one moment, by name. It copies no rows, and
// queued and later writes do not show in it.
func (s *Server) Tables() []Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tablesNow(false)
}

func (s *Server) tablesNow(withQueued bool) []Table {
	s.log.publishDue()
	var tables []Table
	for name, t := range s.tables {
		if name == strings.ToLower(t.model.Key) {
			tables = append(tables, t.freeze(withQueued))
		}
	}
	slices.SortFunc(tables, func(a, b Table) int { return strings.Compare(a.Model, b.Model) })
	return tables
}

func (t *table) freeze(withQueued bool) Table {
	frozen := Table{Model: t.model.Key, Position: t.changed, byID: t.index("id").Clone()}
	if withQueued {
		for _, r := range t.queued {
			frozen.Position = max(frozen.Position, r.stamp)
			if place := (entry{r.value("id"), r}); r.exists() {
				frozen.byID.ReplaceOrInsert(place)
			} else {
				frozen.byID.Delete(place)
			}
		}
	}
	frozen.Len = frozen.byID.Len()
	return frozen
}

// From yields the id and JSON of each row in id order, starting at id. An empty id gives all.
func (t Table) From(id string) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		if t.byID == nil {
			return
		}
		t.byID.AscendGreaterOrEqual(placeBefore(id), func(e entry) bool {
			return yield(e.row.id, e.row.stored())
		})
	}
}

// Change is one entry of the log.
type Change struct {
	Position     int64
	At           time.Time // on the local clock
	Op           string    // as the log spells it
	Model, RowID string
	Participant  string // "<kind>:<id>"
}

// LastChanges returns up to n of the newest changes that reads see, oldest first.
// Unlike a client's read of the log, it meets no fault and is not a request.
func (s *Server) LastChanges(n int) []Change {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.publishDue()
	var changes []Change
	for _, c := range s.log.changes[max(0, s.log.shown-max(0, n)):s.log.shown] {
		changes = append(changes, Change{
			Position: c.row.stamp, At: c.made, Op: logNames[c.action].op,
			Model: c.table.model.Key, RowID: c.row.id, Participant: c.row.writer.String(),
		})
	}
	return changes
}
