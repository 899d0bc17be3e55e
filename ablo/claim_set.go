package ablo

import (
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
)

// maxSetAttempts bounds how often ClaimAll starts over to hold its rows as one participant.
const maxSetAttempts = 3

// ClaimSet is a hold on several rows, which are kept or lost together.
type ClaimSet[T any] struct {
	claims map[string]*Claim[T]
	heldRows
}

// heldRows is a [ClaimSet] without its type parameter, so that it is compiled once and not for each T.
type heldRows struct {
	list  claimList // in the order of the ids
	group *lease.Group
}

// ClaimAll claims several rows. It takes them in the order of their ids, so
// calls that overlap cannot deadlock, and if it fails it leaves none held.
// [MaxWait] bounds the wait for all of them together.
func (m *Model[T]) ClaimAll(ctx context.Context, ids []string, opts ...ClaimOption) (*ClaimSet[T], error) {
	held, err := m.core.claimAll(ctx, ids, opts)
	if err != nil {
		return nil, err
	}
	set := &ClaimSet[T]{map[string]*Claim[T]{}, *held}
	for _, c := range held.list {
		set.claims[c.id] = &Claim[T]{c.hold, c}
	}
	return set, nil
}

func (m *anyModel) claimAll(ctx context.Context, ids []string, opts []ClaimOption) (*heldRows, error) {
	request, err := m.claimRequest(opts)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, refusal.Invalid(errors.New("ClaimAll needs at least one row id"))
	}
	for _, id := range ids {
		if err := m.checkRow(id); err != nil {
			return nil, refusal.Invalid(err)
		}
		if err := m.client.newWrite(options{}).awaitOwnWrites(ctx, m.name, id); err != nil {
			return nil, err
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	// One commit can name only one participant's claims. A lost reply during the
	// wait can move a row to another participant, and a new start mends that.
	for attempt := 1; ; attempt++ {
		set, err := m.claimEach(ctx, request, ids)
		if err != nil || attempt == maxSetAttempts || set.list.shareParticipant() {
			return set, err
		}
		_ = set.group.Release() // a claim that stays behind runs out
	}
}

func (m *anyModel) claimEach(ctx context.Context, request lease.Request, ids []string) (*heldRows, error) {
	set := &heldRows{group: m.client.holder().Group(ctx, m.name, ids)}
	complete := false
	defer func() {
		if !complete {
			_ = set.group.Release() // the first error is the one to act on
		}
	}()
	for _, request.ID = range ids {
		held, err := set.group.Acquire(request)
		if err != nil {
			return nil, m.explainHidden(ctx, nil, request.ID, claimError(err))
		}
		claim, err := m.newClaim(held, request)
		if err != nil {
			return nil, err
		}
		set.list = append(set.list, claim)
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

// Transact is [Claim.Transact] under all of the claims: if one is lost, nothing is written.
func (s *ClaimSet[T]) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return s.list.transact(ctx, work, opts)
}
