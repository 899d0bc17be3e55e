package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Claim is a lease with the row that it holds. Its writes carry the lease, and are guarded on that row.
type Claim struct {
	Lease  *lease.Lease
	client *Client
	model  string
	id     string // of the row
	fields []string
	// checkFit refuses a row that the caller's type cannot hold.
	checkFit func(read.Row) error

	writing chan struct{} // a lock: each write is guarded on the one before
	fence   *int64        // the token that writes carry; guarded by writing
	behind  bool          // stored could not be brought up to date; guarded by writing
	// decidingSince is set while the holder of writing runs a function of the caller's.
	decidingSince atomic.Pointer[time.Time]
	stored        atomic.Pointer[read.Row]
	doubts        doubtfulWrites
}

// Lease acquires the id that request names, and reads nothing. The claim keeps no row.
func (c *Client) Lease(ctx context.Context, request lease.Request) (*Claim, error) {
	held, err := c.acquire(ctx, request)
	if err != nil {
		return nil, err
	}
	return c.claimOf(held, request, nil), nil
}

func (c *Client) claimOf(held *lease.Lease, request lease.Request, checkFit func(read.Row) error) *Claim {
	claim := &Claim{
		client: c, model: request.Model, id: request.ID, fields: request.Fields, checkFit: checkFit,
		Lease: held, writing: make(chan struct{}, 1), fence: held.Fence(),
	}
	held.BeforeRelease(claim.settleForRelease)
	return claim
}

// keepsRow is false for a claim that [Client.Lease] made.
func (c *Claim) keepsRow() bool { return c.checkFit != nil }

func (c *Client) acquire(ctx context.Context, request lease.Request) (*lease.Lease, error) {
	if err := c.checkOneName(ctx, request.Model, request.ID); err != nil {
		return nil, err
	}
	held, err := c.Holder().Acquire(ctx, request)
	if err != nil {
		return nil, c.explainHidden(ctx, nil, request.Model, request.ID, claimError(err))
	}
	return held, nil
}

// checkOneName refuses a row that the client has claimed under its model's other name.
// The client would take them for two rows, and the server grants one participant both.
func (c *Client) checkOneName(ctx context.Context, model, id string) error {
	claimed, err := c.asClaimed(ctx, model, id)
	if err == nil && claimed != rowid.Of(model, id) {
		return refusal.Invalid(fmt.Errorf("row %q is claimed as %q too, which is the same model as %q: give NewModel the model's key everywhere", id, claimed.Model, model))
	}
	return err
}

// asClaimed names a row as the client's claim on it does, if there is one. A model has two names: its key and its typename.
func (c *Client) asClaimed(ctx context.Context, model, id string) (rowid.Row, error) {
	row := rowid.Of(model, id)
	for _, other := range c.Holder().OtherModelsWith(row) {
		if same, err := c.Names.Same(ctx, model, other); same || err != nil {
			return rowid.Of(other, id), err
		}
	}
	return row, nil
}

// Claim acquires the row that request names.
func (c *Client) Claim(ctx context.Context, request lease.Request, checkFit func(read.Row) error) (*Claim, error) {
	if err := c.NewWrite(Options{}).awaitOwnWrites(ctx, request.Model, request.ID); err != nil {
		return nil, err
	}
	held, err := c.acquire(ctx, request)
	if err != nil {
		return nil, err
	}
	return c.newClaim(held, request, checkFit)
}

// Row returns the row as it was at the grant, with the claim's own writes applied.
func (c *Claim) Row() read.Row { return *c.stored.Load() }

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
func (c *Client) newClaim(held *lease.Lease, request lease.Request, checkFit func(read.Row) error) (_ *Claim, err error) {
	claim := c.claimOf(held, request, checkFit)
	complete := false
	defer func() { // also after a panic in the caller's UnmarshalJSON
		if !complete {
			_ = held.Release() // the first error is the one to act on
		}
	}()
	if snapshot := held.Snapshot(); snapshot != nil && len(snapshot.Data) > 0 && snapshot.Data[0] == '{' {
		err = claim.store(read.Row{ID: claim.id, Data: snapshot.Data, Stamp: snapshot.ReadAt})
	} else {
		err = claim.read(held.Context(), pipeline.Options{})
	}
	if err == nil {
		err = held.Err()
	}
	if err != nil {
		return nil, err
	}
	complete = true
	return claim, nil
}

// maxSetAttempts bounds how often ClaimAll starts over to hold its rows as one participant.
const maxSetAttempts = 3

// ClaimSet is claims that are kept or lost together.
type ClaimSet struct {
	Claims Claims // in the order of the ids
	Group  *lease.Group
}

// ClaimAll claims rows in the order of their ids, all or none.
func (c *Client) ClaimAll(ctx context.Context, request lease.Request, ids []string, checkFit func(read.Row) error) (*ClaimSet, error) {
	if len(ids) == 0 {
		return nil, refusal.Invalid(errors.New("ClaimAll needs at least one row id"))
	}
	for _, id := range ids {
		if err := rowid.Check(request.Model, id); err != nil {
			return nil, refusal.Invalid(err)
		}
		if err := c.NewWrite(Options{}).awaitOwnWrites(ctx, request.Model, id); err != nil {
			return nil, err
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	// One commit can name only one participant's claims. A lost reply during the
	// wait can move a row to another participant, and a new start mends that.
	for attempt := 1; ; attempt++ {
		set, err := c.claimEach(ctx, request, ids, checkFit)
		if err != nil || attempt == maxSetAttempts || set.Claims.shareParticipant() {
			return set, err
		}
		_ = set.Group.Release() // a claim that stays behind runs out
	}
}

func (c *Client) claimEach(ctx context.Context, request lease.Request, ids []string, checkFit func(read.Row) error) (*ClaimSet, error) {
	set := &ClaimSet{Group: c.Holder().Group(ctx, request.Model, ids)}
	complete := false
	defer func() {
		if !complete {
			_ = set.Group.Release() // the first error is the one to act on
		}
	}()
	for _, request.ID = range ids {
		if err := c.checkOneName(ctx, request.Model, request.ID); err != nil {
			return nil, err
		}
		held, err := set.Group.Acquire(request)
		if err != nil {
			return nil, c.explainHidden(ctx, nil, request.Model, request.ID, claimError(err))
		}
		claim, err := c.newClaim(held, request, checkFit)
		if err != nil {
			return nil, err
		}
		set.Claims = append(set.Claims, claim)
	}
	complete = true
	return set, nil
}

// explainHidden rewrites a refusal that a minted participant got for a row, if
// its scope is the cause. as is that participant, or nil if it is not at hand.
func (c *Client) explainHidden(ctx context.Context, as *pipeline.Pipeline, model, id string, err error) error {
	refused, isRefusal := err.(*refusal.Error) //nolint:errorlint // a wrapper may carry an outcome, which must stay
	if !isRefusal || c.ExclusiveKey {
		return err
	}
	explained := *refused
	if refused.Code == refusal.CodeCapabilityScopeDenied {
		explained.Message = "the client's minted participant is denied, and the row may be hidden from it: " + mint.Advice + ": " + refused.Message
		return &explained
	}
	// A scoped client must not learn which rows other tenants have.
	if !errors.Is(err, pipeline.ErrNotFound) || refused.Code == refusal.CodeClaimNotFound || c.Scoped {
		return err
	}
	_, keyErr := read.Reader{Pipe: c.Pipe, Options: pipeline.Options{}}.Row(ctx, model, id)
	if errors.Is(keyErr, pipeline.ErrNotFound) {
		return err
	}
	if keyErr != nil {
		return fmt.Errorf("ablo: row %q is missing, or hidden from the client's participant (see WithParticipant), and a read to tell which failed: %w", id, keyErr)
	}
	if as != nil {
		_, again := read.Reader{Pipe: as, Options: pipeline.Options{}}.Row(ctx, model, id)
		if again == nil {
			return err // the row was created in between, or another row is the missing one
		}
	}
	explained.Code, explained.Message = refusal.CodeCapabilityScopeDenied, mint.HiddenRow(model, id)
	return &explained
}
