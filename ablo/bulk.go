package ablo

import (
	"context"

	"github.com/surewrite/surewrite/ablo/internal/bulk"
)

// ErrRowInDoubt means that a [BulkWriter] did not send an operation, because an
// earlier one on its row has an unknown outcome and might land after it.
var ErrRowInDoubt = bulk.ErrRowInDoubt

// BulkWriter packs independent operations into commits. Each has its own
// outcome, and those on one row are applied in the order added. Its methods may
// be called from any goroutine.
//
// Operations on one row go in separate commits, so each has its own log entry. A bad operation costs up
// to 18 more requests to find among 500. A refusal that is about no operation, such as a spent quota,
// fails every operation in its commit.
type BulkWriter struct{ core *bulk.Writer }

// BulkProgress counts the operations of a [BulkWriter]. Those that were added
// and are in none of the other counts are still on their way.
type BulkProgress struct{ Added, Applied, NotApplied, Unknown int }

// Pending is an operation that was added to a [BulkWriter].
type Pending struct{ core *bulk.Pending }

// BulkWriter returns a writer for any number of independent operations. Call
// [BulkWriter.Close] when all are added. Once ctx ends, operations that were
// not sent are not applied, and those on their way have an unknown outcome.
func (c *Client) BulkWriter(ctx context.Context) *BulkWriter {
	return &BulkWriter{bulk.NewWriter(ctx, c.writes)}
}

// Add hands over an operation, and waits only while the writer is full. A create
// without an id gets one here, which it keeps however often it is sent.
// After [BulkWriter.Close] the operation is refused with [ErrInvalid].
func (w *BulkWriter) Add(op Op) *Pending {
	return &Pending{w.core.Add(op.core)}
}

// Result waits for the operation, and returns its own outcome, which [OutcomeOf]
// reads. The result always names the row. After [BulkWriter.Settle], an outcome
// that was unknown is the settled one. If the transport or the credential
// source panicked while the operation was being sent, Result panics too.
func (p *Pending) Result() (OpResult, error) {
	result, err := p.core.Result()
	return opResultOf(result), err
}

// Progress returns the counts so far.
func (w *BulkWriter) Progress() BulkProgress {
	return BulkProgress(w.core.Progress())
}

// Close waits for every operation, and returns nil only if all were applied.
// Otherwise the error is [ErrOutcomeUnknown] if any is unknown, [ErrPartlyApplied]
// if any was applied, and else that of the first to fail. Close may be called
// again, as after [BulkWriter.Settle]. It raises a panic that no Result has raised.
func (w *BulkWriter) Close() error {
	return w.core.Close()
}

// Settle goes on with the operations whose outcome is unknown, so that each lands
// once or is refused. It repeats their commits under the same keys and with the
// same row ids. It returns nil if none is unknown any more, and [Pending.Result]
// then gives the settled outcomes. It works before and after [BulkWriter.Close],
// and after the writer's own context has ended, within 23 h 45 min of the first try.
// If Ablo refuses every operation of such a commit, Settle waits until two minutes after
// the unanswered request, which could otherwise still arrive and be applied.
//
// A commit that Ablo calls queued and then refuses stays unknown. [Resume] does not work on these
// operations, since their key belongs to a whole commit. Another process can pass the IdempotencyKey of
// a Result's error to [Commits.Settle], and look for the row in the record's Receipt.MissingIDs and
// Receipt.Notifications.
func (w *BulkWriter) Settle(ctx context.Context) error {
	return w.core.Settle(ctx)
}
