package ablo_test

import (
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
)

// refusalCounter counts the 429s on their way to a client.
type refusalCounter struct {
	server  http.RoundTripper
	refused atomic.Int64
}

func (c *refusalCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.server.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		c.refused.Add(1)
	}
	return resp, err
}

// The clock is virtual, so these are counts and not timings.
func TestCallersOfOneKeyPaceThemselves(t *testing.T) {
	for quota, window := range map[int]time.Duration{600: 12 * time.Second, 100: time.Second, 20: 5 * time.Second} {
		t.Run(fmt.Sprint(quota), func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				sim.Seed("counters", counter{ID: "c"})
				sim.Inject(ablotest.Fault{Delay: 5 * time.Millisecond})
				link := &refusalCounter{server: sim}
				client := sim.Client(ablo.WithHTTPClient(&http.Client{Transport: link}))
				calls, began := max(quota*12, 1920)/64*64, time.Now()
				var callers sync.WaitGroup
				for range 64 {
					callers.Go(func() {
						own, _ := client.With(ablo.WithAPIKey(ablotest.APIKey))
						for range calls / 64 {
							if _, err := ablo.NewModel[counter](own, "counters").Get(t.Context(), "c"); err != nil {
								t.Error(err)
							}
						}
					})
				}
				callers.Wait()
				windows, refused := float64(time.Since(began)/window+1), float64(link.refused.Load())
				used := float64(calls) / (windows * float64(quota))
				t.Logf("used %.2f of the allowance; %.0f of %d requests refused", used, refused, sim.RequestCount())
				if used < 0.9 || refused > 0.1*float64(calls) {
					t.Fail()
				}
			}, ablotest.WithRateLimit(quota, window))
		})
	}
}

func TestPacingSparesOtherTenantsAndLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithRateLimit(100, 30*time.Second))
		sim.Seed("counters", counter{ID: "c"})
		client := sim.Client(ablo.WithExclusiveKey())
		rows := ablo.NewModel[counter](client, "counters")
		claim, err := rows.Claim(t.Context(), "c", ablo.TTL(24*time.Second))
		if err != nil {
			t.Fatal(err)
		}
		var callers sync.WaitGroup
		for range 300 {
			callers.Go(func() {
				if _, err := rows.Get(t.Context(), "c"); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(25 * time.Second)
		began := time.Now()
		other, _ := client.With(ablo.WithAPIKey("sk_other"))
		_, read := ablo.NewModel[counter](other, "counters").Get(t.Context(), "c")
		if err := errors.Join(read, claim.Context().Err(), claim.Release()); err != nil || time.Since(began) != 0 {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		callers.Wait()
	})
}

func TestReadingAheadFetchesNothingInVain(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		for i := range 100 {
			sim.Seed("counters", counter{ID: fmt.Sprint(100 + i)})
		}
		for _, c := range []struct{ limit, stopAfter, wantRequests int }{
			{0, 1, 1}, {0, 10, 1}, {0, 11, 3}, {0, 55, 7}, {30, 30, 3}, {0, 100, 10},
		} {
			var (
				before, seen = sim.RequestCount(), 0
				last         ablo.Response
			)
			for row, err := range counters(sim).All(t.Context(), ablo.Query{PageSize: 10, Limit: c.limit}, ablo.Capture(&last)) {
				if err != nil || row.ID != fmt.Sprint(100+seen) || last.Status != http.StatusOK {
					t.Fatalf("row %d is %+v: %v", seen, row, err)
				}
				if synctest.Wait(); seen+1 == c.stopAfter {
					break
				}
				seen++
			}
			if got := sim.RequestCount() - before; got != c.wantRequests {
				t.Errorf("%+v took %d requests", c, got)
			}
		}
		// Leaving the loop cancels the read, and does not wait for its answer.
		sim.Inject(ablotest.Fault{Delay: time.Second})
		began, pages := time.Now(), 0
		for _, err := range counters(sim).Pages(t.Context(), ablo.Query{PageSize: 10}) {
			if pages++; pages == 2 || err != nil {
				break
			}
		}
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("two pages took %v", took)
		}
		time.Sleep(time.Second) // the server finishes what it was sent
	})
}
