package write

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// doubtfulWrites are the writes through a claim whose outcome is unknown.
type doubtfulWrites struct {
	mu     sync.Mutex
	writes []*doubtfulWrite
}

type doubtfulWrite struct {
	unconfirmedWrite
	// resend repeats the write under its key.
	resend func(context.Context) error
}

func (d *doubtfulWrites) add(write *doubtfulWrite) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes = append(d.writes, write)
}

// pending returns the writes that have not been settled.
func (d *doubtfulWrites) pending() []*doubtfulWrite {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes = slices.DeleteFunc(d.writes, func(w *doubtfulWrite) bool { return w.visible.Load() })
	return slices.Clone(d.writes)
}

// settle brings each unknown write to an end, so that the next read shows whether it was applied.
// A write that may still be on its way is sent again, which applies it once or has it refused.
func (c *Claim) settle(ctx context.Context) error {
	for _, write := range c.doubts.pending() {
		if write.acceptedAt.IsZero() && !errors.Is(context.Cause(c.Lease.Context()), refusal.ErrClaimLost) {
			err := write.resend(ctx)
			if refused := refusal.Of(err); err != nil && !BlamesOperations(refused) {
				return fmt.Errorf("ablo: an earlier write through the claim could not be settled: %w", CauseOf(err))
			}
			write.visible.Store(err == nil)
		}
		if err := write.await(ctx, defaultConfirmWithin); err != nil {
			return err
		}
		write.visible.Store(true)
	}
	return nil
}

// settleForRelease keeps the next holder from reading the row before an unknown
// write shows in it. If that fails, the holder's writes are refused as stale.
func (c *Claim) settleForRelease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, defaultConfirmWithin)
	defer cancel()
	for waits := (pipeline.Backoff{Min: 50 * time.Millisecond, Max: time.Second}); ; {
		err := c.settle(ctx)
		if err == nil || isFinal(err) || pipeline.Sleep(ctx, waits.Next()) != nil {
			return
		}
	}
}

// catchUpWith reads the row after a stale refusal that may be about it, until the read shows the change that the guard met.
func (c *Claim) catchUpWith(ctx context.Context, refused *refusal.Error) {
	i := slices.IndexFunc(refused.Conflicts, func(conflict api.Conflict) bool { return conflict.ID == c.id })
	if i < 0 && len(refused.Conflicts) > 0 || !c.keepsRow() {
		return
	}
	waits := pipeline.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}
	for giveUp := time.Now().Add(defaultConfirmWithin); ; {
		c.catchUp(ctx)
		shown := i < 0 || c.behind || c.stored.Load().Stamp >= refused.Conflicts[i].ObservedSyncID
		if shown || time.Now().After(giveUp) || pipeline.Sleep(ctx, waits.Next()) != nil {
			return
		}
	}
}

// checkCurrent is for a decision to write nothing. It gives ErrStale if a write that views
// do not show has changed what the claims cover. Only a guard can see a write that is
// still queued, so this sends the guards with an operation on a row that does not exist.
func (list Claims) checkCurrent(ctx context.Context, w *Write, views []claimView) error {
	probe := w.client.NewWrite(Options{Options: w.Asked.ForSideCall(), AcceptQueued: true})
	probe.pipe = w.pipe
	body := api.CommitRequest{Operations: []api.CommitOperation{updateNothing(list[0].model, list[0].id, probe.Key).Wire}}
	for _, v := range views {
		body.Reads = v.addPremise(body.Reads)
	}
	_, err := list.send(ctx, func() (Receipt, error) {
		err := CauseOf(probe.sendMarker(ctx, body)) // whatever became of it, it changed nothing
		if isFinal(err) && !errors.Is(err, refusal.ErrStale) {
			err = nil
		}
		return Receipt{}, err
	})
	return err
}

// checkUnchanged gives ErrStale if what the claim covers is no longer as it was in decidedOn,
// the row that the caller could see when it chose to write.
func (c *Claim) checkUnchanged(decidedOn *read.Row) error {
	now := c.stored.Load()
	if now == decidedOn || reflect.DeepEqual(c.covered(decidedOn), c.covered(now)) {
		return nil
	}
	e := refusal.Own(refusal.CodeStaleContext, fmt.Sprintf("%s %q changed in spite of the claim, and the claim's Row now shows how", c.model, c.id))
	e.Conflicts = []api.Conflict{{Model: c.model, ID: c.id, ObservedSyncID: now.Stamp}}
	return gaveUp{e}
}

// covered returns the values that the claim holds in row.
func (c *Claim) covered(row *read.Row) map[string]any {
	var values map[string]any
	_ = codec.Unmarshal(row.Data, &values) // the row has been decoded before
	for name, value := range values {
		if value == nil || !c.holds(name) {
			delete(values, name)
		}
	}
	return values
}

// holds reports whether the claim covers a field. Claims ignore the case of a name.
func (c *Claim) holds(field string) bool {
	return len(c.fields) == 0 || slices.ContainsFunc(c.fields, func(held string) bool { return strings.EqualFold(held, field) })
}

// isFinal reports whether err is, or is caused by, a refusal that no repeat would cure.
func isFinal(err error) bool {
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	return isRefusal && !refused.Retryable() && !saysNothingOfTheWrite(refused)
}
