package ablo_test

import (
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

type counter struct {
	ID    string `json:"id"`
	Count int    `json:"count,omitempty"`
}

func increment(c *counter) error { c.Count++; return nil }

// onBothGenerations runs test in a synctest bubble against each kind of server.
func onBothGenerations(t *testing.T, test func(*testing.T, *ablotest.Server), opts ...ablotest.Option) {
	t.Helper()
	for name, generation := range map[string]ablotest.Generation{"0.55": ablotest.V055, "newest": ablotest.Newest} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, ablotest.New(append(opts, ablotest.WithGeneration(generation))...))
			})
		})
	}
}

func counters(sim *ablotest.Server, opts ...ablo.Option) *ablo.Model[counter] {
	return ablo.NewModel[counter](sim.Client(opts...), "counters")
}

// storedCount reads a counter behind the client's back.
func storedCount(sim *ablotest.Server, id string) int {
	row, _ := sim.Row("counters", id)
	count, _ := row["count"].(float64)
	return int(count)
}

// loseOneInFive loses a tenth of all requests and a tenth of all replies.
func loseOneInFive(sim *ablotest.Server) {
	sim.Inject(ablotest.Fault{Chance: 0.1, LoseRequest: true}, ablotest.Fault{Chance: 1.0 / 9, LoseReply: true})
}
