package bulk

import (
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
)

func pendingOn(id string, bytes int) *Pending {
	return &Pending{op: write.Op{Wire: api.CommitOperation{Action: api.CommitActionUpdate, Model: "tasks", ID: id, Data: make([]byte, bytes)}}}
}

func TestQueueHoldsARowForOneBatchAtATime(t *testing.T) {
	q := queue{lines: map[string][]*Pending{}}
	for _, id := range []string{"a", "b", "a", "c"} {
		q.push(pendingOn(id, packedBytes/3))
	}
	first := q.take()
	second := q.take()
	q.release(first)
	if got := fmt.Sprint(first.ids, second.ids, q.take().ids); got != "[a b] [c] [a]" {
		t.Errorf("the batches are %s", got)
	}
}

func TestSuspectIsTheRowThatARefusalNames(t *testing.T) {
	ops := []*Pending{pendingOn("r1", 0), pendingOn("r10", 0), pendingOn("r2", 0)}
	for message, want := range map[string]int{"no row tasks/r10.": 1, `row "r2" differs`: 2, "no such column": -1} {
		if got := suspectIn(&refusal.Error{Message: message}, ops); got != want {
			t.Errorf("%q points to operation %d, want %d", message, got, want)
		}
	}
}
