package bulk

import (
	"time"

	"github.com/surewrite/surewrite/ablo/internal/write"
)

const (
	bulkInFlight = 4
	// Add waits while the writer holds this much that Ablo has not yet taken.
	bulkHeldOperations = 2 * bulkInFlight * write.MaxOperations
	bulkHeldBytes      = 2 * bulkInFlight * packedBytes
	// bulkLinger is how long a batch that is not full waits for company while another is on its way or unconfirmed.
	bulkLinger = 100 * time.Millisecond
	// operationFraming is about what an operation takes beside its names and values.
	operationFraming = 200
)

// queue keeps a line for each row id, and lets one batch at a time hold that id.
// Lines go by id alone, since a receipt's missingIds names no model.
type queue struct {
	// lines has an entry, perhaps empty, for each id that waits or is in a batch.
	lines map[string][]*Pending
	// ready lists the ids that wait and are in no batch, oldest first.
	ready []string
	held  packing
}

// batch is what one goroutine delivers: a commit, unless that is refused.
type batch struct {
	ops    []*Pending
	ids    []string
	packed packing
}

func (q *queue) full() bool {
	return q.held.operations >= bulkHeldOperations || q.held.bytes >= bulkHeldBytes
}

func (q *queue) push(p *Pending) {
	id := p.op.Wire.ID
	line, known := q.lines[id]
	if !known {
		q.ready = append(q.ready, id)
	}
	q.lines[id] = append(line, p)
	q.held.add(sizeOf(p.op))
}

// take packs the next batch. It has one operation for each row, since Ablo keeps only a row's last update in a commit.
func (q *queue) take() (b batch) {
	for len(q.ready) > 0 {
		id := q.ready[0]
		line := q.lines[id]
		if !b.packed.fits(sizeOf(line[0].op)) {
			break
		}
		b.packed.add(sizeOf(line[0].op))
		b.ops, b.ids = append(b.ops, line[0]), append(b.ids, id)
		line[0] = nil
		q.lines[id], q.ready = line[1:], q.ready[1:]
	}
	return b
}

// release lets the operations behind a batch go, and reports whether there were any.
func (q *queue) release(b batch) (heldUp bool) {
	q.held.operations -= b.packed.operations
	q.held.bytes -= b.packed.bytes
	for _, id := range b.ids {
		if len(q.lines[id]) == 0 {
			delete(q.lines, id)
		} else {
			q.ready, heldUp = append(q.ready, id), true
		}
	}
	return heldUp
}

func sizeOf(op write.Op) int {
	size := operationFraming + len(op.Wire.Model) + len(op.Wire.ID)
	if op.Wire.ReadAt != nil {
		size *= 2 // its premise
	}
	return size + len(op.Wire.Data) + len(op.Wire.Where)
}

// dispatch starts the batches that are due, or with hurry all that can go. The caller holds mu.
func (w *Writer) dispatch(hurry bool) {
	for len(w.queue.ready) > 0 && w.inFlight < bulkInFlight && w.unconfirmed.bytes < maxUnconfirmedBytes {
		idle := w.inFlight == 0 && w.unconfirmed.bytes == 0
		due := hurry || w.closed || idle || len(w.queue.ready) >= write.MaxOperations || w.queue.full()
		if !due {
			if w.linger == nil {
				w.linger = time.AfterFunc(bulkLinger, w.endLinger)
			}
			return
		}
		w.stopLinger()
		batch := w.queue.take()
		w.inFlight++
		w.senders.Go(func() { w.run(batch) })
	}
}

func (w *Writer) stopLinger() {
	if w.linger != nil {
		w.linger.Stop()
		w.linger = nil
	}
}

func (w *Writer) endLinger() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopLinger()
	w.dispatch(true)
}

func (w *Writer) run(batch batch) {
	w.deliver(w.ctx, commit{client: w.client, senders: &w.senders, ops: batch.ops})
	w.mu.Lock()
	defer w.mu.Unlock()
	heldUp := w.queue.release(batch)
	w.inFlight--
	w.dispatch(heldUp && w.inFlight == 0)
	w.changed.Broadcast()
}
