package page

import (
	"fmt"
	"slices"
	"testing"

	"github.com/surewrite/surewrite/internal/peek"
)

func TestJournalStaysBoundedAndKeepsAFailureThroughARunOfSuccesses(t *testing.T) {
	j := newJournal()
	j.add(peek.Request{Method: "POST", Key: "early", Status: 409, Refusal: []byte(`{"code":"stale_context"}`)})
	for i := range 3 * writesKept {
		j.add(peek.Request{Method: "POST", Key: fmt.Sprint(i), Status: 200})
	}
	for i := range 2 * foldsKept {
		j.add(peek.Request{Method: "GET", Path: fmt.Sprint("/", i), Status: 404})
	}
	entries, folded, _ := j.read()
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.Key == "early" && e.Code == "stale_context" }) {
		t.Error("the failure is gone")
	}
	got := []int{len(entries), len(folded), len(j.writes) + len(j.olderWrites)}
	if want := []int{entriesKept + 1, foldsKept, writesKept + 1}; !slices.Equal(got, want) {
		t.Errorf("it keeps %v entries, folds and writes, want %v", got, want)
	}
}
