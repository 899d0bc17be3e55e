package bulk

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
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// ErrRowInDoubt refuses an operation behind one on its row whose outcome is unknown.
var ErrRowInDoubt = pipeline.NewSentinel("an earlier operation on the row has an unknown outcome")

// Writer packs independent operations into commits, and gives each its own outcome.
type Writer struct {
	client *write.Client
	ctx    context.Context //nolint:containedctx // the writer lives as long as it does
	// idSpace makes the ids that this writer derives its own.
	idSpace string
	// settling is held by the one Settle that runs.
	settling chan struct{}
	senders  sync.WaitGroup

	// mu guards what follows, and the outcome of every Pending.
	mu sync.Mutex
	// changed is signalled when a batch ends, and when the wait for a confirmation does.
	changed  sync.Cond
	queue    queue
	inFlight int
	linger   *time.Timer
	closed   bool

	unconfirmed unconfirmed

	progress   Progress
	doubts     []*commit // oldest first
	doubtByRow map[rowid.Row]*commit
	refused    error // of the first operation that was not applied
	unraised   error // a panic that no caller has met
}

// Progress counts the operations of a [Writer].
type Progress struct{ Added, Applied, NotApplied, Unknown int }

// Pending is an operation that was added to a [Writer].
type Pending struct {
	writer *Writer
	done   chan struct{}
	op     write.Op // dropped once the outcome is known

	result write.OpResult
	err    error
	doubt  *commit // set while the outcome is unknown
}

func (p Progress) unfinished() int { return p.Added - p.Applied - p.NotApplied - p.Unknown }

// raise passes on a panic that no caller has met. The caller holds mu.
func (w *Writer) raise() {
	caught := w.unraised
	w.unraised = nil
	relay.Raise(caught)
}

// finish gives an operation its outcome, in place of an unknown one if it had that. The caller holds mu.
func (w *Writer) finish(p *Pending, err error) {
	if p.doubt != nil {
		w.progress.Unknown--
	} else {
		close(p.done)
	}
	p.err, p.doubt = err, nil
	switch write.OutcomeOf(err) {
	case pipeline.Unknown:
		w.progress.Unknown++
		return
	case pipeline.Applied:
		w.progress.Applied++
	default:
		w.progress.NotApplied++
		w.refused = cmp.Or(w.refused, err)
	}
	p.op = write.Op{}
}

// NewWriter returns a writer that lives as long as ctx.
func NewWriter(ctx context.Context, c *write.Client) *Writer {
	w := &Writer{
		client: c, ctx: ctx, idSpace: pipeline.NewKey(), settling: make(chan struct{}, 1),
		queue: queue{lines: map[string][]*Pending{}}, doubtByRow: map[rowid.Row]*commit{},
		unconfirmed: unconfirmed{latest: map[string]chan struct{}{}},
	}
	w.changed.L = &w.mu
	return w
}

// Add hands over an operation, and waits only while the writer is full.
func (w *Writer) Add(op write.Op) *Pending {
	p := &Pending{writer: w, done: make(chan struct{}), op: op, result: write.OpResult{Model: op.Wire.Model, RowID: op.Wire.ID}}
	fault := cmp.Or(op.Err, write.RefuseInTransaction(w.ctx))
	if op.Wire.Action == "" {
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
	if op.Wire.Action == api.CommitActionCreate && op.Wire.ID == "" {
		p.op.Wire.ID = rowid.Derive(op.Wire.Model, w.idSpace+" bulk "+strconv.Itoa(w.progress.Added))
		p.op.IDIsFree = true
		p.result.RowID = p.op.Wire.ID
	}
	for w.queue.full() {
		w.changed.Wait() // an ended context ends every batch, which makes room
	}
	w.queue.push(p)
	w.dispatch(false)
	return p
}

// Result waits for the operation, and returns its own outcome.
func (p *Pending) Result() (write.OpResult, error) {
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
func (w *Writer) Progress() Progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.progress
}

// Close waits for every operation, and sums up their outcomes.
func (w *Writer) Close() error {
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
			refusal.ErrPartlyApplied, counts.NotApplied, counts.Added, w.refused.Error())
	}
	return fmt.Errorf("ablo: none of %d operations was applied, the first with: %w", w.progress.Added, w.refused)
}
