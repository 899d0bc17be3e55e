package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// cuttableLink is one client's path to the server. While cut, it swallows requests.
type cuttableLink struct {
	server http.RoundTripper
	cut    atomic.Bool
}

func (l *cuttableLink) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.cut.Load() {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	return l.server.RoundTrip(req)
}

// The bubble itself fails the test if a goroutine is left behind.
func TestClaimsExcludeUnderFaults(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		const clients, goroutines, rowCount, ttl = 4, 50, 8, 3 * time.Second
		for row := range rowCount {
			sim.Seed("counters", counter{ID: fmt.Sprint(row)})
		}
		sim.Inject(ablotest.Fault{Chance: 0.05, LoseRequest: true}, ablotest.Fault{Chance: 0.05, LoseReply: true},
			ablotest.Fault{Delay: 5 * time.Millisecond})
		var (
			mu               sync.Mutex
			holders          [rowCount]context.Context
			applied, unknown [rowCount]int
			lost             int
			workers, cutters sync.WaitGroup
		)
		work := func(row int, hold time.Duration) func(context.Context, *ablo.Claim[counter]) error {
			return func(ctx context.Context, claim *ablo.Claim[counter]) error {
				mu.Lock()
				if ctx.Err() == nil {
					if holders[row] != nil && holders[row].Err() == nil {
						t.Errorf("row %d has two live holders", row)
					}
					holders[row] = ctx
				}
				mu.Unlock()
				count := claim.Row().Data.Count
				time.Sleep(hold) // deaf to the context, as careless work is
				_, err := claim.Update(t.Context(), ablo.Fields{"count": count + 1})
				mu.Lock()
				defer mu.Unlock()
				switch {
				case err == nil:
					applied[row]++
				case errors.Is(err, ablo.ErrOutcomeUnknown):
					unknown[row]++
				case errors.Is(err, ablo.ErrClaimLost):
					lost++
				default:
					t.Errorf("write under a claim: %v", err)
				}
				return nil
			}
		}
		cutting, stopCutting := context.WithCancel(t.Context())
		for c := range uint64(clients) {
			link := &cuttableLink{server: sim}
			rows := counters(sim, ablo.WithHTTPClient(&http.Client{Transport: link}),
				ablo.WithRetry(ablo.RetryPolicy{AttemptTimeout: time.Second}))
			cutters.Go(func() {
				for random := rand.New(rand.NewPCG(3, c)); cutting.Err() == nil; {
					time.Sleep(time.Duration(random.Int64N(int64(4 * ttl))))
					link.cut.Store(true)
					time.Sleep(time.Duration(random.Int64N(int64(2 * ttl))))
					link.cut.Store(false)
				}
			})
			for g := range uint64(goroutines) {
				workers.Go(func() {
					random := rand.New(rand.NewPCG(c, g))
					for range 2 {
						row, hold := random.IntN(rowCount), time.Duration(random.Int64N(int64(2*ttl)))
						if err := rows.WithClaim(t.Context(), fmt.Sprint(row), work(row, hold), ablo.TTL(ttl)); err != nil && !errors.Is(err, ablo.ErrClaimLost) {
							t.Errorf("claim: %v", err)
						}
					}
				})
			}
		}
		workers.Wait()
		stopCutting()
		cutters.Wait()

		total := 0
		for row := range rowCount {
			if got := storedCount(sim, fmt.Sprint(row)); got < applied[row] || got > applied[row]+unknown[row] {
				t.Errorf("row %d counts %d after %d applied and %d unknown writes", row, got, applied[row], unknown[row])
			}
			total += applied[row]
		}
		t.Logf("%d writes applied, %d refused after a lost claim, unknown by row: %v", total, lost, unknown)
		if total < clients*goroutines/2 || lost == 0 {
			t.Error("the run did not meet both outcomes often enough")
		}
	}, ablotest.WithSeed(3))
}
