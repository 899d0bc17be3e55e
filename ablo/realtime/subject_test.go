package realtime_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func tenantSim() *ablotest.Server {
	sim := ablotest.New(ablotest.WithSchema(ablotest.Model{Key: "tasks", Subject: &ablotest.Subject{Field: "team", Group: "team"}}))
	sim.Seed("tasks", ablo.Fields{"id": "a", "team": "1"}, ablo.Fields{"id": "b", "team": "2"})
	return sim
}

func asTeam(id string) ablo.Option {
	return ablo.WithParticipant(ablo.Participant{Groups: []string{"team:" + id}, Operations: []string{"tasks.update"}})
}

func wantHidden(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, ablo.ErrNotFound) || !strings.Contains(err.Error(), "WithParticipant") {
		t.Errorf("got %v, want an error that names WithParticipant", err)
	}
}

func TestSubjectStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := stream.New(tenantSim())
		first := func(client *ablo.Client, opts ...realtime.Option) (ablo.Change, error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for change, err := range realtime.Changes(ctx, client, ablo.AfterPosition(0), opts...) {
				return change, err
			}
			return ablo.Change{}, nil
		}
		_, err := first(live.Client())
		wantHidden(t, err)
		if change, err := first(live.Client(), realtime.Groups("team:2")); change.RowID != "b" {
			t.Errorf("Groups: %v, %v", change, err)
		}
		if change, err := first(live.Client(asTeam("2"))); change.RowID != "b" {
			t.Errorf("WithParticipant: %v, %v", change, err)
		}
	})
}

func TestSubjectClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim, ctx := tenantSim(), t.Context()
		client := sim.Client()
		with := func(opts ...ablo.Option) *ablo.Model[task] {
			derived, err := client.With(opts...)
			if err != nil {
				t.Fatal(err)
			}
			return ablo.NewModel[task](derived, "tasks")
		}
		_, err := with().Claim(ctx, "a")
		wantHidden(t, err)
		_, err = with(asTeam("1")).ClaimAll(ctx, []string{"a", "b"})
		wantHidden(t, err)
		if _, err := with(asTeam("1")).Claim(ctx, "none"); !errors.Is(err, ablo.ErrNotFound) {
			t.Errorf("a missing row: %v", err)
		}
		actors := map[string]bool{}
		for range 3 {
			claim, err := with(asTeam("1")).Claim(ctx, "a")
			if err != nil {
				t.Fatal(err)
			}
			receipt, err := claim.Update(ctx, ablo.Fields{"n": 1})
			if err != nil {
				t.Fatal(err)
			}
			actors[receipt.Authority.ParticipantID] = true
			_, err = claim.Update(ctx, ablo.Fields{"team": "2"})
			wantHidden(t, err)
			rival := with(ablo.WithParticipant(ablo.Participant{Groups: []string{"team:1", "team:2"}}))
			if _, err := rival.TryClaim(ctx, "a"); !errors.Is(err, ablo.ErrClaimed) {
				t.Errorf("a rival scope: %v", err)
			}
			_ = claim.Release()
		}
		who, err := client.Identity(ctx)
		if err != nil || who.ParticipantID == "" || actors[who.ParticipantID] || len(actors) != 1 {
			t.Errorf("the key is %q (%v) and the writers were %v", who.ParticipantID, err, actors)
		}
	})
}
