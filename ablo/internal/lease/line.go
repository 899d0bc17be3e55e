package lease

import (
	"container/list"
	"context"
	"slices"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// line is the local queue in which the goroutines of one API key wait for a row. The server would grant the row to all
// callers of one participant at once.
type line struct {
	leases list.List // of *Lease
	// remote is how many stand before the first goroutine on the server, the holder included.
	remote int
	// watchers counts the goroutines that want to hear of each move.
	watchers int
	// overloaded is set once a goroutine has reached its deadline while in the line.
	overloaded bool
}

// join puts the lease at the back of its row's line, and returns how many are ahead of it, the holder included.
func (l *Lease) join(ctx context.Context) (ahead int) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.table.lines[l.row] == nil {
		l.table.lines[l.row] = new(line)
	}
	if !slices.Contains(l.table.models, l.row.Model) {
		l.table.models = append(l.table.models, l.row.Model)
	}
	l.line, l.first = l.table.lines[l.row], make(chan struct{})
	l.deadline = pipeline.PatienceOf(ctx)
	if l.request.OnPosition != nil {
		l.moved = make(chan int, 1)
		l.line.watchers++
	}
	ahead = l.line.remote + l.line.leases.Len()
	if ahead == 0 {
		close(l.first)
	}
	l.place = l.line.leases.PushBack(l)
	return ahead
}

// leave lets the next goroutine have its turn. It may be called again.
func (l *Lease) leave() {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.place == nil {
		return
	}
	wasFirst := l.line.leases.Front() == l.place
	l.line.leases.Remove(l.place)
	l.place = nil
	l.line.overloaded = l.line.overloaded || l.deadline.Spent()
	if l.moved != nil {
		l.line.watchers--
	}
	switch {
	case l.line.leases.Len() == 0:
		delete(l.table.lines, l.row)
	case wasFirst:
		l.line.remote = 0
		l.line.leases.MoveToFront(l.line.next())
		close(l.line.leases.Front().Value.(*Lease).first)
	}
	l.line.announce()
}

// next returns the waiter whose turn it is. An overloaded line skips waiters that have used half of their time, because
// otherwise every turn would go to one that is about to time out.
func (l *line) next() *list.Element {
	for place := l.leases.Front(); l.overloaded && place != nil; place = place.Next() {
		if !place.Value.(*Lease).deadline.HalfSpent() {
			return place
		}
	}
	return l.leases.Front()
}

// setRemote records how many stand before the lease on the server.
func (l *Lease) setRemote(ahead int) {
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.place != nil && l.line.remote != ahead {
		l.line.remote = ahead
		l.line.announce()
	}
}

// announce tells the watchers behind the first goroutine their positions.
func (l *line) announce() {
	if l.watchers == 0 || l.leases.Len() == 0 {
		return
	}
	position := l.remote
	for place := l.leases.Front().Next(); place != nil; place = place.Next() {
		if moved := place.Value.(*Lease).moved; moved != nil {
			select {
			case <-moved: // replace a position that nobody has read
			default:
			}
			moved <- position
		}
		position++
	}
}
