package ablo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// errShutOut means that a commit in doubt was not applied, and never can be.
var errShutOut = errors.New("the commit's key was spent on another request")

// Settle goes on with the operations whose outcome is unknown, so that each lands
// once or is refused. It repeats their commits under the same keys and with the
// same row ids. It returns nil if none is unknown any more, and [Pending.Result]
// then gives the settled outcomes. It works before and after [BulkWriter.Close],
// and after the writer's own context has ended, within 23 h 45 min of the first try.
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

// resolveDoubt is for a commit that Ablo refuses while an earlier copy may yet
// arrive. Repeating it would never end the doubt, and one bad operation would
// leave all the others unknown. So this spends the key on a commit that changes
// nothing, and returns errShutOut if that took it. Any other err is passed on.
func (c bulkCommit) resolveDoubt(ctx context.Context, sent *write, err error) error {
	unknown, _ := errors.AsType[*UnknownOutcomeError](err)
	refusal, _ := errors.AsType[*Error](err)
	owner := keyOwner(err)
	if owner == nil && unknown != nil && mayBeOneOperations(refusal) {
		probe, model := sent.client.resumedWrite(unknown), c.ops[0].result.Model
		probe.tag = noChangeTag
		receipt, answer := probe.commit(ctx, []Op{emptyUpdate(model, unusedRowID(model, probe.key))})
		if len(receipt.Results) > 0 {
			return errShutOut
		}
		owner = keyOwner(answer)
	}
	switch {
	case owner == nil:
		return err
	case changedNothing(owner, sent.key):
		return errShutOut
	case unknown != nil:
		return err
	}
	// Only this commit has had the key, so a copy of it was applied, which a repeat will replay.
	return sent.unknown(&Error{Status: http.StatusConflict, Code: CodeIdempotencyConflict, Message: "another copy of the commit was applied"})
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
