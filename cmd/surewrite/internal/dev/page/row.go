package page

import (
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/surewrite/surewrite/internal/peek"
)

const versionsShown = 20

// rowPage is one row, whole, with its changes, claims and requests.
type rowPage struct {
	frame
	Name     peek.RowName
	Latest   *peek.Change // nil if the row never existed
	Readable peek.Row     // the version that reads see, or nil
	Fields   []field      // of a deleted row, those that it last had
	Versions []version
	Newest   string // links to other pages of Versions
	Older    string
	Claims   claimsSection
	Requests requestsSection
}

type version struct {
	peek.Change
	Edits []edit
}

// edit is what one change did to one field.
type edit struct {
	Name          string
	Before, After value
}

func (s *server) serveRow(w http.ResponseWriter, f frame) {
	data := f.Branch.Data
	p := rowPage{frame: f, Name: peek.RowName{Model: data.Model(f.Get("model")), ID: f.Get("id")}}
	if latest := data.Latest(p.Name.Model, p.Name.ID); latest != nil {
		_, log := data.Snapshot() // taken second, so that it has the latest version
		p.Latest = new(changeOf(log, latest))
		p.Readable = readable(log, latest)
		p.Fields = wholeFields(latest)
		p.fillVersions(log, latest)
	}
	p.Claims = claimsOf(f, slices.DeleteFunc(data.Claims(), func(c peek.Claim) bool { return c.Row != p.Name }))
	p.Requests = s.requestsOf(f, func(e entry) bool {
		return e.Branch == f.Branch.ID && slices.ContainsFunc(e.Rows, func(row peek.RowName) bool {
			return row.ID == p.Name.ID && data.Model(row.Model) == p.Name.Model
		})
	})
	s.render(w, "row.html", p)
}

func changeOf(log peek.Log, row peek.Row) peek.Change {
	return log.At(log.CountUntil(row.Position()) - 1)
}

// readable goes back from a version to the one that reads see. It gives nil if they find no row.
func readable(log peek.Log, row peek.Row) peek.Row {
	for row != nil && changeOf(log, row).Queued {
		row = row.Previous()
	}
	if row == nil || row.Deleted() {
		return nil
	}
	return row
}

func wholeFields(row peek.Row) []field {
	for row.Deleted() && row.Previous() != nil {
		row = row.Previous()
	}
	var fields []field
	for name, raw := range row.Fields() {
		fields = append(fields, field{name, wholeValue(raw)})
	}
	return fields
}

// fillVersions lists the row's changes backwards, from the position in the address or else from the latest.
func (p *rowPage) fillVersions(log peek.Log, row peek.Row) {
	until, _ := strconv.ParseInt(p.Get("until"), 10, 64)
	if n := log.CountUntil(until); n > 0 {
		if start := log.At(n - 1); start.Model == p.Name.Model && start.Row.ID() == p.Name.ID {
			row, p.Newest = start.Row, p.With("changes", "until", "")
		}
	}
	for ; row != nil && len(p.Versions) < versionsShown; row = row.Previous() {
		p.Versions = append(p.Versions, version{changeOf(log, row), editsOf(row)})
	}
	if row != nil {
		p.Older = p.With("changes", "until", strconv.FormatInt(row.Position(), 10))
	}
}

func editsOf(row peek.Row) []edit {
	var edits []edit
	for name, raw := range changedFields(row) {
		edits = append(edits, edit{name, wholeValue(raw.before), wholeValue(raw.after)})
	}
	return edits
}

// rawEdit is a field's JSON on both sides of a change. It is empty where the row lacked the field.
type rawEdit struct{ before, after string }

// changedFields yields the fields in which a version differs from the one before it, by name.
func changedFields(row peek.Row) iter.Seq2[string, rawEdit] {
	return func(yield func(string, rawEdit) bool) {
		var before map[string]string
		if previous := row.Previous(); previous != nil {
			before = maps.Collect(previous.Fields())
		}
		for name, after := range row.Fields() {
			if before[name] != after && !yield(name, rawEdit{before[name], after}) {
				return
			}
		}
	}
}
