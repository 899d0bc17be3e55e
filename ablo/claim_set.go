package ablo

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/surewrite/surewrite/ablo/internal/lease"
)

// maxSetAttempts bounds how often ClaimAll starts over to hold its rows as one participant.
const maxSetAttempts = 3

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
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	// One commit can name only one participant's claims. A lost reply during the
	// wait can move a row to another participant, and a new start mends that.
	for attempt := 1; ; attempt++ {
		set, err := m.claimEach(ctx, request, ids)
		if err != nil || attempt == maxSetAttempts || set.inOrder().shareParticipant() {
			return set, err
		}
		_ = set.Release() // a claim that stays behind runs out
	}
}

func (m *Model[T]) claimEach(ctx context.Context, request lease.Request, ids []string) (*ClaimSet[T], error) {
	set := &ClaimSet[T]{map[string]*Claim[T]{}, m.client.holder().Group(ctx, m.name, ids)}
	complete := false
	defer func() {
		if !complete {
			_ = set.Release() // the first error is the one to act on
		}
	}()
	for _, request.ID = range ids {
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

// Transact is [Claim.Transact] under all of the claims: if one is lost, nothing is written.
func (s *ClaimSet[T]) Transact(ctx context.Context, work func(context.Context, *Tx) error, opts ...CallOption) (Receipt, error) {
	return s.inOrder().transact(ctx, work, opts)
}

func (s *ClaimSet[T]) inOrder() claimList[T] {
	var list claimList[T]
	for _, id := range slices.Sorted(maps.Keys(s.claims)) {
		list = append(list, s.claims[id])
	}
	return list
}
