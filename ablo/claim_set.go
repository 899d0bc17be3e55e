package ablo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// ClaimSet is a hold on several rows, which are kept or lost together.
type ClaimSet[T any] struct {
	claims  map[string]*Claim[T]
	ctx     context.Context
	release func() error
}

// ClaimAll claims several rows. It takes them in the order of their ids, so
// calls that overlap cannot deadlock, and if it fails it leaves none held.
// [MaxWait] bounds the wait for all of them together.
func (m *Model[T]) ClaimAll(ctx context.Context, ids []string, opts ...ClaimOption) (*ClaimSet[T], error) {
	o, err := collectClaimOptions(opts)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, invalid(errors.New("ClaimAll needs at least one row id"))
	}
	rows := make([]rowKey, len(ids))
	for i, id := range ids {
		rows[i] = keyOf(m.name, id)
		if err := pipeline.CheckSegment("row id", id); err != nil {
			return nil, invalid(err)
		}
	}
	if h := m.client.holder(); !m.client.settings.exclusiveKey {
		outer, _ := ctx.Value(preferredIdentity{h}).(*identity)
		ctx = context.WithValue(ctx, preferredIdentity{h}, h.identities.forRows(outer, rows...))
	}
	marks := map[heldBy]*lease{}
	shared, end := context.WithCancelCause(ctx)
	set := &ClaimSet[T]{claims: map[string]*Claim[T]{}, ctx: insideClaims{shared, marks}}
	set.release = sync.OnceValue(func() error {
		// Marked first, so that they do not look abandoned and break up other claims' heartbeats.
		for _, claim := range set.claims {
			claim.lease.keeper.markReleasing(claim.lease)
		}
		end(nil)
		var releases relay.Group
		releases.SetLimit(maxParallelRequests)
		for claim := range maps.Values(set.claims) {
			releases.Go(claim.Release)
		}
		return releases.Wait()
	})
	complete := false
	defer func() {
		if !complete {
			_ = set.Release() // the first error is the one to act on
		}
	}()
	o.onLoss = func() { end(ErrClaimLost) }
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		claim, err := m.claim(set.ctx, id, o)
		if err != nil {
			return nil, err
		}
		set.claims[id], marks[heldBy{claim.lease.holder, keyOf(m.name, id)}] = claim, claim.lease
	}
	complete = true
	return set, nil
}

// Claim returns the claim on one of the rows, or nil for a row that is not in the set.
func (s *ClaimSet[T]) Claim(id string) *Claim[T] { return s.claims[id] }

// Context ends when any of the claims is lost, with cause [ErrClaimLost], and ends the others with it.
func (s *ClaimSet[T]) Context() context.Context { return s.ctx }

// Release releases every claim, and returns the first failure. It is safe to call twice.
func (s *ClaimSet[T]) Release() error { return s.release() }

// insideClaims is a context that is inside several claims at once.
type insideClaims struct {
	context.Context
	marks map[heldBy]*lease
}

func (c insideClaims) Value(key any) any {
	if mark, ok := key.(heldBy); ok && c.marks[mark] != nil {
		return c.marks[mark]
	}
	return c.Context.Value(key)
}
