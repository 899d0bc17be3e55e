package ablo_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// writeUnderClaim creates a counter, changes it under a claim, and returns that write's key.
func writeUnderClaim(t *testing.T, sim *ablotest.Server, opts ...ablo.CallOption) string {
	t.Helper()
	model := counters(sim)
	_, err := model.Create(t.Context(), counter{ID: "c", Count: 1})
	wantIs(t, err, nil)
	claim, err := model.Claim(t.Context(), "c")
	wantIs(t, err, nil)
	_, err = claim.Update(t.Context(), ablo.Fields{"count": 2}, opts...)
	wantIs(t, err, nil)
	wantIs(t, claim.Release(), nil)
	for record, err := range sim.Client().Commits.All(t.Context(), ablo.CommitQuery{}) {
		wantIs(t, err, nil)
		return record.ID
	}
	return ""
}

func wantUnknownSaying(t *testing.T, err error, text string) {
	t.Helper()
	if ablo.OutcomeOf(err) != ablo.Unknown || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an unknown outcome that says %q", err, text)
	}
}

func TestSettleSearchFindsAClaimsWriteButNotForATenant(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		key := writeUnderClaim(t, sim)
		_, err := sim.Client().Commits.Get(t.Context(), key)
		wantIs(t, err, ablo.ErrNotFound)
		record, err := sim.Client().Commits.Settle(t.Context(), key)
		if err != nil || record.ID != key {
			t.Errorf("got %+v, %v", record, err)
		}
		record, err = sim.Client(ablo.WithParticipant(ablo.Participant{Groups: []string{"team:a"}})).Commits.Settle(t.Context(), key)
		wantUnknownSaying(t, err, "does not search")
		if record.ID != "" {
			t.Errorf("a tenant was shown %+v", record)
		}
		_, err = sim.Client().Commits.Settle(t.Context(), "never-sent")
		wantUnknownSaying(t, err, "records that Ablo lists to this API key were searched")
	}, ablotest.WithConnectedDatabase(200*time.Millisecond))
}

func TestSettleSearchNeverTrustsAnotherParticipantsRecordUnderACallersKey(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		tenant := counters(sim, ablo.WithParticipant(ablo.Participant{Groups: []string{"team:a"}}))
		for _, key := range []string{"ship:1", "0b9e7c52-6f0a-4d3b-9a41-2c8d5e7f1a36"} {
			_, err := tenant.Create(t.Context(), counter{}, ablo.IdempotencyKey(key))
			wantIs(t, err, nil)
			record, err := sim.Client().Commits.Settle(t.Context(), key)
			wantUnknownSaying(t, err, "may be other work")
			if record.ID != key {
				t.Errorf("got the record %+v", record)
			}
		}
	})
}

func TestSettleSearchWaitsForAQueuedWrite(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		tenant := counters(sim, ablo.WithParticipant(ablo.Participant{Groups: []string{"team:a"}}))
		_, err := tenant.Create(t.Context(), counter{ID: "c"}, ablo.AcceptQueued())
		wantIs(t, err, nil)
		var key string
		for record, err := range sim.Client().Commits.All(t.Context(), ablo.CommitQuery{Status: ablo.CommitQueued}) {
			wantIs(t, err, nil)
			key = record.ID
		}
		if record, err := sim.Client().Commits.Settle(t.Context(), key); err != nil || record.Status != ablo.CommitConfirmed {
			t.Errorf("got %s, %v", record.Status, err)
		}
	}, ablotest.WithConnectedDatabase(3*time.Second))
}

func TestSettleSearchIsBounded(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		key := writeUnderClaim(t, sim)
		model := counters(sim)
		for i := range 2000 {
			_, err := model.Create(t.Context(), counter{ID: fmt.Sprint(i)})
			wantIs(t, err, nil)
		}
		_, err := sim.Client().Commits.Settle(t.Context(), key)
		wantUnknownSaying(t, err, "only the first 2000")
	})
}
