package page

import (
	"iter"
	"sort"
	"strings"
	"sync"

	"github.com/google/btree"

	"github.com/surewrite/surewrite/internal/peek"
)

// searchesKept is enough for the tabs that one developer has open.
const searchesKept = 16

// searches remembers what recent searches found. Only a new search reads the
// whole table; a refresh reads the changes that were made since the last one.
type searches struct {
	mu     sync.Mutex
	recent map[searchKey]*search
}

type searchKey struct{ branch, model, text string }

type search struct {
	found   *btree.BTreeG[hit]
	logRead int // how many of the log's changes found reflects
}

type hit struct {
	id  string
	row peek.Row
}

// find returns the rows that have text in their id or in a value, in any case.
func (s *searches) find(branch string, table peek.Table, log peek.Log, text string) peek.Rows {
	text = strings.ToLower(strings.TrimSpace(text))
	key := searchKey{branch, table.Model, text}
	visible := sort.Search(log.Len(), func(i int) bool { return log.At(i).Queued })

	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.recent[key]
	if known == nil {
		known = &search{found: btree.NewG(32, func(a, b hit) bool { return a.id < b.id }), logRead: visible}
		for row := range table.From("") {
			known.judge(row, text)
		}
		if s.recent == nil || len(s.recent) == searchesKept {
			s.recent = map[searchKey]*search{}
		}
		s.recent[key] = known
	}
	for ; known.logRead < visible; known.logRead++ {
		if change := log.At(known.logRead); change.Model == table.Model {
			known.judge(change.Row, text)
		}
	}
	return hits{known.found.Clone()}
}

func (s *search) judge(row peek.Row, text string) {
	if !row.Deleted() && mentions(row, text) {
		s.found.ReplaceOrInsert(hit{row.ID(), row})
	} else {
		s.found.Delete(hit{id: row.ID()})
	}
}

func mentions(row peek.Row, text string) bool {
	has := func(whole string) bool { return strings.Contains(strings.ToLower(whole), text) }
	if has(row.ID()) {
		return true
	}
	// The id may have been copied from a list, which shortens it.
	if strings.Contains(text, "…") && has(brief(row.ID())) {
		return true
	}
	for _, raw := range row.Fields() {
		v := plainValue(raw)
		if has(v.Text) {
			return true
		}
		// A text inside an object or array is shown with escapes, but was written without them.
		if !v.IsText && strings.Contains(raw, `\`) && has(jsonText.ReplaceAllStringFunc(raw, unquote)) {
			return true
		}
	}
	return false
}

// hits is what a search had found at one moment.
type hits struct{ *btree.BTreeG[hit] }

func (h hits) From(id string) iter.Seq[peek.Row] {
	return func(yield func(peek.Row) bool) {
		h.AscendGreaterOrEqual(hit{id: id}, func(found hit) bool { return yield(found.row) })
	}
}

func (h hits) Before(id string) iter.Seq[peek.Row] {
	return func(yield func(peek.Row) bool) {
		visit := func(found hit) bool { return found.id == id || yield(found.row) }
		if id == "" {
			h.Descend(visit)
		} else {
			h.DescendLessOrEqual(hit{id: id}, visit)
		}
	}
}
