package ablo_test

import (
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestFenceTokenRisesWithEachGrant(t *testing.T) {
	onClaimRig(t, "holders in turn", func(r claimRig) {
		var last int64
		for _, model := range []*ablo.Model[counter]{r.mine, r.rival, r.mine} {
			claim := r.hold(model, "0")
			token, ok := claim.FenceToken()
			if !ok || token <= last {
				r.Errorf("got token %d, %t after %d", token, ok, last)
			}
			last = token
			r.is(claim.Release(), nil)
		}
	})
}

func TestRefreshMovesTheClaimsRowAndGuard(t *testing.T) {
	onClaimRig(t, "after a write that ignored the claim", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		r.sim.Seed("counters", counter{ID: "0", Count: 5})
		r.equal("the count before", claim.Row().Data.Count, 0)

		row, err := claim.Refresh(r.Context())
		r.is(err, nil)
		r.equal("the counts after", []int{row.Data.Count, claim.Row().Data.Count}, []int{5, 5})
		_, err = claim.Update(r.Context(), ablo.Fields{"count": 6})
		r.is(err, nil)
		r.equal("the stored count", storedCount(r.sim, "0"), 6)
	})
}
