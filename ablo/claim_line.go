package ablo

import (
	"container/list"
	"strings"
	"sync"
)

// rowKey names a row. Ablo ignores the case of a model's name.
type rowKey struct{ model, id string }

func keyOf(model, id string) rowKey { return rowKey{strings.ToLower(model), id} }

// lines makes the goroutines of one participant take turns on a row, which the
// server would grant to all of them at once. Only the front talks to the server.
type lines struct {
	mu    sync.Mutex
	byRow map[rowKey]*line
}

type line struct {
	turns list.List // of *turn
	// remote is how many stand before the front on the server, holder included.
	remote int
	// watchers counts the turns that are told of each move.
	watchers int
}

// turn is one goroutine's place in a line.
type turn struct {
	lines   *lines
	row     rowKey
	line    *line
	element *list.Element // nil once it has left
	front   chan struct{} // closed on reaching the front
	moved   chan int      // the latest position, if it is watched
}

// join returns a place at the back, and how many are ahead of it, holder included.
func (ls *lines) join(row rowKey, watched bool) (t *turn, ahead int) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byRow[row]
	if l == nil {
		if l = new(line); ls.byRow == nil {
			ls.byRow = map[rowKey]*line{}
		}
		ls.byRow[row] = l
	}
	t = &turn{lines: ls, row: row, line: l, front: make(chan struct{})}
	if watched {
		t.moved = make(chan int, 1)
		l.watchers++
	}
	if ahead = l.remote + l.turns.Len(); ahead == 0 {
		close(t.front)
	}
	t.element = l.turns.PushBack(t)
	return t, ahead
}

// has reports whether a goroutine holds or awaits the row.
func (ls *lines) has(row rowKey) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byRow[row] != nil
}

// leave gives up the place. It may be called again.
func (t *turn) leave() {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	if t.element == nil {
		return
	}
	l := t.line
	wasFront := l.turns.Front() == t.element
	l.turns.Remove(t.element)
	if t.element = nil; t.moved != nil {
		l.watchers--
	}
	switch {
	case l.turns.Len() == 0:
		delete(t.lines.byRow, t.row)
	case wasFront:
		l.remote = 0
		close(l.turns.Front().Value.(*turn).front)
	}
	l.announce()
}

// setRemote records how many stand before the front on the server.
func (t *turn) setRemote(ahead int) {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	if t.element != nil && t.line.remote != ahead {
		t.line.remote = ahead
		t.line.announce()
	}
}

// behind counts the goroutines that wait behind the front.
func (t *turn) behind() int {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	if t.element == nil {
		return 0
	}
	return t.line.turns.Len() - 1
}

func (l *line) announce() {
	if l.watchers == 0 || l.turns.Len() == 0 {
		return
	}
	position := l.remote
	for e := l.turns.Front().Next(); e != nil; e, position = e.Next(), position+1 {
		if moved := e.Value.(*turn).moved; moved != nil {
			select {
			case <-moved: // replace a position that nobody has read
			default:
			}
			moved <- position
		}
	}
}
