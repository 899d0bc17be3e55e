package ablo_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestNameLeadsFromTheLogToTheProcess(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("tasks", ablo.Fields{"id": "t1"})
	unnamed := sim.Client()
	named := granted(unnamed.With(ablo.WithName("billing")))
	scoped := granted(named.With(ablo.WithParticipant(ablo.Participant{OnBehalfOf: "u1"})))
	for client, name := range map[*ablo.Client]string{unnamed: filepath.Base(os.Args[0]), named: "billing", scoped: "billing"} {
		head := granted(unnamed.Log.Head(t.Context()))
		claim := granted(ablo.NewModel[ablo.Fields](client, "tasks").Claim(t.Context(), "t1"))
		granted(claim.Update(t.Context(), ablo.Fields{"status": "done"}))
		if err := claim.Release(); err != nil {
			t.Fatal(err)
		}
		var actor string
		for change, err := range unnamed.Log.All(t.Context(), ablo.AfterCursor(head), ablo.LogFilter{}) {
			actor = granted(change, err).Actor
		}
		if !strings.HasPrefix(actor, "agent:"+name+"-") || !strings.Contains(actor, fmt.Sprintf("-pid%d-", os.Getpid())) {
			t.Errorf("the writer is %q, want %q and this process", actor, name)
		}
	}
	renamed := granted(sim.Client(ablo.WithName("other"), ablo.WithParticipant(ablo.Participant{OnBehalfOf: "u1"})).Identity(t.Context()))
	if id := granted(scoped.Identity(t.Context())).ParticipantID; id != renamed.ParticipantID {
		t.Errorf("a name changed the owner of idempotency keys from %q to %q", id, renamed.ParticipantID)
	}
	for _, name := range []string{"", "two words", "a:b", strings.Repeat("n", 41)} {
		if _, err := unnamed.With(ablo.WithName(name)); !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
}
