package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

// flood is a stream of calls that arrive faster than they can be served.
type flood struct {
	perSecond int
	timeout   time.Duration
}

// run returns how many calls a second succeeded and ended as unknown, once the line has had 2 s to build up.
func (f flood) run(t *testing.T, call func(ctx context.Context, n int) error) (succeeded, unknown int) {
	const warmUp, measured = 2, 3 // seconds
	var (
		calls       sync.WaitGroup
		good, doubt atomic.Int64
	)
	for n := range (warmUp + measured) * f.perSecond {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), f.timeout)
			defer cancel()
			switch err := call(ctx, n); {
			case n < warmUp*f.perSecond:
			case err == nil:
				good.Add(1)
			case errors.Is(err, ablo.ErrOutcomeUnknown):
				doubt.Add(1)
			}
		})
		time.Sleep(time.Second / time.Duration(f.perSecond))
	}
	calls.Wait()
	time.Sleep(time.Minute) // what the calls left running ends by itself
	succeeded, unknown = int(good.Load())/measured, int(doubt.Load())/measured
	t.Logf("of %d calls a second, %d succeed and %d are unknown", f.perSecond, succeeded, unknown)
	return succeeded, unknown
}

func distantCounters(rows int, opts ...ablotest.Option) (*ablotest.Server, *ablo.Client) {
	sim := ablotest.New(opts...)
	for i := range rows {
		sim.Seed("counters", counter{ID: fmt.Sprint(i)})
	}
	return sim, sim.Client(ablo.WithHTTPClient(&http.Client{Transport: &fault.Link{Server: sim}}))
}

// The clock is virtual, so these are counts and not timings.
func TestOverloadedQueuesGoOnWorking(t *testing.T) {
	const rows = 500
	type model = *ablo.Model[counter]
	get := func(ctx context.Context, m model, id string) error {
		_, err := m.Get(ctx, id)
		return err
	}
	update := func(ctx context.Context, m model, id string) error {
		_, err := m.Update(ctx, id, ablo.Fields{"count": 1})
		return err
	}
	modify := func(ctx context.Context, m model, id string) error {
		_, err := m.Modify(ctx, id, increment)
		return err
	}
	claim := func(ctx context.Context, m model, _ string) error {
		held, err := m.Claim(ctx, "0")
		if err != nil {
			return err
		}
		_, err = held.Modify(ctx, increment)
		_ = held.Release() // the write's outcome is what counts
		return err
	}
	type options = []ablotest.Option
	limit := func(quota int) ablotest.Option { return ablotest.WithRateLimit(quota, time.Second) }
	connected, old := ablotest.WithConnectedDatabase(50*time.Millisecond), ablotest.WithGeneration(ablotest.V055)
	for name, c := range map[string]struct {
		server                     options
		flood                      flood
		call                       func(context.Context, model, string) error
		leastSucceeded, mostUnsure int
	}{
		// Ablo 0.55 states no limit, so part of each window goes to waiting out a Retry-After.
		"reads":            {options{limit(20), old}, flood{500, 500 * time.Millisecond}, get, 10, 0},
		"shared reads":     {options{limit(2)}, flood{2000, 500 * time.Millisecond}, get, 50, 0},
		"writes":           {options{limit(20)}, flood{500, 500 * time.Millisecond}, update, 16, 0},
		"queued writes":    {options{limit(50), connected}, flood{500, time.Second}, update, 8, 4},
		"reads and writes": {options{limit(50), old}, flood{500, time.Second}, modify, 10, 1},
		"claims":           {nil, flood{100, time.Second}, claim, 6, 0},
		"queued claims":    {options{connected}, flood{100, time.Second}, claim, 3, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, client := distantCounters(rows, c.server...)
				m := ablo.NewModel[counter](client, "counters")
				succeeded, unknown := c.flood.run(t, func(ctx context.Context, n int) error { return c.call(ctx, m, fmt.Sprint(n%rows)) })
				if succeeded < c.leastSucceeded || unknown > c.mostUnsure {
					t.Errorf("want at least %d to succeed, and at most %d unknown", c.leastSucceeded, c.mostUnsure)
				}
			})
		})
	}
}

// Add waits for room, and no operation has a deadline of its own, so a backlog expires nothing.
func TestBulkWriterRecoversFromAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const operations = 6000
		sim, client := distantCounters(0, ablotest.WithRateLimit(2, time.Second), ablotest.WithConnectedDatabase(50*time.Millisecond))
		sim.Inject(ablotest.Fault{Delay: 5 * time.Second, Times: 4})
		m, writer := ablo.NewModel[counter](client, "counters"), client.BulkWriter(t.Context())
		for i := range operations {
			writer.Add(m.CreateOp(counter{ID: fmt.Sprint(i)}))
		}
		if err := writer.Close(); err != nil || writer.Progress().Applied != operations {
			t.Errorf("%+v: %v", writer.Progress(), err)
		}
	})
}
