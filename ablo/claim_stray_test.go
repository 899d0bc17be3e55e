package ablo_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestClaimRunsOutOnTimeThoughNoReleaseGetsThrough(t *testing.T) {
	for name, c := range map[string]struct {
		others int
		opts   []ablo.ClaimOption
	}{"no heartbeat": {40, []ablo.ClaimOption{ablo.NoHeartbeat()}}, "failed release": {10, nil}} {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				rows := counters(sim)
				for i := range c.others {
					held, err := rows.Lease(t.Context(), fmt.Sprint(i))
					wantIs(t, err, nil)
					defer held.Release()
				}
				sim.Inject(ablotest.Fault{Route: "DELETE", Status: 503})
				defer sim.ClearFaults()
				odd, err := rows.Lease(t.Context(), "odd", c.opts...)
				if wantIs(t, err, nil); c.opts == nil && odd.Release() == nil {
					t.Error("the release got through")
				}
				time.Sleep(90 * time.Second)
				if held := sim.AllHolders(); len(held) != c.others || len(sim.Holders("counters", "odd")) > 0 {
					t.Errorf("%d leases are left", len(held))
				}
			})
		})
	}
}

func TestTransactionUnderAClaimSeesNoRowOfAnotherTenant(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("notes", ablo.Fields{"id": "mine", "team": "a"}, ablo.Fields{"id": "theirs", "team": "b"})
		scope := ablo.WithParticipant(ablo.Participant{Groups: []string{"team:a"}, Operations: []string{"notes.update"}})
		notes := ablo.NewModel[ablo.Fields](sim.Client(scope), "notes")
		wantIs(t, notes.WithClaim(t.Context(), "mine", func(ctx context.Context, claim *ablo.Claim[ablo.Fields]) error {
			_, err := claim.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
				_, err := notes.In(tx).Get(ctx, "theirs")
				return err
			})
			return err
		}), ablo.ErrNotFound)
	}, ablotest.WithSchema(ablotest.Model{Key: "notes", Fields: map[string]ablotest.Field{"team": {Type: "string"}}, Subject: &ablotest.Subject{Field: "team", Group: "team"}}))
}
