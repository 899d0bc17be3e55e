package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// commit is some operations of a batch that go out together, under one key.
type commit struct {
	client *write.Client
	// senders has the goroutines that wait for the confirmations of the commit and its parts.
	senders *sync.WaitGroup
	ops     []*Pending
	// reusesIDs says that its creates are of ids that were used before, and may be free again.
	reusesIDs bool
	// refusals counts the refused commits that its operations have been in.
	refusals int
	// unknown holds the error while we do not know whether the commit was applied.
	unknown *pipeline.UnknownOutcomeError
	// lastUnanswered is when a request under the commit's key last went unanswered.
	lastUnanswered time.Time
	// split says that single operations have been sent under the commit's key too.
	split bool
	// overtaken says that Ablo called the commit queued, so later operations on its rows may have been applied.
	// None of its operations may then go in another commit, whatever Ablo says of it later.
	overtaken bool
}

// part returns a new commit for some operations of a refused one.
func (c commit) part(ops []*Pending) commit {
	return commit{client: c.client, senders: c.senders, ops: ops, reusesIDs: c.reusesIDs, refusals: c.refusals + 1}
}

// deliver returns once every operation of c has an outcome or is queued. The database has taken a
// queued commit, so nothing sent later can overtake it. Parts of c go one after another, which keeps each row's order.
func (w *Writer) deliver(ctx context.Context, c commit) {
	w.awaitGuardedRows(ctx, c.ops)
	c.ops = w.sendable(ctx, c.ops)
	if len(c.ops) == 0 {
		return
	}
	runUntilReleased(c.senders, func(release func()) {
		var endWait func()
		attempt := w.client.NewWrite(write.Options{})
		attempt.OnQueued = func(receipt write.Receipt) {
			// A notification may mean that operations were held back, and must go again before later ones on their rows.
			if len(receipt.Notifications) == 0 {
				endWait = w.noteUnconfirmed(c.ops)
				release()
			}
		}
		receipt, err := c.sendCaught(ctx, attempt)
		if endWait == nil {
			w.goOn(ctx, c, attempt, receipt, err)
			return
		}
		w.conclude(c, attempt, receipt, err)
		endWait()
	})
}

// conclude gives out the results of a queued commit. Later operations on its rows may have gone, so it sends nothing again.
func (w *Writer) conclude(c commit, attempt *write.Write, receipt write.Receipt, err error) {
	if len(receipt.Results) != len(c.ops) || errors.Is(err, pipeline.ErrOutcomeUnknown) {
		unknown := c.noteDoubt(attempt, err)
		c.overtaken = true
		w.keepInDoubt(c, unknown)
		return
	}
	if bystanders := w.account(c.ops, receipt, attempt.Sent); len(bystanders) > 0 {
		w.refuse(write.HeldBack(attempt.Sent, "the commit", nil), bystanders...)
	}
}

// sendable refuses the operations that must not go out, and returns the others.
func (w *Writer) sendable(ctx context.Context, ops []*Pending) []*Pending {
	ended := pipeline.ContextError(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ops), func(p *Pending) bool {
		switch doubt := w.doubtByRow[p.row()]; {
		case ended != nil:
			w.finish(p, refusal.Prefixed(ended))
		case doubt != nil && doubt != p.doubt:
			w.finish(p, fmt.Errorf("ablo: %s %q: %w: settle the writer, and add this one again", p.result.Model, p.result.RowID, ErrRowInDoubt))
		default:
			return false
		}
		return true
	})
}

func (p *Pending) row() rowid.Row { return rowid.Of(p.result.Model, p.result.RowID) }

// goOn acts on the answer to c, which was sent for the first time or to resume it.
func (w *Writer) goOn(ctx context.Context, c commit, attempt *write.Write, receipt write.Receipt, answer error) {
	taken, err := c.ops, answer // taken is the operations that receipt is of
	if !relay.IsPanic(answer) && c.isInDoubt(attempt, answer) {
		err = relay.Catch(func() (err error) {
			taken, receipt, err = c.resolveDoubt(ctx, attempt, answer)
			return err
		})
	}
	if relay.IsPanic(err) {
		err, c.lastUnanswered = attempt.Unknown(err), time.Now() // the request may have left
	}
	unknown, _ := errors.AsType[*pipeline.UnknownOutcomeError](err)
	switch {
	case unknown != nil:
		w.keepInDoubt(c, unknown)
	case len(receipt.Results) == len(taken):
		rest := w.account(taken, receipt, attempt.Sent)
		if len(taken) < len(c.ops) {
			rest = append(rest, slices.DeleteFunc(slices.Clone(c.ops), func(p *Pending) bool { return slices.Contains(taken, p) })...)
		}
		w.deliver(ctx, c.part(rest))
	default:
		w.sortOut(ctx, c, err)
	}
}

// sendCaught is send with a panic as its error.
func (c commit) sendCaught(ctx context.Context, attempt *write.Write) (receipt write.Receipt, err error) {
	err = relay.Catch(func() (err error) {
		receipt, err = c.send(ctx, attempt)
		return err
	})
	return receipt, err
}

func (c commit) send(ctx context.Context, attempt *write.Write) (write.Receipt, error) {
	ops := make([]write.Op, len(c.ops))
	for i, p := range c.ops {
		ops[i] = p.op
	}
	// Commit would answer one used id by reading every create's row. The refusal names the few that need it.
	attempt.LeavesUsedIDs = !c.reusesIDs && len(ops) > 1
	return attempt.Commit(ctx, ops)
}

// account gives out the results of a commit that Ablo took. It returns the
// operations that were held back only for the stale premise of another.
func (w *Writer) account(ops []*Pending, receipt write.Receipt, sent pipeline.Result) (bystanders []*Pending) {
	moved := map[string][]api.Conflict{}
	for _, n := range receipt.Notifications {
		moved[n.Target.ID] = append(moved[n.Target.ID], api.Conflict{Model: n.Target.Model, ID: n.Target.ID, ObservedSyncID: n.ObservedSyncID})
	}
	anyMoved := slices.ContainsFunc(ops, func(p *Pending) bool { return moved[p.result.RowID] != nil })
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, p := range ops {
		result := receipt.Results[i]
		var err error
		switch {
		case result.Status == write.OpApplied:
		case result.Status != write.OpHeldBack && slices.Contains(receipt.MissingIDs, result.RowID):
			result.Status, err = write.OpMissing, refusal.NoRow(sent, result.Model, result.RowID)
		case anyMoved && moved[result.RowID] == nil:
			bystanders = append(bystanders, p)
			continue
		default:
			result.Status, err = write.OpHeldBack, write.HeldBack(sent, fmt.Sprintf("the write to %s %q", result.Model, result.RowID), moved[result.RowID])
		}
		p.result.Status, p.result.Row = result.Status, result.Row
		w.finish(p, err)
	}
	return bystanders
}

// refuse ends operations that were not applied.
func (w *Writer) refuse(err error, ops ...*Pending) {
	refused := refusal.Of(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range ops {
		if refused != nil && strings.HasSuffix(refused.Code, refusal.CodeEntityNotFound) {
			p.result.Status = write.OpMissing
		}
		w.finish(p, err)
	}
}
