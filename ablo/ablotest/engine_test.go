package ablotest

import (
	"encoding/json"
	"testing"
	"time"
)

func TestCommitIsAtomicAndOrdered(t *testing.T) {
	s := New()
	run := func(expected string) (*commit, *refusal) {
		c := &commit{caller: seeder}
		if err := json.Unmarshal([]byte(`[
			{"action":"create","model":"tasks","id":"t","data":{"n":1}},
			{"action":"update","model":"tasks","id":"t","data":{"n":2},"where":{"n":`+expected+`}},
			{"action":"archive","model":"tasks","id":"t","transactionId":"last"}]`), &c.operations); err != nil {
			t.Fatal(err)
		}
		return c, s.apply(c, time.Now())
	}
	if _, refused := run("7"); refused == nil || refused.code != "precondition_failed" || s.log.head() != 0 {
		t.Fatalf("refusal %v, with %d changes logged", refused, s.log.head())
	}
	c, refused := run("1")
	if refused != nil || c.lastPosition != 3 || c.results[0].Outcome != "archived" {
		t.Fatalf("refusal %v, commit %+v", refused, c)
	}
	if row, _ := s.Row("tasks", "t"); row["n"] != 2.0 || row["archivedAt"] == nil {
		t.Errorf("row %v", row)
	}
}

func TestOneClaimedRowRefusesTheWholeCommit(t *testing.T) {
	s := New()
	tasks, _ := s.table("tasks", "")
	s.claims.CatchUp()
	s.claims.Acquire(&claim{ID: "c", Owner: s.admit("sk_rival").owner(), Line: s.claims.Line(tasks, "held"), TTL: time.Hour}, false)
	refused := s.apply(&commit{caller: seeder, operations: []operation{
		{Action: actionCreate, Model: "tasks", ID: "free"}, {Action: actionCreate, Model: "tasks", ID: "held"},
	}}, time.Now())
	if refused == nil || refused.code != "entity_claimed" || s.log.head() != 0 {
		t.Fatalf("refusal %v, with %d changes logged", refused, s.log.head())
	}
}
