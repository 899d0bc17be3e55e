package ablo_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// onSharedParticipant runs test with each kind of client whose claims have one participant.
func onSharedParticipant(t *testing.T, test func(*testing.T, *ablotest.Server, *ablo.Model[ablo.Fields])) {
	for name, opts := range map[string][]ablo.Option{"minted": nil, "exclusive": {ablo.WithExclusiveKey()}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second))
				sim.Seed("tasks", ablo.Fields{"id": "t1", "n": 0}, ablo.Fields{"id": "t2", "n": 0})
				test(t, sim, ablo.NewModel[ablo.Fields](sim.Client(opts...), "tasks"))
			})
		})
	}
}

// setBoth writes t1, and a field of t2, through a claim.
func setBoth(ctx context.Context, tasks *ablo.Model[ablo.Fields], claim *ablo.Claim[ablo.Fields], field string) error {
	return errorOf(claim.Commit(ctx, []ablo.Op{tasks.UpdateOp("t1", ablo.Fields{"n": 1}), tasks.UpdateOp("t2", ablo.Fields{field: 1})}))
}

func TestClaimKeepsOutTheClientsOtherJobs(t *testing.T) {
	onSharedParticipant(t, func(t *testing.T, _ *ablotest.Server, tasks *ablo.Model[ablo.Fields]) {
		ctx := t.Context()
		a, b := granted(tasks.Claim(ctx, "t2")), granted(tasks.Claim(ctx, "t1"))
		defer b.Release()
		wantIs(t, setBoth(ctx, tasks, b, "n"), ablo.ErrClaimed)
		wantIs(t, errorOf(b.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return tasks.In(tx).Delete("t2") })), ablo.ErrClaimed)
		wantIs(t, errorOf(tasks.Update(ctx, "t2", ablo.Fields{"n": 1})), ablo.ErrClaimed)
		wantIs(t, errorOf(tasks.Delete(ctx, "t2", ablo.IdempotencyKey("k"))), ablo.ErrClaimed)
		wantIs(t, errorOf(a.Update(ctx, ablo.Fields{"n": 2})), nil)
		wantIs(t, setBoth(a.Context(), tasks, b, "n"), nil)
		wantIs(t, a.Release(), nil)

		a = granted(tasks.Claim(ctx, "t2", ablo.OnlyFields("N")))
		defer a.Release()
		wantIs(t, setBoth(ctx, tasks, b, "n"), ablo.ErrClaimed)
		wantIs(t, setBoth(ctx, tasks, b, "other"), nil)
	})
}

func TestJobWritesTheRowsOfItsOwnClaims(t *testing.T) {
	onSharedParticipant(t, func(t *testing.T, _ *ablotest.Server, tasks *ablo.Model[ablo.Fields]) {
		ctx := t.Context()
		set := granted(tasks.ClaimAll(ctx, []string{"t1", "t2"}))
		wantIs(t, setBoth(ctx, tasks, set.Claim("t1"), "n"), nil)
		wantIs(t, set.Release(), nil)
		for _, ids := range [][]string{{"t1", "t2"}, {"t2", "t1"}} {
			outer := granted(tasks.Claim(ctx, ids[0]))
			inner := granted(tasks.Claim(outer.Context(), ids[1]))
			wantIs(t, setBoth(ctx, tasks, map[string]*ablo.Claim[ablo.Fields]{ids[0]: outer, ids[1]: inner}["t1"], "n"), nil)
			wantIs(t, errors.Join(inner.Release(), outer.Release()), nil)
		}
	})
}

func TestClaimWaitsForAWriteOnItsWay(t *testing.T) {
	onSharedParticipant(t, func(t *testing.T, _ *ablotest.Server, tasks *ablo.Model[ablo.Fields]) {
		b := granted(tasks.Claim(t.Context(), "t1"))
		defer b.Release()
		written := make(chan error, 1)
		go func() { written <- setBoth(t.Context(), tasks, b, "n") }()
		synctest.Wait()
		a := granted(tasks.Lease(t.Context(), "t2"))
		defer a.Release()
		if row := granted(tasks.Get(t.Context(), "t2")); row.Stamp < 3 {
			t.Errorf("t2 was granted before the write landed: %v", row)
		}
		wantIs(t, <-written, nil)
	})
}

func tenantTasks(client *ablo.Client, team string, operations ...string) *ablo.Model[ablo.Fields] {
	scope := ablo.Participant{Groups: []string{"team:" + team}, Operations: append(operations, "tasks.update")}
	return ablo.NewModel[ablo.Fields](granted(client.With(ablo.WithParticipant(scope))), "tasks")
}

func onTenants(t *testing.T, test func(*testing.T, *ablotest.Server)) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second),
			ablotest.WithSchema(ablotest.Model{Key: "tasks", Subject: &ablotest.Subject{Field: "team", Group: "team"}}))
		sim.Seed("tasks", ablo.Fields{"id": "a", "team": "1"}, ablo.Fields{"id": "b", "team": "2"})
		test(t, sim)
	})
}

func TestScopedClientKeepsToItsTenant(t *testing.T) {
	onTenants(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, client := t.Context(), sim.Client()
		wantIs(t, errorOf(ablo.NewModel[ablo.Fields](client, "tasks").Get(ctx, "a")), ablo.ErrNotFound)
		for range 2 {
			tasks := tenantTasks(client, "1")
			if page := granted(tasks.List(ctx, ablo.Query{})); len(page.Rows) != 1 || page.Rows[0].ID != "a" {
				t.Errorf("listed %v", page.Rows)
			}
			wantIs(t, errorOf(tasks.Get(ctx, "b")), ablo.ErrNotFound)
			if refusal, _ := errors.AsType[*ablo.Error](errorOf(tasks.Update(ctx, "b", ablo.Fields{"n": 1}))); refusal == nil || refusal.Code != ablo.CodeCapabilityScopeDenied {
				t.Errorf("another tenant's row gave %v", refusal)
			}
			granted(tasks.Modify(ctx, "a", func(f *ablo.Fields) error { (*f)["at"] = time.Now().String(); return nil }))
			before := sim.RequestCount()
			if granted(tenantTasks(client, "1").Get(ctx, "a")); sim.RequestCount() != before+1 {
				t.Errorf("a read through an equal scope took %d requests", sim.RequestCount()-before)
			}
			claim := granted(tasks.Claim(ctx, "a"))
			wantIs(t, errorOf(tenantTasks(sim.Client(), "1").TryClaim(ctx, "a")), ablo.ErrClaimed)
			wantIs(t, claim.Release(), nil)
			time.Sleep(3 * time.Hour) // the minted key runs out
		}
	})
}

func TestScopedJobAppliesOnceAcrossProcesses(t *testing.T) {
	onTenants(t, func(t *testing.T, sim *ablotest.Server) {
		ctx, set, key := t.Context(), ablo.Fields{"n": 1}, ablo.IdempotencyKey("k")
		sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", LoseReply: true, Times: 1})
		first := tenantTasks(sim.Client(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1})), "1")
		unknown, _ := errors.AsType[*ablo.UnknownOutcomeError](errorOf(first.Update(ctx, "a", set, key)))
		var loaded *ablo.UnknownOutcomeError
		wantIs(t, json.Unmarshal(granted(json.Marshal(unknown)), &loaded), nil)
		time.Sleep(3 * time.Hour)
		wantIs(t, errorOf(tenantTasks(sim.Client(), "2").Update(ctx, "a", set, ablo.Resume(loaded))), ablo.ErrOutcomeUnknown)
		wantIs(t, errorOf(tenantTasks(sim.Client(), "1").Update(ctx, "a", set, ablo.Resume(loaded))), nil)
		wantIs(t, errorOf(tenantTasks(sim.Client(), "1", "tasks.delete").Update(ctx, "a", set, key)), nil)
		if sim.Applied("k") != 1 {
			t.Errorf("applied %d times", sim.Applied("k"))
		}
		wantIs(t, errorOf(tenantTasks(sim.Client(), "2").Update(ctx, "b", set, key)), nil) // each tenant has keys of its own
		if id := granted(first.Client().Identity(ctx)).ParticipantID; id != "surewrite-scope-1532f5fdd819626cbf59b88c081b6cf7" {
			t.Errorf("the participant is %s, so jobs that were keyed under an earlier release would apply again", id)
		}
	})
}

func TestSourceOfAnotherParticipantIsRefused(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		model := counters(sim, minuteKeys(sim, "", new(atomic.Int32), time.Hour))
		granted(model.Create(t.Context(), counter{}, ablo.IdempotencyKey("k")))
		time.Sleep(2 * time.Minute)
		wantIs(t, errorOf(model.Create(t.Context(), counter{}, ablo.IdempotencyKey("k"))), ablo.ErrInvalid)
		wantIs(t, errorOf(model.Client().Commits.Get(t.Context(), "k")), ablo.ErrInvalid)
		if sim.Applied("k") != 1 {
			t.Errorf("applied %d times", sim.Applied("k"))
		}
	})
}

func TestBulkWriterSettlesAfterItsKeyExpires(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		model := counters(sim, minuteKeys(sim, "w", new(atomic.Int32), time.Hour), ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		sim.Inject(ablotest.Fault{Route: "POST /api/v1/commits", LoseReply: true, Times: 1})
		writer := model.Client().BulkWriter(t.Context())
		writer.Add(model.UpdateOp("c", ablo.Fields{"count": 1}))
		wantIs(t, writer.Close(), ablo.ErrOutcomeUnknown)
		time.Sleep(10 * time.Minute)
		wantIs(t, writer.Settle(t.Context()), nil)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestClaimKeepsOutAWriteThatNamesTheModelByItsTypename(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second), ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task"}))
		sim.Seed("tasks", ablo.Fields{"id": "t1", "n": 0}, ablo.Fields{"id": "t2", "n": 0})
		client := sim.Client()
		byKey, byTypename := ablo.NewModel[ablo.Fields](client, "tasks"), ablo.NewModel[ablo.Fields](client, "Task")
		a, b := granted(byKey.Claim(t.Context(), "t2")), granted(byKey.Claim(t.Context(), "t1"))
		defer b.Release()
		ops := []ablo.Op{byKey.UpdateOp("t1", ablo.Fields{"n": 1}), byTypename.UpdateOp("t2", ablo.Fields{"n": 1})}
		wantIs(t, errorOf(b.Commit(t.Context(), ops)), ablo.ErrClaimed)
		wantIs(t, a.Release(), nil)
		wantIs(t, errorOf(b.Commit(t.Context(), ops)), nil)
	})
}

func TestExclusiveClaimKeepsOutTheClientThatItsOwnWasDerivedFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second))
		sim.Seed("tasks", ablo.Fields{"id": "t1", "n": 0})
		parent := sim.Client()
		tasks := ablo.NewModel[ablo.Fields](parent, "tasks")
		claim := granted(ablo.NewModel[ablo.Fields](granted(parent.With(ablo.WithExclusiveKey())), "tasks").Claim(t.Context(), "t1"))
		wantIs(t, errorOf(tasks.Update(t.Context(), "t1", ablo.Fields{"n": 1})), ablo.ErrClaimed)
		wantIs(t, claim.Release(), nil)
		wantIs(t, errorOf(tasks.Update(t.Context(), "t1", ablo.Fields{"n": 1})), nil)
	})
}
