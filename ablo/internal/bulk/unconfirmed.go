package bulk

import (
	"context"
	"sync"

	"github.com/surewrite/surewrite/ablo/api"
)

// maxUnconfirmedBytes bounds the queued commits that a writer or an import keeps while it waits for their confirmations.
const maxUnconfirmedBytes = 32 << 20

// runUntilReleased runs work on a goroutine of group. It returns true as soon as
// work calls release, and false if work ends without having done so.
func runUntilReleased(group *sync.WaitGroup, work func(release func())) bool {
	released := make(chan bool, 2)
	group.Go(func() {
		work(sync.OnceFunc(func() { released <- true }))
		released <- false
	})
	return <-released
}

// unconfirmed is the commits of a writer that the database has taken, and that reads do not show yet.
type unconfirmed struct {
	bytes int
	// latest has, for each row id, a channel that is closed when the wait for the row's latest commit ends.
	latest map[string]chan struct{}
}

// noteUnconfirmed counts a queued commit until the function that it returns is called.
func (w *Writer) noteUnconfirmed(ops []*Pending) (end func()) {
	bytes, ended := 0, make(chan struct{})
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range ops {
		bytes += sizeOf(p.op)
		w.unconfirmed.latest[p.result.RowID] = ended
	}
	w.unconfirmed.bytes += bytes
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(ended)
		for _, p := range ops {
			if w.unconfirmed.latest[p.result.RowID] == ended {
				delete(w.unconfirmed.latest, p.result.RowID)
			}
		}
		w.unconfirmed.bytes -= bytes
		w.dispatch(false)
		w.changed.Broadcast()
	}
}

// awaitGuardedRows waits for the writer's queued commits on the rows that ops guard, as every create does.
// Ablo checks a guard against its log, and does not promise that the check sees a write that is still queued.
func (w *Writer) awaitGuardedRows(ctx context.Context, ops []*Pending) {
	var waits []chan struct{}
	w.mu.Lock()
	for _, p := range ops {
		guarded := p.op.Wire.ReadAt != nil || p.op.Wire.Action == api.CommitActionCreate
		if ended := w.unconfirmed.latest[p.result.RowID]; guarded && ended != nil {
			waits = append(waits, ended)
		}
	}
	w.mu.Unlock()
	for _, ended := range waits {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}
