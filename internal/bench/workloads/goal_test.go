package workloads

import (
	"strings"
	"testing"
	"time"
)

// A goal is what surewrite should reach at a workload's own size. A bound of 0 is no bound.
type goal struct {
	lag              time.Duration // the mean lag at which it applies
	rate             float64       // at least
	requests, amount float64       // at most
	noFailure        bool
	keepsUp          bool // with the plain loop, at every lag
}

// verdict states the goal at this mean lag, if there is one, and whether surewrite's results meet it.
func (g goal) verdict(lag time.Duration, results map[string]figures) string {
	if lag != g.lag {
		g = goal{keepsUp: g.keepsUp}
	}
	f := results["surewrite"]
	var bounds []string
	word := "met"
	check := func(applies, holds bool, bound string) {
		if !applies {
			return
		}
		bounds = append(bounds, bound)
		if !holds {
			word = "**missed**"
		}
	}
	check(g.rate > 0, f.rate >= g.rate, rounded(g.rate)+"/s")
	check(g.requests > 0, f.requests <= g.requests, rounded(g.requests)+" requests")
	check(g.amount > 0, f.amount <= g.amount, rounded(g.amount))
	check(g.noFailure, f.failed == 0, "no failure")
	plain, ran := results["plain"]
	check(g.keepsUp && ran, f.rate >= plain.rate, "the plain loop's rate")
	if len(bounds) == 0 {
		return ""
	}
	return strings.Join(bounds, ", ") + ": " + word
}

func TestAGoalIsMissedIfAnyBoundIs(t *testing.T) {
	g := goal{rate: 2, requests: 3, amount: 4, noFailure: true}
	for f, want := range map[figures]string{
		{rate: 2, requests: 3, amount: 4}: "met",
		{rate: 1.9}:                       "**missed**",
		{rate: 2, requests: 3.1}:          "**missed**",
		{rate: 2, amount: 4.1}:            "**missed**",
		{rate: 2, failed: 0.01}:           "**missed**",
	} {
		if got := g.verdict(0, map[string]figures{"surewrite": f}); got != "2/s, 3 requests, 4, no failure: "+want {
			t.Errorf("%#v: %s", f, got)
		}
	}
}
