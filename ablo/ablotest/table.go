package ablotest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

// table holds the rows of one model.
type table struct {
	identity int    // the latest id that an identity column gave out
	name     string // as replies spell it
	model    Model
	columns  map[string]*column // declared, or else every field written so far
	closed   bool               // the columns were declared
	visible  map[string]*row    // what reads see, with tombstones for the guards
	queued   map[string]*row    // newer versions that reads do not see yet
	indexes  map[string]*index  // of the visible rows, by field; built on first use
	changed  int64              // the position of the last change that reads see

	connected bool   // whether it lives in a customer's database
	inherited bool   // whether its model came from the parent branch
	owners    owners // of unique values, queued writes included
}

type index = btree.BTreeG[entry]

// entry is a row's place in an index. Guess: the id breaks ties.
type entry struct {
	key jsonvalue.Value
	row *row
}

func (e entry) less(other entry) bool {
	if order := e.key.Compare(other.key); order != 0 {
		return order < 0
	}
	return e.row.id < other.row.id
}

func (s *Server) addTable(m Model) *table {
	m.Typename = cmp.Or(m.Typename, m.Key)
	t := &table{
		name: m.Key, model: m, closed: len(m.Fields) > 0, columns: map[string]*column{},
		visible: map[string]*row{}, queued: map[string]*row{}, indexes: map[string]*index{},
		connected: s.connected, owners: owners{},
	}
	if s.config.typenameReplies {
		t.name = m.Typename
	}
	t.column("id")
	for field := range m.Fields {
		t.column(field)
	}
	s.tables[strings.ToLower(m.Key)] = t
	if alias := strings.ToLower(m.Typename); s.tables[alias] == nil { // another model's key wins
		s.tables[alias] = t
	}
	return t
}

// table finds a model, or refuses with code. Guess: every route ignores case.
func (s *Server) table(model, code string) (*table, *refusal) {
	if t, ok := s.tables[strings.ToLower(model)]; ok {
		return t, nil
	}
	if len(s.config.models) > 0 {
		return nil, invalid(code, "model", "The schema has no model %q.", model)
	}
	return s.addTable(Model{Key: model}), nil
}

func (t *table) column(name string) *column {
	if t.columns[name] == nil {
		t.columns[name] = &column{name: name, quoted: string(quote(name)), unique: t.model.Fields[name].Unique}
	}
	return t.columns[name]
}

func (t *table) allows(field string) bool { return !t.closed || t.columns[field] != nil }

// latest returns the newest version of a row: maybe queued, a tombstone or nil.
func (t *table) latest(id string) *row {
	if r, ok := t.queued[id]; ok {
		return r
	}
	return t.visible[id]
}

// patched returns a copy of cells with data written over it at a position.
func (t *table) patched(cells []cell, data fields, position int64) []cell {
	out := append(make([]cell, 0, max(len(cells), len(data))), cells...)
	for name, raw := range data {
		if name == "id" {
			continue
		}
		written := cell{t.column(name), string(raw), position}
		written.noteType(raw)
		if i, ok := findCell(cells, name); ok {
			out[i] = written
		} else {
			out = append(out, written)
		}
	}
	slices.SortFunc(out, func(a, b cell) int { return strings.Compare(a.name, b.name) })
	return out
}

// publish lets reads see a version.
func (t *table) publish(r *row) {
	old := t.visible[r.id]
	t.visible[r.id] = r
	t.changed = r.stamp
	if t.queued[r.id] == r {
		delete(t.queued, r.id)
	}
	for field, ordered := range t.indexes {
		if old.exists() {
			ordered.Delete(entry{old.value(field), old})
		}
		if r.exists() {
			ordered.ReplaceOrInsert(entry{r.value(field), r})
		}
	}
}

func (t *table) index(field string) *index {
	if t.indexes[field] == nil {
		t.indexes[field] = newIndex(t.visible, field)
	}
	return t.indexes[field]
}

func newIndex(rows map[string]*row, field string) *index {
	ordered := btree.NewG(32, entry.less)
	for _, r := range rows {
		if r.exists() {
			ordered.ReplaceOrInsert(entry{r.value(field), r})
		}
	}
	return ordered
}
