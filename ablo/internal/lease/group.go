package lease

import (
	"cmp"
	"context"
	"sync"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/relay"
)

// Group is leases on rows of one model that are kept or lost together. It is
// the context of the work under them.
type Group struct {
	context.Context
	end     context.CancelCauseFunc
	holder  *Holder
	rows    []rowid.Row // that are yet to be acquired
	first   *Lease
	leases  map[leaseKey]*Lease
	release func() error
}

// Group prepares to hold the rows with these ids as one participant. Acquire them in this order.
func (h *Holder) Group(ctx context.Context, model string, ids []string) *Group {
	rows := make([]rowid.Row, len(ids))
	for i, id := range ids {
		rows[i] = rowid.Of(model, id)
	}
	g := &Group{holder: h, rows: rows, leases: map[leaseKey]*Lease{}}
	g.Context, g.end = context.WithCancelCause(ctx)
	g.release = sync.OnceValue(g.releaseOnce)
	return g
}

// Acquire adds a row. Call it for each row in turn, before the group is shared.
func (g *Group) Acquire(request Request) (*Lease, error) {
	request.group = g
	l, err := g.holder.Acquire(g, request)
	if err == nil {
		l.table.mu.Lock() // another job's write may be reading the group
		defer l.table.mu.Unlock()
		g.leases[leaseKey{l.table, l.row}], g.first, g.rows = l, cmp.Or(g.first, l), g.rows[1:]
	}
	return l, err
}

// Value lets a claim under the group's context see that it would wait for the group, and which participant holds that.
func (g *Group) Value(key any) any {
	if row, ok := key.(leaseKey); ok && g.leases[row] != nil {
		return g.leases[row]
	}
	if key == (participantKey{g.holder}) && g.first != nil {
		return g.first.participant
	}
	if key == (enclosingKey{}) && g.first != nil {
		return g.first
	}
	return g.Context.Value(key)
}

// Release releases every lease, and returns the first failure. A second call returns the same.
func (g *Group) Release() error { return g.release() }

func (g *Group) releaseOnce() error {
	// The leases are marked first, so that they are not taken for orphans when the context ends.
	for _, l := range g.leases {
		l.markReleasing()
	}
	g.end(nil)
	var releases relay.Group
	releases.SetLimit(maxParallelRequests)
	for _, l := range g.leases {
		releases.Go(l.Release)
	}
	return releases.Wait()
}
