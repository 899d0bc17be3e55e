package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite/ablo/internal/write"
)

// Claim is an exclusive hold on one row. It is safe for concurrent use.
//
// It lasts until [Claim.Release], until the context that it was taken with
// ends, or until it cannot be renewed. Do the work under [Claim.Context], and
// write through the claim: the model's own methods are refused like any rival's.
type Claim[T any] struct {
	hold
	model *anyModel
	core  *write.Claim
}

// typedClaim takes the two results of a call that returns the engine's claim.
func typedClaim[T any](m *Model[T], c *write.Claim, err error) (*Claim[T], error) {
	if err != nil {
		return nil, err
	}
	return &Claim[T]{hold{c.Lease}, m.core, c}, nil
}

// Claim waits its turn for a row, and returns it held and freshly read:
//
//	claim, err := tasks.Claim(ctx, id)
//	if err != nil {
//		return err
//	}
//	defer claim.Release()
//
// ctx bounds the wait and the hold alike; [MaxWait] bounds the wait alone. A
// missing row gives [ErrNotFound]. The client needs an sk_ key or [WithExclusiveKey].
//
// Claiming a row again under its own claim's context is an error, since the call would wait for itself.
// A client's goroutines get a row in the order in which they asked. Once one has run out of time, and
// until the line is empty, those that have waited for half of their time let the others go first.
func (m *Model[T]) Claim(ctx context.Context, id string, opts ...ClaimOption) (*Claim[T], error) {
	claim, err := m.core.claim(ctx, id, opts)
	return typedClaim(m, claim, err)
}

func (m *anyModel) claim(ctx context.Context, id string, opts []ClaimOption) (*write.Claim, error) {
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	request.ID = id
	return m.client.writes.Claim(ctx, request, m.checkFit)
}

// TryClaim is [Model.Claim] without the wait. If the row is held, the error
// matches [ErrClaimed], and its [*Error] names the holder.
func (m *Model[T]) TryClaim(ctx context.Context, id string, opts ...ClaimOption) (*Claim[T], error) {
	return m.Claim(ctx, id, withoutWait(opts)...)
}

// WithClaim runs work under a claim and its context, and releases the claim
// however work ends. It returns work's error: a failed release would not undo
// the work, and only makes the next holder wait for the TTL.
func (m *Model[T]) WithClaim(ctx context.Context, id string, work func(context.Context, *Claim[T]) error, opts ...ClaimOption) error {
	return m.core.withClaim(ctx, id, func(ctx context.Context, c *write.Claim) error { return work(ctx, &Claim[T]{hold{c.Lease}, m.core, c}) }, opts)
}

func (m *anyModel) withClaim(ctx context.Context, id string, work func(context.Context, *write.Claim) error, opts []ClaimOption) error {
	claim, err := m.claim(ctx, id, opts)
	if err != nil {
		return err
	}
	defer claim.Lease.Release()
	err = work(claim.Lease.Context(), claim)
	lost := errors.Is(context.Cause(claim.Lease.Context()), ErrClaimLost)
	if lost && errors.Is(err, context.Canceled) && !errors.Is(err, ErrClaimLost) && !errors.Is(err, ErrOutcomeUnknown) {
		return fmt.Errorf("%w: %w", ErrClaimLost, err)
	}
	return err
}

// Row returns a copy of the row as it was at the grant, with the claim's own writes applied.
func (c *Claim[T]) Row() Row[T] {
	row, _ := c.typed(c.core.Row(), nil) // the claim keeps only a row that fits
	return row
}

// typed takes the two results of a call that returns the claim's row.
func (c *Claim[T]) typed(stored rawRow, err error) (Row[T], error) {
	if err != nil {
		return Row[T]{}, err
	}
	return typedRow[T](c.model.decodeRow(stored))
}

// Update sets fields of the claimed row. Like every write under a claim, it
// carries the claim's id, fence token and stamp, and gives [ErrClaimLost] once
// the claim has ended. [ErrStale] means that the row changed in spite of the
// claim; [Claim.Row] then shows how.
//
// Writes under a claim take no idempotency key, since keys belong to one
// participant and the next holder is another. A job that may run twice should
// look at [Claim.Row] to see whether it is done. After an unknown outcome,
// call [Claim.Refresh], which settles the write, and look at the row.
func (c *Claim[T]) Update(ctx context.Context, set Fields, opts ...CallOption) (Receipt, error) {
	return receiptOf(c.core.Update(ctx, c.model.updateOp(c.core.Row().ID, set).core, collect(opts)))
}

// Modify is [Model.Modify] on the claimed row, with no need to read it first.
// If someone else has changed what the claim covers, it gives [ErrStale] and
// does not run change again, because the caller decided on the old row.
// Other writes through the claim wait until Modify returns. Once change has run for
// 10 seconds they give [ErrInvalid], so one that is nested in it cannot hang.
func (c *Claim[T]) Modify(ctx context.Context, change func(*T) error, opts ...CallOption) (Row[T], error) {
	return c.typed(c.core.Modify(ctx, c.model.editor(anyChange(change), new(anyRow)), collect(opts)))
}

// Delete removes the claimed row. The claim is still to be released.
func (c *Claim[T]) Delete(ctx context.Context, opts ...CallOption) (Receipt, error) {
	return receiptOf(c.core.Delete(ctx, collect(opts)))
}

// Commit is [Client.Commit] under the claim: it is guarded on the claimed row,
// and applies nothing once the claim is lost. If no operation is for the claimed
// row, an update that sets a held field to its own value is added to carry the
// claim. It counts towards the limit of 500, and is left out of Receipt.Results.
// If the row is gone or has no such field, the commit gives [ErrInvalid].
//
// Times, JSON, text fields and counters are never used for that update, since they may not survive
// being written back. A row that another job of this client has claimed gives [ErrClaimed], unless the
// two claims are of one [ClaimSet], one was taken under the other's context, or ctx is that claim's
// context.
func (c *Claim[T]) Commit(ctx context.Context, ops []Op, opts ...CallOption) (Receipt, error) {
	return receiptOf(c.core.Commit(ctx, engineOps(ops), collect(opts)))
}

// Transact is [Client.Transact] under the claim: work's writes, to any rows, are
// applied together and only while the claim stands. If someone else has changed
// what the claim covers, it gives [ErrStale] and does not run work again.
// Keys and unknown outcomes are as for [Claim.Update].
//
// Inside work, write through [Model.In]. A write through the claim gives [ErrInvalid],
// at once if it has work's context, and otherwise as in [Claim.Modify].
func (c *Claim[T]) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return receiptOf(write.Claims{c.core}.Transact(ctx, engineWork(work), collect(opts)))
}

// Refresh reads the row again, and guards later writes on that read. It first
// settles any write through the claim whose outcome was unknown, sending it again
// if need be, so the row shows whether that was applied. It also works inside [Claim.Modify] and [Claim.Transact].
func (c *Claim[T]) Refresh(ctx context.Context, opts ...CallOption) (Row[T], error) {
	return c.typed(c.core.Refresh(ctx, collect(opts).Options))
}

// JSON returns the whole row, with the claim's own writes applied and the fields
// that T lacks. It makes a request only if a write left the row in doubt. A row
// that was deleted gives [ErrNotFound].
func (c *Claim[T]) JSON(ctx context.Context) (json.RawMessage, error) {
	return c.core.JSON(ctx)
}

// ClaimSet is a hold on several rows, which are kept or lost together.
type ClaimSet[T any] struct {
	claims map[string]*Claim[T]
	core   *write.ClaimSet
}

// ClaimAll claims several rows. It takes them in the order of their ids, so
// calls that overlap cannot deadlock, and if it fails it leaves none held.
// [MaxWait] bounds the wait for all of them together.
func (m *Model[T]) ClaimAll(ctx context.Context, ids []string, opts ...ClaimOption) (*ClaimSet[T], error) {
	request, err := m.core.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	held, err := m.core.client.writes.ClaimAll(ctx, request, ids, m.core.checkFit)
	if err != nil {
		return nil, err
	}
	set := &ClaimSet[T]{map[string]*Claim[T]{}, held}
	for _, c := range held.Claims {
		set.claims[c.Row().ID], _ = typedClaim(m, c, nil)
	}
	return set, nil
}

// Claim returns the claim on one of the rows, or nil for a row that is not in the set.
func (s *ClaimSet[T]) Claim(id string) *Claim[T] { return s.claims[id] }

// Context ends when any of the claims is lost, with cause [ErrClaimLost], and ends the others with it.
func (s *ClaimSet[T]) Context() context.Context { return s.core.Group }

// Release releases every claim, and returns the first failure. It is safe to call twice.
func (s *ClaimSet[T]) Release() error { return s.core.Group.Release() }

// Transact is [Claim.Transact] under all of the claims: if one is lost, nothing is written.
//
// One commit can name the claims of only one participant. If lost replies kept ClaimAll from holding
// its rows as one, Transact gives [ErrInvalid] and runs nothing. Release the set, and claim it again.
func (s *ClaimSet[T]) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return receiptOf(s.core.Claims.Transact(ctx, engineWork(work), collect(opts)))
}
