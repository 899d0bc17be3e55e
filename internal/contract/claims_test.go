package contract

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

var claimScenarios = []scenario{
	{
		name:  "writes under a claim",
		shows: []string{"mintCapability 201", "acquireModelClaim 201", "heartbeatClaim 200", "getClaim 200", "updateModelRow 200", "deleteModelRow 200", "releaseClaim 200"},
		run: func(t *testing.T, w *world) {
			claim := mustClaim(t, w, ablo.Description("review"), ablo.Meta(ablo.Fields{"run": 1}))
			must(t, claim.Progress(w.ctx, ablo.Fields{"step": 2}))
			must(t, errOf(w.client.Claims.Get(w.ctx, claim.ID())))
			must(t, errOf(w.tasks.Get(w.ctx, "t1")))
			must(t, errOf(claim.Update(w.ctx, done)))
			must(t, errOf(claim.Modify(w.ctx, increment)))
			must(t, errOf(claim.Delete(w.ctx)))
			must(t, claim.Release())
		},
	},
	{
		name:  "claim on fields",
		shows: []string{"acquireModelClaim 201", "updateModelRow 200"},
		run: func(t *testing.T, w *world) {
			claim := mustClaim(t, w, ablo.OnlyFields("status"))
			must(t, errOf(claim.Update(w.ctx, done)))
			must(t, claim.Release())
		},
	},
	{
		name:  "row held by a rival",
		shows: []string{"acquireModelClaim 409", "updateModelRow 409"},
		run: func(t *testing.T, w *world) {
			defer rivalClaim(t, w).Release()
			mustBe(t, errOf(w.tasks.TryClaim(w.ctx, "t1")), ablo.ErrClaimed)
			mustBe(t, errOf(w.tasks.Update(w.ctx, "t1", done)), ablo.ErrClaimed)
		},
	},
	{
		name:  "wait in line",
		shows: []string{"acquireModelClaim 202", "heartbeatModelClaim 200", "listClaims 200", "reorderModelClaimQueue 200", "getClaim 200"},
		run: func(t *testing.T, w *world) {
			rival := rivalClaim(t, w)
			time.AfterFunc(time.Second, func() {
				defer rival.Release()
				line, err := w.client.Claims.List(w.ctx, ablo.ClaimQuery{Model: "tasks", RowID: "t1"})
				if err != nil || len(line) != 2 {
					t.Errorf("got %+v and %v, want a holder and a waiter", line, err)
				} else if _, err := w.client.Claims.Reorder(w.ctx, "tasks", "t1", line[1:]); err != nil {
					t.Error(err)
				}
			})
			must(t, mustClaim(t, w).Release())
		},
	},
	{
		name:  "batch heartbeat",
		shows: []string{"heartbeatClaims 200"},
		run: func(t *testing.T, w *world) {
			set, err := w.tasks.ClaimAll(w.ctx, []string{"t1", "t2"})
			must(t, err)
			time.Sleep(2 * time.Minute)
			must(t, set.Context().Err())
			must(t, set.Release())
		},
	},
	{
		name:  "twin routes",
		shows: []string{"acquireClaim 201", "releaseModelClaim 200"},
		run: func(t *testing.T, w *world) {
			resp, err := w.generated.AcquireClaim(w.ctx, api.ClaimRequest{Target: api.ClaimTarget{Model: "tasks", ID: "t1"}, TTL: "30s"}) //nolint:bodyclose // decode closes it
			must(t, err)
			decode[api.ClaimAcquire](t, resp)
			held := len(w.sim.Holders("tasks", "t1"))
			resp, err = w.generated.ReleaseModelClaim(w.ctx, "tasks", "t1") //nolint:bodyclose // decode closes it
			must(t, err)
			decode[api.ClaimRelease](t, resp)
			if left := len(w.sim.Holders("tasks", "t1")); held != 1 || left != 0 {
				t.Errorf("the row had %d holders and then %d, want 1 and then 0", held, left)
			}
		},
	},
	{
		name:  "lost claim",
		shows: []string{"heartbeatClaim 409"},
		run: func(t *testing.T, w *world) {
			claim := mustClaim(t, w)
			defer claim.Release()
			w.sim.ExpireClaim("tasks", "t1")
			mustBe(t, claim.Progress(w.ctx, nil), ablo.ErrClaimLost)
		},
	},
}

func mustClaim(t *testing.T, w *world, opts ...ablo.ClaimOption) *ablo.Claim[task] {
	t.Helper()
	claim, err := w.tasks.Claim(w.ctx, "t1", opts...)
	must(t, err)
	return claim
}

// rivalClaim holds t1 through a client whose traffic is not recorded.
func rivalClaim(t *testing.T, w *world) *ablo.Claim[task] {
	t.Helper()
	claim, err := ablo.NewModel[task](w.sim.Client(), "tasks").Claim(w.ctx, "t1")
	must(t, err)
	return claim
}
