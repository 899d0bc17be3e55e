package bulk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

const (
	// partTag marks an operation that was sent alone under the key of its commit. Its place in that commit follows.
	partTag = "part"
	// lateRequestLife is how long an unanswered request may still arrive.
	// Guess: no proxy holds one back for longer.
	lateRequestLife = 2 * time.Minute
)

func (w *Writer) resumeAll(ctx context.Context) {
	w.mu.Lock()
	doubts := slices.Clone(w.doubts)
	w.mu.Unlock()
	for _, c := range doubts {
		if ctx.Err() != nil {
			return
		}
		again, attempt := *c, w.client.Resuming(c.unknown)
		again.senders = new(sync.WaitGroup)
		receipt, err := again.sendCaught(ctx, attempt)
		w.goOn(ctx, again, attempt, receipt, err)
		again.senders.Wait()

		// What is still unknown now belongs to a new entry.
		w.mu.Lock()
		w.doubts = slices.DeleteFunc(w.doubts, func(other *commit) bool { return other == c })
		for _, p := range c.ops {
			if w.doubtByRow[p.row()] == c {
				delete(w.doubtByRow, p.row())
			}
		}
		w.mu.Unlock()
	}
}

// isInDoubt reports whether, after write ended with err, some request under the commit's key may be or may yet be applied.
func (c *commit) isInDoubt(attempt *write.Write, err error) bool {
	refused := write.OutcomeOf(err) == pipeline.NotApplied && attempt.Sent.Status != http.StatusOK
	return errors.Is(err, pipeline.ErrOutcomeUnknown) || write.KeyOwner(err) != nil || (c.split || c.overtaken) && refused
}

// resolveDoubt is for a commit that Ablo refuses while an earlier copy may yet
// arrive. Repeating it would never end the doubt, and one bad operation would
// leave all the others unknown. Only a commit that is applied spends a key, so
// this sends the operations one by one under the commit's key until Ablo takes
// one. That shuts out every other copy. It returns the operations that took the
// key, with their receipt.
func (c *commit) resolveDoubt(ctx context.Context, whole *write.Write, err error) ([]*Pending, write.Receipt, error) {
	unknown := c.noteDoubt(whole, err)
	refused := refusal.Of(err)
	owner := write.KeyOwner(err)
	if owner == nil && (c.overtaken || !write.BlamesOperations(refused)) {
		return c.ops, write.Receipt{}, unknown
	}
	first := 0
	if len(c.ops) == 1 {
		first = 1 // the only operation has just been refused
	}
	for i := first; owner == nil && i <= len(c.ops); i++ {
		taken, receipt, err := c.sendPart(ctx, unknown, i)
		refused := refusal.Of(err)
		owner = write.KeyOwner(err)
		switch {
		case err == nil:
			return taken, receipt, nil
		case owner == nil && !write.BlamesOperations(refused):
			return c.ops, write.Receipt{}, whole.Unknown(write.CauseOf(err))
		}
	}
	if owner == nil {
		return c.outwait(ctx, unknown)
	}
	// A repeat of the request that took the key is answered with its receipt.
	taken, receipt := c.ops, write.Receipt{}
	if i, isPart := partIn(owner, whole.Key); isPart && i <= len(c.ops) {
		taken, receipt, err = c.sendPart(ctx, unknown, i)
	} else {
		receipt, err = c.send(ctx, c.client.Resuming(unknown))
	}
	if err != nil && len(receipt.Results) == 0 {
		return c.ops, write.Receipt{}, whole.Unknown(fmt.Errorf("a copy of the commit was applied, and its receipt could not be had: %w", write.CauseOf(err)))
	}
	return taken, receipt, nil
}

// noteDoubt returns the commit's unknown outcome after write ended with err.
func (c *commit) noteDoubt(attempt *write.Write, err error) *pipeline.UnknownOutcomeError {
	if at := attempt.Sent.UnansweredAt; at.After(c.lastUnanswered) {
		c.lastUnanswered = at
	}
	unknown, ok := errors.AsType[*pipeline.UnknownOutcomeError](err)
	if !ok {
		unknown, _ = errors.AsType[*pipeline.UnknownOutcomeError](attempt.Unknown(err))
	}
	return unknown
}

// sendPart sends one operation of the commit under the commit's key, and returns nil if Ablo took it. The place
// after the last stands for an operation on no row, which Ablo's own storage takes and a connected database refuses.
func (c *commit) sendPart(ctx context.Context, unknown *pipeline.UnknownOutcomeError, i int) ([]*Pending, write.Receipt, error) {
	part := c.client.Resuming(unknown)
	part.Tag, c.split = fmt.Sprintf("%s%d-", partTag, i), true
	op, taken := write.DeleteNothing(c.ops[0].result.Model, c.ops[0].result.RowID, part.Key), c.ops[i:min(i+1, len(c.ops))]
	if len(taken) > 0 {
		op = taken[0].op
	}
	receipt, err := part.Commit(ctx, []write.Op{op})
	if len(receipt.Results) == 0 {
		_ = c.noteDoubt(part, err) // the commit keeps the unknown outcome that it has
		return nil, write.Receipt{}, err
	}
	receipt.Results = receipt.Results[:len(taken)]
	return taken, receipt, nil
}

// partIn returns the place in its commit of the operation that record shows to have been sent alone.
func partIn(record *api.CommitRecord, key string) (i int, isPart bool) {
	if len(record.Operations) != 1 {
		return 0, false
	}
	tag, _ := write.TagOf(record.Operations[0], key)
	_, err := fmt.Sscanf(tag, partTag+"%d-", &i)
	return i, err == nil
}

// outwait is for a commit of which Ablo refuses every operation, so that nothing can spend its
// key. Once no unanswered request can still arrive, a refusal is final. Only Settle waits for that.
func (c *commit) outwait(ctx context.Context, unknown *pipeline.UnknownOutcomeError) ([]*Pending, write.Receipt, error) {
	if c.unknown == nil || pipeline.Sleep(ctx, time.Until(c.lastUnanswered.Add(lateRequestLife))) != nil {
		return c.ops, write.Receipt{}, unknown
	}
	last := c.client.Resuming(unknown)
	receipt, err := c.send(ctx, last)
	refused := refusal.Of(err)
	if len(receipt.Results) > 0 {
		return c.ops, receipt, err
	}
	unknown = c.noteDoubt(last, err)
	if write.KeyOwner(err) != nil || !write.BlamesOperations(refused) || time.Since(c.lastUnanswered) < lateRequestLife {
		return c.ops, write.Receipt{}, unknown
	}
	if errors.Is(refused, refusal.ErrExists) && len(c.ops) == 1 {
		// A new commit tells a taken id from a clash on another column.
		receipt, err = c.send(ctx, c.client.NewWrite(write.Options{}))
		return c.ops, receipt, err
	}
	return c.ops, write.Receipt{}, refused
}

// keepInDoubt reports the operations of c as unknown, and closes their rows to later ones.
func (w *Writer) keepInDoubt(c commit, unknown *pipeline.UnknownOutcomeError) {
	c.unknown = unknown
	err := bulkUnknown(unknown.IdempotencyKey, unknown.Err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notePanic(unknown.Err)
	w.doubts = append(w.doubts, &c)
	for _, p := range c.ops {
		w.finish(p, err)
		p.doubt, w.doubtByRow[p.row()] = &c, &c
	}
}

// notePanic keeps err for a caller, if it is a panic. The caller holds mu.
func (w *Writer) notePanic(err error) {
	if relay.IsPanic(err) {
		w.unraised = err
	}
}

// unknownError sums up the operations in doubt. The caller holds mu.
func (w *Writer) unknownError() error {
	return bulkUnknown("", fmt.Errorf("ablo: %d of %d operations, the first with: %w", w.progress.Unknown, w.progress.Added, w.doubts[0].unknown.Err))
}

// bulkUnknown has no ResumeBefore: the key is that of a whole commit, so Resume must not send one operation under it.
func bulkUnknown(key string, cause error) error {
	err := &pipeline.UnknownOutcomeError{IdempotencyKey: key, Err: cause}
	pipeline.Advise(err, "call Settle on the bulk writer")
	return err
}

// Settle goes on with the commits whose outcome is unknown.
func (w *Writer) Settle(ctx context.Context) error {
	select {
	case w.settling <- struct{}{}:
		w.resumeAll(ctx)
		<-w.settling
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raise()
	if w.progress.Unknown > 0 {
		return w.unknownError()
	}
	return nil
}
