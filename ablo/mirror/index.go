package mirror

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

// Index finds a mirror's rows by keys of your choosing. It changes in the same
// step as the mirror, costs no request, and is safe for concurrent use.
type Index[T any, K comparable] struct {
	mirror *Mirror[T]
	keysOf func(row T) []K

	// The mirror's lock guards these.
	ids      map[K]map[string]bool
	keys     map[string][]K   // what each row was filed under, by id
	failures map[string]error // by id
}

// anyIndex is an [Index] with any type of key.
type anyIndex[T any] interface {
	// prepare works out the keys of changed rows. The function that it returns files them, and needs the mirror's lock.
	prepare(rows map[string]drafted[T]) (apply func())
	failed() map[string]error
}

// NewIndex files every row of m, present and future, under the keys that keysOf
// returns for it: none, one or several. The index lasts as long as the mirror.
//
// The mirror waits for keysOf, so it should be quick and depend on the row alone.
// If it panics, the row is left out of this index and reported in [Status.Misfits].
func NewIndex[T any, K comparable](m *Mirror[T], keysOf func(row T) []K) *Index[T, K] {
	index := &Index[T, K]{
		mirror: m, keysOf: keysOf,
		ids: map[K]map[string]bool{}, keys: map[string][]K{}, failures: map[string]error{},
	}
	m.writing.Lock()
	defer m.writing.Unlock()
	for id, row := range m.rows {
		index.file(index.entryOf(id, row))
	}
	m.update(func() { m.indexes = append(m.indexes, index) })
	return index
}

// Get returns the rows that have a key, in order of id.
func (x *Index[T, K]) Get(key K) []ablo.Row[T] {
	rows := x.shared(key)
	for i, row := range rows {
		rows[i] = x.mirror.detach(row)
	}
	slices.SortFunc(rows, func(a, b ablo.Row[T]) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}

// shared returns the rows that have a key. They still share memory with the mirror's own.
func (x *Index[T, K]) shared(key K) []ablo.Row[T] {
	x.mirror.mu.RLock()
	defer x.mirror.mu.RUnlock()
	rows := make([]ablo.Row[T], 0, len(x.ids[key]))
	for id := range x.ids[key] {
		rows = append(rows, x.mirror.rows[id].row(id))
	}
	return rows
}

// Counts returns each key that some row has, with the number of such rows.
func (x *Index[T, K]) Counts() map[K]int {
	x.mirror.mu.RLock()
	defer x.mirror.mu.RUnlock()
	counts := make(map[K]int, len(x.ids))
	for key, ids := range x.ids {
		counts[key] = len(ids)
	}
	return counts
}

// indexEntry is the keys of one row, or why it has none.
type indexEntry[K comparable] struct {
	id      string
	keys    []K
	failure error
}

func (x *Index[T, K]) entryOf(id string, row stored[T]) (entry indexEntry[K]) {
	defer func() {
		if value := recover(); value != nil {
			model := x.mirror.model.Name()
			entry = indexEntry[K]{id: id, failure: &ablo.RowError{Model: model, ID: id, Err: fmt.Errorf("an index's function panicked: %v", value)}}
			if x.failures[id] == nil {
				slog.Warn("mirror: a row is left out of an index", "model", model, "row", id, "error", entry.failure)
			}
		}
	}()
	distinct := map[K]bool{}
	for _, key := range x.keysOf(x.mirror.detach(row.row(id)).Data) {
		distinct[key] = true
		if !distinct[key] {
			panic("a key is NaN, which no look-up can find")
		}
	}
	return indexEntry[K]{id: id, keys: slices.Collect(maps.Keys(distinct))}
}

func (x *Index[T, K]) prepare(rows map[string]drafted[T]) (apply func()) {
	entries := make([]indexEntry[K], 0, len(rows))
	for id, row := range rows {
		entry := indexEntry[K]{id: id}
		if row.present {
			entry = x.entryOf(id, row.stored)
		}
		entries = append(entries, entry)
	}
	return func() {
		for _, entry := range entries {
			x.unfile(entry.id)
			x.file(entry)
		}
	}
}

func (x *Index[T, K]) file(entry indexEntry[K]) {
	if entry.failure != nil {
		x.failures[entry.id] = entry.failure
	}
	if len(entry.keys) > 0 {
		x.keys[entry.id] = entry.keys
	}
	for _, key := range entry.keys {
		if x.ids[key] == nil {
			x.ids[key] = map[string]bool{}
		}
		x.ids[key][entry.id] = true
	}
}

func (x *Index[T, K]) unfile(id string) {
	for _, key := range x.keys[id] {
		delete(x.ids[key], id)
		if len(x.ids[key]) == 0 {
			delete(x.ids, key)
		}
	}
	delete(x.keys, id)
	delete(x.failures, id)
}

func (x *Index[T, K]) failed() map[string]error { return x.failures }
