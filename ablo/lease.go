package ablo

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/ablo/internal/write"
)

// Lease is an exclusive hold on an id that needs no row: a lock. It is safe for
// concurrent use, and is renewed, lost and released as a [Claim] is.
type Lease struct {
	hold
	core *write.Claim
}

// Lease waits its turn for an id of the model, whether or not a row has it,
// and reads nothing:
//
//	lease, err := jobs.Lease(ctx, "nightly-report")
//	if err != nil {
//		return err
//	}
//	defer lease.Release()
//
// Do the work under [Lease.Context]. ctx, the options and the key are as for
// [Model.Claim], and a lease and a claim on one id exclude each other.
func (m *Model[T]) Lease(ctx context.Context, id string, opts ...ClaimOption) (*Lease, error) {
	return m.core.lease(ctx, id, opts)
}

func (m *anyModel) lease(ctx context.Context, id string, opts []ClaimOption) (*Lease, error) {
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	request.ID, request.ReadRow = id, nil
	held, err := m.client.writes.Lease(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Lease{hold{held.Lease}, held}, nil
}

// TryLease is [Model.Lease] without the wait. If the id is held, the error
// matches [ErrClaimed], and its [*Error] names the holder.
func (m *Model[T]) TryLease(ctx context.Context, id string, opts ...ClaimOption) (*Lease, error) {
	return m.core.lease(ctx, id, withoutWait(opts))
}

// Transact is [Client.Transact] under the lease: work's writes are applied only while it stands.
// work may create, read or write the row with the lease's id, and runs again if that has changed.
// Ablo checks a lease only on a write to that row. If work writes only others, one of the row's fields
// is set to its own value, and if there is no such row the call gives [ErrInvalid].
// Work that writes nothing does not check the lease.
// Keys and unknown outcomes are as for [Claim.Update], and Release settles them.
func (l *Lease) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return receiptOf(write.Claims{l.core}.Transact(ctx, engineWork(work), collect(opts)))
}

func withoutWait(opts []ClaimOption) []ClaimOption { return append(slices.Clip(opts), noWait) }

// hold has the methods that a Claim and a Lease share.
type hold struct{ lease *lease.Lease }

// ID returns the claim's id on the server.
func (h hold) ID() string { return h.lease.ID() }

// FenceToken returns a number that rises with each grant of the row, if the
// server gave one. Hand it to other systems that can refuse an older holder.
func (h hold) FenceToken() (token int64, ok bool) {
	if h.lease.Fence() == nil {
		return 0, false
	}
	return *h.lease.Fence(), true
}

// Context ends when the claim does. If the lease could not be renewed, its
// cause is [ErrClaimLost], and it ends before the server can grant the row again.
func (h hold) Context() context.Context { return h.lease.Context() }

// Release gives the row to the next in line. It runs on a bounded context of
// its own, so it works after the claim's has ended, and it is safe to call
// twice. If it fails, the lease runs out within one TTL. It first settles
// any write through the claim whose outcome is unknown, as [Claim.Refresh] does.
func (h hold) Release() error { return h.lease.Release() }

// Progress publishes details on the claim, where others see them as
// meta.progress. It also renews the lease and brings Waiting up to date.
func (h hold) Progress(ctx context.Context, details Fields) error {
	if err := h.lease.Err(); err != nil {
		return err
	}
	var encoded json.RawMessage
	if details != nil {
		var err error
		if encoded, err = rowjson.Encode(details); err != nil {
			return refusal.Invalid(err)
		}
	}
	return h.lease.Beat(ctx, encoded)
}

// Waiting returns how many wait for the row: this client's goroutines, and
// other clients as of the last heartbeat.
func (h hold) Waiting() int { return h.lease.Waiting() }
