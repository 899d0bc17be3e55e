package ablo_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func (r claimRig) setOp(id string, count int) []ablo.Op {
	return []ablo.Op{r.mine.UpdateOp(id, ablo.Fields{"count": count})}
}

// incrementing is a transaction's work.
func (r claimRig) incrementing(ids ...string) func(context.Context, *ablo.Tx) error {
	return func(ctx context.Context, tx *ablo.Tx) error {
		for _, id := range ids {
			if err := r.mine.In(tx).Modify(ctx, id, increment); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r claimRig) wantCounts(want ...int) {
	r.Helper()
	r.equal("counts", []int{storedCount(r.sim, "0"), storedCount(r.sim, "1"), storedCount(r.sim, "2")}, want)
}

func TestFencedCommit(t *testing.T) {
	for name, prepare := range map[string]func(claimRig) *ablo.Claim[counter]{
		"whole row": func(r claimRig) *ablo.Claim[counter] { return r.hold(r.mine, "0") },
		"beside a later holder of other fields": func(r claimRig) *ablo.Claim[counter] {
			claim := r.hold(r.mine, "0", ablo.OnlyFields("count"))
			other := r.hold(ablo.NewModel[counter](r.sim.Client(), "counters"), "0", ablo.OnlyFields("id2"))
			r.is(errOnly(other.Commit(r.Context(), r.setOp("2", 0))), ablo.ErrInvalid) // the row has no such field to rewrite
			r.is(errOnly(other.Update(r.Context(), ablo.Fields{"id2": "x"})), nil)
			return claim
		},
	} {
		onClaimRig(t, name, func(r claimRig) {
			claim := prepare(r)
			for count := range 2 {
				receipt, err := claim.Commit(r.Context(), r.setOp("1", count))
				r.is(err, nil)
				r.equal("results and missing ids", []any{statusesOf(receipt), receipt.MissingIDs}, "[[applied] []]")
			}
			r.is(errOnly(claim.Transact(r.Context(), r.incrementing("1"))), nil)
			r.is(errOnly(claim.Commit(r.Context(), r.setOp("missing", 1))), ablo.ErrNotFound)
			r.sim.ExpireClaim("counters", "0")
			r.is(errOnly(claim.Commit(r.Context(), r.setOp("1", 9))), ablo.ErrClaimLost)
			r.wantCounts(0, 2, 0)
		})
	}
	onClaimRig(t, "a deleted row cannot carry the claim", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		r.is(errOnly(claim.Delete(r.Context())), nil)
		r.is(errOnly(claim.Commit(r.Context(), r.setOp("1", 9))), ablo.ErrInvalid)
		r.wantCounts(0, 0, 0)
	})
	onClaimRig(t, "limits", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		r.is(errOnly(claim.Commit(r.Context(), nil)), ablo.ErrInvalid)
		r.is(errOnly(claim.Commit(r.Context(), slices.Repeat(r.setOp("1", 9), 500))), ablo.ErrInvalid)
		r.is(errOnly(claim.Commit(r.Context(), slices.Repeat(r.setOp("1", 1), 499))), nil)
		r.is(errOnly(claim.Update(r.Context(), ablo.Fields{"count": 1})), nil)
		r.wantCounts(1, 1, 0)
	})
}

func TestTransactUnderClaims(t *testing.T) {
	onClaimRig(t, "all or nothing", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		r.is(errOnly(claim.Transact(r.Context(), r.incrementing("0", "missing"))), ablo.ErrNotFound)
		r.is(errOnly(claim.Transact(r.Context(), r.incrementing("0", "1"))), nil)
		r.equal("the claim's row", claim.Row().Data.Count, 1)
		r.wantCounts(1, 1, 0)
	})
	onClaimRig(t, "a set needs every claim", func(r claimRig) {
		set, err := r.mine.ClaimAll(r.Context(), []string{"0", "1"})
		r.is(err, nil)
		defer set.Release()
		r.is(errOnly(set.Transact(r.Context(), r.incrementing("0", "2"))), nil)
		r.sim.ExpireClaim("counters", "1")
		r.is(errOnly(set.Transact(r.Context(), r.incrementing("0", "2"))), ablo.ErrClaimLost)
		r.is(context.Cause(set.Context()), ablo.ErrClaimLost)
		r.wantCounts(1, 0, 1)
	})
	onClaimRig(t, "sets on a bad network", func(r claimRig) {
		loseOneInFive(r.sim)
		var workers sync.WaitGroup
		for range 12 {
			workers.Go(func() {
				set, err := r.mine.ClaimAll(r.Context(), []string{"0", "1"})
				if r.is(err, nil); err == nil {
					defer set.Release()
					r.is(errOnly(set.Transact(r.Context(), r.incrementing("0", "2"))), nil)
				}
			})
		}
		workers.Wait()
		r.wantCounts(12, 0, 12)
	})
}

func TestNestedClaimCalls(t *testing.T) {
	onClaimRig(t, "are refused and do not hang", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		nested := func() {
			r.is(errOnly(claim.Refresh(r.Context())), nil)
			r.is(errOnly(claim.Modify(r.Context(), increment)), ablo.ErrInvalid)
			r.is(errOnly(claim.Commit(r.Context(), r.setOp("1", 9))), ablo.ErrInvalid)
			r.is(errOnly(claim.Transact(r.Context(), r.incrementing("1"))), ablo.ErrInvalid)
		}
		r.is(errOnly(claim.Modify(r.Context(), func(c *counter) error {
			var hop sync.WaitGroup
			hop.Go(nested)
			hop.Wait()
			return increment(c)
		})), nil)
		r.is(errOnly(claim.Transact(r.Context(), func(ctx context.Context, tx *ablo.Tx) error {
			nested()
			return r.incrementing("0")(ctx, tx)
		})), nil)
		r.wantCounts(2, 0, 0)
	})
	onClaimRig(t, "other goroutines wait", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		var workers sync.WaitGroup
		for i := range 10 {
			workers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				r.is(errOnly(claim.Refresh(r.Context())), nil)
				r.is(errOnly(claim.Modify(r.Context(), func(c *counter) error { time.Sleep(time.Second); return increment(c) })), nil)
			})
		}
		workers.Wait()
		r.wantCounts(10, 0, 0)
	})
}

func TestLease(t *testing.T) {
	onClaimRig(t, "an id with no row", func(r claimRig) {
		first, err := r.mine.Lease(r.Context(), "lock")
		r.is(err, nil)
		r.is(errOnly(r.rival.TryLease(r.Context(), "lock")), ablo.ErrClaimed)
		time.AfterFunc(5*time.Minute, func() { _ = first.Release() })
		began := time.Now()
		second, err := r.rival.Lease(r.Context(), "lock")
		r.is(err, nil)
		older, _ := first.FenceToken()
		newer, _ := second.FenceToken()
		r.equal("waited, and the token rose", time.Since(began) >= 5*time.Minute && newer > older, true)
		r.is(second.Release(), nil)
		r.wantLeft(0, 0)
	})
}

func TestHoldersThatWaitForEachOtherDoNotWaitForEver(t *testing.T) {
	onClaimRig(t, "one gives up and the other goes on", func(r claimRig) {
		var (
			holders sync.WaitGroup
			errs    [2]error
			began   = time.Now()
		)
		for i, m := range []*ablo.Model[counter]{r.mine, r.rival} {
			outer := r.hold(m, []string{"0", "1"}[i])
			holders.Go(func() {
				defer outer.Release()
				time.Sleep(time.Second)
				errs[i] = m.WithClaim(outer.Context(), []string{"1", "0"}[i], func(context.Context, *ablo.Claim[counter]) error { return nil })
			})
		}
		holders.Wait()
		r.is(errors.Join(errs[:]...), ablo.ErrClaimed)
		r.equal("within the limit", time.Since(began) < 65*time.Second, true)
	})
}

func TestRowIsNotClaimedUnderTwoNames(t *testing.T) {
	onClaimRig(t, "by key and by typename", func(r claimRig) {
		r.hold(r.mine, "0")
		r.is(errOnly(ablo.NewModel[counter](r.mine.Client(), "Counter").TryClaim(r.Context(), "0")), ablo.ErrInvalid)
		lease, err := ablo.NewModel[counter](r.mine.Client(), "others").TryLease(r.Context(), "0")
		if r.is(err, nil); err == nil {
			r.is(lease.Release(), nil)
		}
	}, ablotest.WithSchema(ablotest.Model{Key: "counters", Typename: "Counter"}, ablotest.Model{Key: "others"}))
}
