package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Claim is an exclusive hold on one row. It is safe for concurrent use.
//
// It lasts until [Claim.Release], until the context that it was taken with
// ends, or until it cannot be renewed. Do the work under [Claim.Context], and
// write through the claim: the model's own methods are refused like any rival's.
type Claim[T any] struct {
	hold
	core *anyClaim
}

// typedClaim takes the two results of a call that returns an anyClaim.
func typedClaim[T any](c *anyClaim, err error) (*Claim[T], error) {
	if err != nil {
		return nil, err
	}
	return &Claim[T]{c.hold, c}, nil
}

// anyClaim is a [Claim] without its type parameter, so that it is compiled once and not for each T.
type anyClaim struct {
	hold
	model  *anyModel
	id     string // of the row
	fields []string

	writing  chan struct{} // a lock: each write is guarded on the one before
	fence    *int64        // the token that writes carry; guarded by writing
	behind   bool          // stored could not be brought up to date; guarded by writing
	deciding atomic.Bool   // the holder of writing is running a function of the caller's
	stored   atomic.Pointer[rawRow]
	doubts   doubtfulWrites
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
func (m *Model[T]) Claim(ctx context.Context, id string, opts ...ClaimOption) (*Claim[T], error) {
	return typedClaim[T](m.core.claim(ctx, id, opts))
}

func (m *anyModel) claim(ctx context.Context, id string, opts []ClaimOption) (*anyClaim, error) {
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	request.ID = id
	if err := m.client.newWrite(options{}).awaitOwnWrites(ctx, m.name, id); err != nil {
		return nil, err
	}
	held, err := m.client.holder().Acquire(ctx, request)
	if err != nil {
		return nil, m.explainHidden(ctx, nil, request.ID, claimError(err))
	}
	return m.newClaim(held, request)
}

// TryClaim is [Model.Claim] without the wait. If the row is held, the error
// matches [ErrClaimed], and its [*Error] names the holder.
func (m *Model[T]) TryClaim(ctx context.Context, id string, opts ...ClaimOption) (*Claim[T], error) {
	return typedClaim[T](m.core.claim(ctx, id, withoutWait(opts)))
}

// WithClaim runs work under a claim and its context, and releases the claim
// however work ends. It returns work's error: a failed release would not undo
// the work, and only makes the next holder wait for the TTL.
func (m *Model[T]) WithClaim(ctx context.Context, id string, work func(context.Context, *Claim[T]) error, opts ...ClaimOption) error {
	return m.core.withClaim(ctx, id, func(ctx context.Context, c *anyClaim) error { return work(ctx, &Claim[T]{c.hold, c}) }, opts)
}

func (m *anyModel) withClaim(ctx context.Context, id string, work func(context.Context, *anyClaim) error, opts []ClaimOption) error {
	claim, err := m.claim(ctx, id, opts)
	if err != nil {
		return err
	}
	defer claim.Release()
	err = work(claim.Context(), claim)
	lost := errors.Is(context.Cause(claim.Context()), ErrClaimLost)
	if lost && errors.Is(err, context.Canceled) && !errors.Is(err, ErrClaimLost) && !errors.Is(err, ErrOutcomeUnknown) {
		return fmt.Errorf("%w: %w", ErrClaimLost, err)
	}
	return err
}

// claimError gives the client's own refusal to wait the form of the server's.
func claimError(err error) error {
	refused, own := errors.AsType[*lease.Refusal](err)
	if !own {
		return err
	}
	e := refusal.In(pipeline.Result{Header: http.Header{}}, refused.Code, refused.Message)
	e.HeldBy, e.HeldByClaim = cmp.Or(refused.Blocker.HeldBy, "this client"), refused.Blocker.HeldByClaim
	return e
}

// newClaim gives a lease its row, or releases it.
func (m *anyModel) newClaim(held *lease.Lease, request lease.Request) (_ *anyClaim, err error) {
	c := &anyClaim{model: m, id: request.ID, fields: request.Fields, hold: hold{held}, writing: make(chan struct{}, 1), fence: held.Fence()}
	held.BeforeRelease(c.settleForRelease)
	complete := false
	defer func() { // also after a panic in the caller's UnmarshalJSON
		if !complete {
			_ = c.Release() // the first error is the one to act on
		}
	}()
	if snapshot := held.Snapshot(); snapshot != nil && len(snapshot.Data) > 0 && snapshot.Data[0] == '{' {
		err = c.store(rawRow{ID: c.id, Data: snapshot.Data, Stamp: snapshot.ReadAt})
	} else {
		err = c.read(held.Context(), pipeline.Options{})
	}
	if err == nil {
		err = held.Err()
	}
	if err != nil {
		return nil, err
	}
	complete = true
	return c, nil
}

// Row returns a copy of the row as it was at the grant, with the claim's own writes applied.
func (c *Claim[T]) Row() Row[T] {
	row, _ := typedRow[T](c.core.row(), nil)
	return row
}

func (c *anyClaim) row() anyRow {
	row, _ := c.model.decodeRow(*c.stored.Load()) // store has decoded it once
	return row
}
