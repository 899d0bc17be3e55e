package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Claim is an exclusive hold on one row. It is safe for concurrent use.
//
// It lasts until [Claim.Release], until the context that it was taken with
// ends, or until it cannot be renewed. Do the work under [Claim.Context], and
// write through the claim: the model's own methods are refused like any rival's.
type Claim[T any] struct {
	model  *Model[T]
	id     string // of the row
	fields []string
	lease  *lease.Lease

	writing chan struct{} // a lock: each write is guarded on the one before
	fence   *int64        // the token that writes carry; guarded by writing
	behind  bool          // stored could not be brought up to date; guarded by writing
	stored  atomic.Pointer[rawRow]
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
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	request.ID = id
	held, err := m.client.holder().Acquire(ctx, request)
	if err != nil {
		return nil, m.explainHidden(ctx, nil, request.ID, claimError(err))
	}
	return m.newClaim(held, request)
}

// TryClaim is [Model.Claim] without the wait. If the row is held, the error
// matches [ErrClaimed], and its [*Error] names the holder.
func (m *Model[T]) TryClaim(ctx context.Context, id string, opts ...ClaimOption) (*Claim[T], error) {
	return m.Claim(ctx, id, append(slices.Clip(opts), noWait)...)
}

// WithClaim runs work under a claim and its context, and releases the claim
// however work ends. It returns work's error: a failed release would not undo
// the work, and only makes the next holder wait for the TTL.
func (m *Model[T]) WithClaim(ctx context.Context, id string, work func(context.Context, *Claim[T]) error, opts ...ClaimOption) error {
	claim, err := m.Claim(ctx, id, opts...)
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
	refusal, own := errors.AsType[*lease.Refusal](err)
	if !own {
		return err
	}
	e := errorIn(pipeline.Result{Header: http.Header{}}, refusal.Code, refusal.Message)
	e.HeldBy, e.HeldByClaim = cmp.Or(refusal.Blocker.HeldBy, "this client"), refusal.Blocker.HeldByClaim
	return e
}

// newClaim gives a lease its row, or releases it.
func (m *Model[T]) newClaim(held *lease.Lease, request lease.Request) (_ *Claim[T], err error) {
	c := &Claim[T]{model: m, id: request.ID, fields: request.Fields, lease: held, writing: make(chan struct{}, 1), fence: held.Fence()}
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

// ID returns the claim's id on the server.
func (c *Claim[T]) ID() string { return c.lease.ID() }

// FenceToken returns a number that rises with each grant of the row, if the
// server gave one. Hand it to other systems that can refuse an older holder.
func (c *Claim[T]) FenceToken() (token int64, ok bool) {
	if c.lease.Fence() == nil {
		return 0, false
	}
	return *c.lease.Fence(), true
}

// Row returns a copy of the row as it was at the grant, with the claim's own writes applied.
func (c *Claim[T]) Row() Row[T] {
	row, _ := c.model.decodeRow(*c.stored.Load()) // store has decoded it once
	return row
}

// Context ends when the claim does. If the lease could not be renewed, its
// cause is [ErrClaimLost], and it ends before the server can grant the row again.
func (c *Claim[T]) Context() context.Context { return c.lease.Context() }

// Release gives the row to the next in line. It runs on a bounded context of
// its own, so it works after the claim's has ended, and it is safe to call
// twice. If it fails, the lease runs out within one TTL.
func (c *Claim[T]) Release() error { return c.lease.Release() }

// Progress publishes details on the claim, where others see them as
// meta.progress. It also renews the lease and brings [Claim.Waiting] up to date.
func (c *Claim[T]) Progress(ctx context.Context, details Fields) error {
	if err := c.lease.Err(); err != nil {
		return err
	}
	var encoded json.RawMessage
	if details != nil {
		var err error
		if encoded, err = rowjson.Encode(details); err != nil {
			return invalid(err)
		}
	}
	return c.lease.Beat(ctx, encoded)
}

// Waiting returns how many wait for the row: this client's goroutines, and
// other clients as of the last heartbeat.
func (c *Claim[T]) Waiting() int { return c.lease.Waiting() }

// ClaimSet is a hold on several rows, which are kept or lost together.
type ClaimSet[T any] struct {
	claims map[string]*Claim[T]
	group  *lease.Group
}

// ClaimAll claims several rows. It takes them in the order of their ids, so
// calls that overlap cannot deadlock, and if it fails it leaves none held.
// [MaxWait] bounds the wait for all of them together.
func (m *Model[T]) ClaimAll(ctx context.Context, ids []string, opts ...ClaimOption) (*ClaimSet[T], error) {
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, invalid(errors.New("ClaimAll needs at least one row id"))
	}
	for _, id := range ids {
		if err := m.checkRow(id); err != nil {
			return nil, invalid(err)
		}
	}
	set := &ClaimSet[T]{map[string]*Claim[T]{}, m.client.holder().Group(ctx, request, ids)}
	complete := false
	defer func() {
		if !complete {
			_ = set.Release() // the first error is the one to act on
		}
	}()
	for _, request.ID = range slices.Compact(slices.Sorted(slices.Values(ids))) {
		held, err := set.group.Acquire(request)
		if err != nil {
			return nil, m.explainHidden(ctx, nil, request.ID, claimError(err))
		}
		if set.claims[request.ID], err = m.newClaim(held, request); err != nil {
			return nil, err
		}
	}
	complete = true
	return set, nil
}

// Claim returns the claim on one of the rows, or nil for a row that is not in the set.
func (s *ClaimSet[T]) Claim(id string) *Claim[T] { return s.claims[id] }

// Context ends when any of the claims is lost, with cause [ErrClaimLost], and ends the others with it.
func (s *ClaimSet[T]) Context() context.Context { return s.group }

// Release releases every claim, and returns the first failure. It is safe to call twice.
func (s *ClaimSet[T]) Release() error { return s.group.Release() }
