package ablo_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func errOnly[V any](_ V, err error) error { return err }

func TestOutcomeOf(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		client := sim.Client(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		rows, key := ablo.NewModel[counter](client, "counters"), ablo.IdempotencyKey("job")
		want := func(outcome ablo.Outcome, err error) {
			t.Helper()
			if got := ablo.OutcomeOf(err); got != outcome {
				t.Errorf("%v is %q, want %q", err, got, outcome)
			}
		}
		want(ablo.Applied, errOnly(rows.Modify(t.Context(), "c", increment, key)))
		want(ablo.Applied, errOnly(rows.Modify(t.Context(), "c", increment, key)))
		want(ablo.NotApplied, errOnly(rows.Delete(t.Context(), "missing")))
		want(ablo.PartlyApplied, errOnly(client.Commit(t.Context(), []ablo.Op{rows.ArchiveOp("c"), rows.DeleteOp("missing")})))
		sim.Inject(ablotest.Fault{LoseReply: true})
		want(ablo.Unknown, errOnly(rows.Delete(t.Context(), "c")))
	})
}

func TestRefusedInputMatchesErrInvalid(t *testing.T) {
	sim := ablotest.New()
	rows, ctx := counters(sim), t.Context()
	for mention, err := range map[string]error{
		"row id is empty":             errOnly(rows.Get(ctx, "")),
		"idempotency key":             errOnly(rows.Delete(ctx, "c", ablo.IdempotencyKey("two words"))),
		`"Count" is spelled "count"`:  errOnly(rows.Update(ctx, "c", ablo.Fields{"Count": 1})),
		`"COUNT" is spelled "count"`:  errOnly(rows.List(ctx, ablo.Query{Where: []ablo.Clause{ablo.Eq("COUNT", 1)}})),
		`"ID" is spelled "id"`:        errOnly(rows.List(ctx, ablo.Query{OrderBy: "ID"})),
		"TTL":                         errOnly(rows.Claim(ctx, "c", ablo.TTL(60))),
		"the commit has no operation": errOnly(sim.Client().Commit(ctx, nil)),
	} {
		if !errors.Is(err, ablo.ErrInvalid) || !strings.Contains(fmt.Sprint(err), mention) {
			t.Errorf("got %v, want ErrInvalid about %s", err, mention)
		}
	}
	if n := sim.RequestCount(); n != 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestWritingPastOnesOwnClaimSaysSo(t *testing.T) {
	onClaimRig(t, "own claim", func(r claimRig) {
		r.hold(r.mine, "0")
		for model, advised := range map[*ablo.Model[counter]]bool{r.mine: true, r.rival: false} {
			_, err := model.Update(r.Context(), "0", ablo.Fields{"count": 1})
			r.is(err, ablo.ErrClaimed)
			r.equal("advice", strings.Contains(fmt.Sprint(err), "write through the claim"), advised)
		}
	})
}

func TestRefusalOfAResumedCallSettlesNothing(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		sim.Inject(ablotest.Fault{LoseRequest: true, Times: 1}) // or still on its way
		unknown, _ := errors.AsType[*ablo.UnknownOutcomeError](errOnly(rows.Delete(t.Context(), "c")))
		sim.Inject(ablotest.Fault{Status: 409, Code: ablo.CodeEntityClaimed, Times: 1})
		busy := errors.New("busy")
		for _, err := range []error{
			errOnly(rows.Delete(t.Context(), "c", ablo.Resume(unknown))),
			errOnly(rows.Delete(t.Context(), "c", ablo.Resume(unknown), ablo.RequestID("a b"))),
			errOnly(rows.Modify(t.Context(), "c", increment, ablo.Resume(unknown), ablo.RequestID("a b"))),
			errOnly(rows.Modify(t.Context(), "c", func(*counter) error { return busy }, ablo.Resume(unknown))),
		} {
			if again, ok := errors.AsType[*ablo.UnknownOutcomeError](err); !ok || !again.CanResume() {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestFaultOnARouteThatCannotMatchPanics(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "matches nothing") {
			t.Errorf("recovered %s", got)
		}
	}()
	ablotest.New().Inject(ablotest.Fault{Route: "PATCH /v1/models/tasks", LoseReply: true})
}

func TestAlreadyAppliedWaitsUntilReadsShowIt(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		rows, key := counters(sim), ablo.IdempotencyKey("job")
		_, first := rows.Modify(t.Context(), "c", increment, key, ablo.AcceptQueued())
		_, second := rows.Modify(t.Context(), "c", func(*counter) error { return errors.New("no") }, key)
		row, err := rows.Get(t.Context(), "c")
		if first != nil || !errors.Is(second, ablo.ErrAlreadyApplied) || err != nil || row.Data.Count != 1 {
			t.Errorf("%v, then %v; then %+v, %v", first, second, row, err)
		}
	}, ablotest.WithConfirmationLag(5*time.Second))
}
