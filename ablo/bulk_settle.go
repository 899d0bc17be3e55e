package ablo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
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

// Settle goes on with the operations whose outcome is unknown, so that each lands
// once or is refused. It repeats their commits under the same keys and with the
// same row ids. It returns nil if none is unknown any more, and [Pending.Result]
// then gives the settled outcomes. It works before and after [BulkWriter.Close],
// and after the writer's own context has ended, within 23 h 45 min of the first try.
// If Ablo refuses every operation of such a commit, Settle waits until two minutes after
// the unanswered request, which could otherwise still arrive and be applied.
func (w *BulkWriter) Settle(ctx context.Context) error {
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

func (w *BulkWriter) resumeAll(ctx context.Context) {
	w.mu.Lock()
	doubts := slices.Clone(w.doubts)
	w.mu.Unlock()
	for _, c := range doubts {
		if ctx.Err() != nil {
			return
		}
		w.attempt(ctx, *c, w.client.resumedWrite(c.unknown))

		// What is still unknown now belongs to a new entry.
		w.mu.Lock()
		w.doubts = slices.DeleteFunc(w.doubts, func(other *bulkCommit) bool { return other == c })
		for _, p := range c.ops {
			if w.doubtByRow[p.row()] == c {
				delete(w.doubtByRow, p.row())
			}
		}
		w.mu.Unlock()
	}
}

func (c *Client) resumedWrite(unknown *UnknownOutcomeError) *write {
	return c.newWrite(collect([]WriteOption{Resume(unknown)}))
}

// isInDoubt reports whether, after write ended with err, some request under the commit's key may be or may yet be applied.
func (c *bulkCommit) isInDoubt(write *write, err error) bool {
	refused := OutcomeOf(err) == NotApplied && write.sent.Status != http.StatusOK
	return errors.Is(err, ErrOutcomeUnknown) || keyOwner(err) != nil || c.split && refused
}

// resolveDoubt is for a commit that Ablo refuses while an earlier copy may yet
// arrive. Repeating it would never end the doubt, and one bad operation would
// leave all the others unknown. Only a commit that is applied spends a key, so
// this sends the operations one by one under the commit's key until Ablo takes
// one. That shuts out every other copy. It returns the operations that took the
// key, with their receipt.
func (c *bulkCommit) resolveDoubt(ctx context.Context, whole *write, err error) ([]*Pending, Receipt, error) {
	unknown := c.noteDoubt(whole, err)
	refused := refusal.Of(err)
	owner := keyOwner(err)
	if owner == nil && !mayBeOneOperations(refused) {
		return c.ops, Receipt{}, unknown
	}
	first := 0
	if len(c.ops) == 1 {
		first = 1 // the only operation has just been refused
	}
	for i := first; owner == nil && i <= len(c.ops); i++ {
		taken, receipt, err := c.sendPart(ctx, whole.client, unknown, i)
		refused := refusal.Of(err)
		owner = keyOwner(err)
		switch {
		case err == nil:
			return taken, receipt, nil
		case owner == nil && !mayBeOneOperations(refused):
			return c.ops, Receipt{}, whole.unknown(causeOf(err))
		}
	}
	if owner == nil {
		return c.outwait(ctx, whole.client, unknown)
	}
	// A repeat of the request that took the key is answered with its receipt.
	taken, receipt := c.ops, Receipt{}
	if i, isPart := partIn(owner, whole.key); isPart && i <= len(c.ops) {
		taken, receipt, err = c.sendPart(ctx, whole.client, unknown, i)
	} else {
		receipt, err = c.send(ctx, whole.client.resumedWrite(unknown))
	}
	if err != nil && len(receipt.Results) == 0 {
		return c.ops, Receipt{}, whole.unknown(fmt.Errorf("a copy of the commit was applied, and its receipt could not be had: %w", causeOf(err)))
	}
	return taken, receipt, nil
}

// noteDoubt returns the commit's unknown outcome after write ended with err.
func (c *bulkCommit) noteDoubt(write *write, err error) *UnknownOutcomeError {
	// A resumed call that was answered at its first attempt has left no new request on its way.
	refused := refusal.Of(err)
	if write.asked.Resumes == nil || write.sent.Attempts > 1 || !mayBeOneOperations(refused) {
		c.lastUnanswered = time.Now()
	}
	unknown, ok := errors.AsType[*UnknownOutcomeError](err)
	if !ok {
		unknown, _ = errors.AsType[*UnknownOutcomeError](write.unknown(err))
	}
	return unknown
}

// sendPart sends one operation of the commit under the commit's key, and returns nil if Ablo took it. The place
// after the last stands for an operation on no row, which Ablo's own storage takes and a connected database refuses.
func (c *bulkCommit) sendPart(ctx context.Context, client *Client, unknown *UnknownOutcomeError, i int) ([]*Pending, Receipt, error) {
	part := client.resumedWrite(unknown)
	part.tag, c.split = fmt.Sprintf("%s%d-", partTag, i), true
	op, taken := deleteNothing(c.ops[0].result.Model, part.key), c.ops[i:min(i+1, len(c.ops))]
	if len(taken) > 0 {
		op = taken[0].op
	}
	receipt, err := part.commit(ctx, []Op{op})
	if len(receipt.Results) == 0 {
		c.noteDoubt(part, err)
		return nil, Receipt{}, err
	}
	receipt.Results = receipt.Results[:len(taken)]
	return taken, receipt, nil
}

// partIn returns the place in its commit of the operation that record shows to have been sent alone.
func partIn(record *CommitRecord, key string) (i int, isPart bool) {
	if len(record.Operations) != 1 {
		return 0, false
	}
	tag, _ := tagOf(record.Operations[0], key)
	_, err := fmt.Sscanf(tag, partTag+"%d-", &i)
	return i, err == nil
}

// outwait is for a commit of which Ablo refuses every operation, so that nothing can spend its
// key. Once no unanswered request can still arrive, a refusal is final. Only Settle waits for that.
func (c *bulkCommit) outwait(ctx context.Context, client *Client, unknown *UnknownOutcomeError) ([]*Pending, Receipt, error) {
	if c.unknown == nil || pipeline.Sleep(ctx, time.Until(c.lastUnanswered.Add(lateRequestLife))) != nil {
		return c.ops, Receipt{}, unknown
	}
	last := client.resumedWrite(unknown)
	receipt, err := c.send(ctx, last)
	refused := refusal.Of(err)
	if len(receipt.Results) > 0 {
		return c.ops, receipt, err
	}
	unknown = c.noteDoubt(last, err)
	if keyOwner(err) != nil || time.Since(c.lastUnanswered) < lateRequestLife {
		return c.ops, Receipt{}, unknown
	}
	if errors.Is(refused, ErrExists) && len(c.ops) == 1 {
		// A new commit tells a taken id from a clash on another column.
		receipt, err = c.send(ctx, client.newWrite(options{}))
		return c.ops, receipt, err
	}
	return c.ops, Receipt{}, refused
}

// keepInDoubt reports the operations of c as unknown, and closes their rows to later ones.
func (w *BulkWriter) keepInDoubt(c bulkCommit, unknown *UnknownOutcomeError) {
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
func (w *BulkWriter) notePanic(err error) {
	if relay.IsPanic(err) {
		w.unraised = err
	}
}

// unknownError sums up the operations in doubt. The caller holds mu.
func (w *BulkWriter) unknownError() error {
	return bulkUnknown("", fmt.Errorf("ablo: %d of %d operations, the first with: %w", w.progress.Unknown, w.progress.Added, w.doubts[0].unknown.Err))
}

// bulkUnknown has no ResumeBefore: the key is that of a whole commit, so Resume must not send one operation under it.
func bulkUnknown(key string, cause error) error {
	err := &UnknownOutcomeError{IdempotencyKey: key, Err: cause}
	pipeline.Advise(err, "call Settle on the bulk writer")
	return err
}
