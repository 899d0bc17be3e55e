package lease

import (
	"context"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// Ablo lets a participant write through every claim that it holds, and one participant holds
// the claims of many unrelated jobs. So the client itself keeps those jobs off each other's rows.

// Write is a request that goes out as a participant that holds leases.
type Write struct {
	// Under are the leases that the write carries. An exclusive key's plain write has none.
	Under []*Lease
	Rows  []rowid.Row
	// Touches reports whether the write to Rows[i] may change one of the fields.
	Touches func(i int, fields []string) bool
}

// BeginWrite returns a [*Refusal] if another job holds or is acquiring one of the rows. Otherwise new claims on those rows
// wait until the caller calls end, saying whether the request may still reach the server.
func (h *Holder) BeginWrite(ctx context.Context, w Write) (end func(mayArrive bool), err error) {
	carried := make(map[rowid.Row]*Lease, len(w.Under))
	for _, l := range w.Under {
		carried[l.row] = l
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var rows []rowid.Row
	for i, row := range w.Rows {
		if carried[row] != nil {
			continue // the server checks the claim that the operation names
		}
		rows = append(rows, row)
		if h.lines[row] == nil {
			continue
		}
		first := h.lines[row].leases.Front().Value.(*Lease)
		if fields := first.request.Fields; !first.belongsTo(ctx, w.Under) && (len(fields) == 0 || w.Touches(i, fields)) {
			return nil, &Refusal{Code: "entity_claimed", Message: fmt.Sprintf(
				"%s %q is claimed by other work of this client: write through that claim, or under its context", first.request.Model, row.ID)}
		}
	}
	done := make(chan struct{})
	for _, row := range rows {
		h.writes[row] = append(h.writes[row], done)
	}
	return func(mayArrive bool) {
		if mayArrive && len(w.Under) > 0 && !w.Under[0].request.Exclusive {
			for _, row := range rows { // another participant will claim the row, so the server refuses the late write
				w.Under[0].participant.expectLate(row, lateRequestLife)
			}
		}
		h.endWrite(rows, done)
	}, nil
}

func (t *table) endWrite(rows []rowid.Row, done chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range rows {
		t.writes[row] = slices.DeleteFunc(t.writes[row], func(other chan struct{}) bool { return other == done })
		if len(t.writes[row]) == 0 {
			delete(t.writes, row)
		}
	}
	close(done)
}

// belongsTo reports whether l is of the job that writes under ctx and the given leases: the write
// is made under l's context, or l and one of the leases are of one group or taken one inside the other.
func (l *Lease) belongsTo(ctx context.Context, leases []*Lease) bool {
	return l.encloses(ctx) || slices.ContainsFunc(leases, func(own *Lease) bool {
		return l.encloses(own.ctx) || l.held && own.encloses(l.ctx)
	})
}

func (l *Lease) encloses(ctx context.Context) bool { return ctx.Value(leaseKey{l.table, l.row}) == l }

// awaitWrites lets the writes that are on their way to the row land before it is claimed.
func (w *waiter) awaitWrites(ctx context.Context) error {
	w.table.mu.Lock()
	writes := slices.Clone(w.table.writes[w.row])
	w.table.mu.Unlock()
	if len(writes) == 0 {
		return nil
	}
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	for _, done := range writes {
		select {
		case <-done:
		case <-ctx.Done():
			return w.stopped(ctx)
		}
	}
	return nil
}
