package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// ErrRowInDoubt means that a [BulkWriter] did not send an operation, because an
// earlier one on its row has an unknown outcome and might land after it.
var ErrRowInDoubt = pipeline.NewSentinel("an earlier operation on the row has an unknown outcome")

// BulkWriter packs independent operations into commits. Each has its own
// outcome, and those on one row are applied in the order added. Its methods may
// be called from any goroutine.
type BulkWriter struct {
	client *Client
	ctx    context.Context //nolint:containedctx // the writer lives as long as it does
	// idSpace makes the ids that this writer derives its own.
	idSpace string
	// settling is held by the one Settle that runs.
	settling chan struct{}
	senders  sync.WaitGroup

	// mu guards what follows, and the outcome of every Pending.
	mu sync.Mutex
	// changed is signalled when a batch ends.
	changed  sync.Cond
	queue    bulkQueue
	inFlight int
	linger   *time.Timer
	closed   bool

	progress   BulkProgress
	doubts     []*bulkCommit // oldest first
	doubtByRow map[rowid.Row]*bulkCommit
	refused    error // of the first operation that was not applied
	unraised   error // a panic that no caller has met
}

// BulkProgress counts the operations of a [BulkWriter]. Those that were added
// and are in none of the other counts are still on their way.
type BulkProgress struct{ Added, Applied, NotApplied, Unknown int }

func (p BulkProgress) unfinished() int { return p.Added - p.Applied - p.NotApplied - p.Unknown }

// Pending is an operation that was added to a [BulkWriter].
type Pending struct {
	writer *BulkWriter
	done   chan struct{}
	op     Op // dropped once the outcome is known

	result OpResult
	err    error
	doubt  *bulkCommit // set while the outcome is unknown
}

// BulkWriter returns a writer for any number of independent operations. Call
// [BulkWriter.Close] when all are added. Once ctx ends, operations that were
// not sent are not applied, and those on their way have an unknown outcome.
func (c *Client) BulkWriter(ctx context.Context) *BulkWriter {
	w := &BulkWriter{
		client: c, ctx: ctx, idSpace: pipeline.NewKey(), settling: make(chan struct{}, 1),
		queue: bulkQueue{lines: map[string][]*Pending{}}, doubtByRow: map[rowid.Row]*bulkCommit{},
	}
	w.changed.L = &w.mu
	return w
}

// Add hands over an operation, and waits only while the writer is full. A create
// without an id gets one here, which it keeps however often it is sent.
// After [BulkWriter.Close] the operation is refused with [ErrInvalid].
func (w *BulkWriter) Add(op Op) *Pending {
	p := &Pending{writer: w, done: make(chan struct{}), op: op, result: OpResult{Model: op.wire.Model, RowID: op.wire.ID}}
	fault := cmp.Or(op.err, refuseInTransaction(w.ctx))
	if op.wire.Action == "" {
		fault = errors.New("the operation is the zero Op")
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		p.err = refusal.Invalid(errors.New("the bulk writer is closed"))
		close(p.done)
		return p
	}
	w.progress.Added++
	if fault != nil {
		w.finish(p, refusal.Invalid(fault))
		return p
	}
	if op.wire.Action == api.CommitActionCreate && op.wire.ID == "" {
		p.op.wire.ID = rowid.Derive(op.wire.Model, w.idSpace+" bulk "+strconv.Itoa(w.progress.Added))
		p.op.needsNoCreateGuard = true
		p.result.RowID = p.op.wire.ID
	}
	for w.queue.full() {
		w.changed.Wait() // an ended context ends every batch, which makes room
	}
	w.queue.push(p)
	w.dispatch(false)
	return p
}

// Result waits for the operation, and returns its own outcome, which [OutcomeOf]
// reads. The result always names the row. After [BulkWriter.Settle], an outcome
// that was unknown is the settled one. If the transport or the credential
// source panicked while the operation was being sent, Result panics too.
func (p *Pending) Result() (OpResult, error) {
	<-p.done
	p.writer.mu.Lock()
	defer p.writer.mu.Unlock()
	if relay.IsPanic(p.err) {
		p.writer.unraised = nil
		relay.Raise(p.err)
	}
	return p.result, p.err
}

// Progress returns the counts so far.
func (w *BulkWriter) Progress() BulkProgress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.progress
}

// Close waits for every operation, and returns nil only if all were applied.
// Otherwise the error is [ErrOutcomeUnknown] if any is unknown, [ErrPartlyApplied]
// if any was applied, and else that of the first to fail. Close may be called
// again, as after [BulkWriter.Settle]. It raises a panic that no Result has raised.
func (w *BulkWriter) Close() error {
	w.mu.Lock()
	w.closed = true
	w.dispatch(true)
	for w.progress.unfinished() > 0 || w.inFlight > 0 {
		w.changed.Wait()
	}
	w.mu.Unlock()
	w.senders.Wait()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.raise()
	switch counts := w.progress; {
	case counts.Unknown > 0:
		return w.unknownError()
	case counts.NotApplied == 0:
		return nil
	case counts.Applied > 0:
		// The first failure is only text here, for its sentinel would say that nothing was applied.
		return fmt.Errorf("ablo: %w: %d of %d operations were not applied, the first with: %s",
			ErrPartlyApplied, counts.NotApplied, counts.Added, w.refused.Error())
	}
	return fmt.Errorf("ablo: none of %d operations was applied, the first with: %w", w.progress.Added, w.refused)
}

// raise passes on a panic that no caller has met. The caller holds mu.
func (w *BulkWriter) raise() {
	caught := w.unraised
	w.unraised = nil
	relay.Raise(caught)
}

// finish gives an operation its outcome, in place of an unknown one if it had that. The caller holds mu.
func (w *BulkWriter) finish(p *Pending, err error) {
	if p.doubt != nil {
		w.progress.Unknown--
	} else {
		close(p.done)
	}
	p.err, p.doubt = err, nil
	switch OutcomeOf(err) {
	case Unknown:
		w.progress.Unknown++
		return
	case Applied:
		w.progress.Applied++
	default:
		w.progress.NotApplied++
		w.refused = cmp.Or(w.refused, err)
	}
	p.op = Op{}
}
