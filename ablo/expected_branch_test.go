package ablo_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestExpectedBranchRefusesAKeyFromElsewhere(t *testing.T) {
	for _, variable := range []string{"ABLO_PROJECT_ID", "ABLO_BRANCH_ID"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("ABLO_PROJECT_ID", "")
			t.Setenv("ABLO_BRANCH_ID", "")
			t.Setenv(variable, "elsewhere")
			ctx, sim := t.Context(), ablotest.New()
			granted(ablo.NewModel[ablo.Fields](sim.Client(), "tasks").Create(ctx, ablo.Fields{"id": "t1"})) // it ignores the environment
			before := sim.RequestCount()
			client := granted(ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(ablotest.BaseURL), ablo.WithHTTPClient(&http.Client{Transport: sim})))
			for _, opts := range [][]ablo.Option{nil, {ablo.WithExclusiveKey()}, {ablo.WithParticipant(ablo.Participant{OnBehalfOf: "u1"})}} {
				tasks := ablo.NewModel[ablo.Fields](granted(client.With(opts...)), "tasks")
				_, update := tasks.Update(ctx, "t1", ablo.Fields{"status": "done"})
				_, claim := tasks.Claim(ctx, "t1")
				for _, err := range []error{update, claim} {
					if !errors.Is(err, ablo.ErrInvalid) || ablo.OutcomeOf(err) != ablo.NotApplied || !strings.Contains(err.Error(), variable) {
						t.Fatalf("got %v, want a refusal that names %s", err, variable)
					}
				}
			}
			if sent := sim.RequestCount() - before; sent != 1 {
				t.Errorf("sent %d requests, want only the question", sent)
			}
			granted(ablo.NewModel[ablo.Fields](client, "tasks").Get(ctx, "t1"))

			who := granted(client.Identity(ctx))
			atHome := ablo.NewModel[ablo.Fields](granted(client.With(ablo.WithExpectedBranch(who.ProjectID, who.BranchID+"\n"))), "tasks")
			claim := granted(atHome.Claim(ctx, "t1"))
			granted(claim.Update(ctx, ablo.Fields{"status": "done"}))
			if err := claim.Release(); err != nil {
				t.Error(err)
			}
		})
	}
}
