package mirror

import (
	"log/slog"
	"reflect"
	"time"
)

// show moves the rows, the indexes and the status to a draft's state in one step.
func (m *Mirror[T]) show(d *draft[T]) {
	m.writing.Lock()
	defer m.writing.Unlock()
	// The caller's code, in a log handler or an index's function, runs before readers are locked out.
	for id, row := range d.rows {
		if row.misfit != nil && m.misfits[id] == nil && !m.asOf.IsZero() {
			slog.Warn("mirror: a row does not fit its type, and is left out", "model", m.model.Name(), "row", id, "error", row.misfit)
		}
	}
	var indexUpdates []func()
	for _, index := range m.indexes {
		indexUpdates = append(indexUpdates, index.prepare(d.rows))
	}
	m.update(func() {
		for id, row := range d.rows {
			m.put(id, row)
		}
		for _, apply := range indexUpdates {
			apply()
		}
		m.asOf = d.asOf
		m.status = Status{Position: d.position, LastContact: time.Now()}
	})
}

// put shows a drafted row, and tells the readers. The caller holds the lock.
func (m *Mirror[T]) put(id string, row drafted[T]) {
	delete(m.misfits, id)
	if row.misfit != nil {
		m.misfits[id] = row.misfit
	}
	old, had := m.rows[id]
	if row.present {
		m.rows[id] = row.stored
	} else {
		delete(m.rows, id)
	}
	var change Change[T]
	switch {
	case len(m.readers) == 0:
		return
	case had && !row.present:
		change = Change[T]{Kind: Removed, Row: old.row(id), Before: new(old.data), Misfit: row.misfit}
	case !had && row.present:
		change = Change[T]{Kind: Added, Row: row.row(id)}
	case had && !reflect.DeepEqual(old.data, row.data):
		change = Change[T]{Kind: Updated, Row: row.row(id), Before: new(old.data)}
	default:
		return
	}
	for b := range m.readers {
		b.add(change)
	}
}
