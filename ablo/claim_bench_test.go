package ablo_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// handover is one passing of a row, from the holder's call to release until the waiter has the row.
type handover struct {
	hold, took time.Duration
	requests   int
}

// rowWaiter prepares a client, and returns its wait for the row t1.
type rowWaiter func(context.Context, *ablotest.Server) (wait func() error, err error)

// BenchmarkHandover runs in real time. Holds are spread evenly on a log scale,
// since round values would meet a polling schedule at one phase only.
func BenchmarkHandover(b *testing.B) {
	const trials = 200
	edges := []time.Duration{10 * time.Millisecond, 30 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, time.Second, 5 * time.Second}
	shortest, longest := edges[0], edges[len(edges)-1]
	for _, latency := range []time.Duration{0, 20 * time.Millisecond} {
		b.Run(fmt.Sprint("latency=", latency), func(b *testing.B) {
			var ours, vendors []handover
			for b.Loop() {
				ours, vendors = make([]handover, trials), make([]handover, trials)
				group, ctx := errgroup.WithContext(b.Context())
				for i := trials - 1; i >= 0; i-- {
					hold := time.Duration(float64(shortest) * math.Pow(float64(longest/shortest), (float64(i)+0.5)/trials))
					group.Go(func() (err error) { ours[i], err = timeHandover(ctx, hold, latency, waitWithClaim); return err })
					group.Go(func() (err error) { vendors[i], err = timeHandover(ctx, hold, latency, waitOnSchedule); return err })
					time.Sleep(20 * time.Millisecond) // so that trials do not compete for the CPU
				}
				if err := group.Wait(); err != nil {
					b.Fatal(err)
				}
			}
			compare := func(from, to time.Duration) (speedup float64) {
				ourTime, ourRequests := summarizeHandovers(ours, from, to)
				theirTime, theirRequests := summarizeHandovers(vendors, from, to)
				b.Logf("holds of %v to %v: ours %.0f ms, %.1f requests; schedule %.0f ms, %.1f requests; %.1fx",
					from, to, ourTime, ourRequests, theirTime, theirRequests, theirTime/ourTime)
				return theirTime / ourTime
			}
			for i, to := range edges[1:] {
				compare(edges[i], to)
			}
			b.ReportMetric(compare(shortest, longest), "x-quicker")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func summarizeHandovers(all []handover, from, to time.Duration) (medianMillis, meanRequests float64) {
	var millis []float64
	for _, h := range all {
		if from <= h.hold && h.hold < to {
			millis = append(millis, h.took.Seconds()*1000)
			meanRequests += float64(h.requests)
		}
	}
	slices.Sort(millis)
	return millis[len(millis)/2], meanRequests / float64(len(millis))
}

func timeHandover(ctx context.Context, hold, latency time.Duration, prepare rowWaiter) (handover, error) {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1"}, Todo{ID: "warm"})
	wait, err := prepare(ctx, sim)
	if err != nil {
		return handover{}, err
	}
	holder := plainClaimant{ctx, sim, "sk_holder"}
	held, err := holder.call(http.MethodPost, "models/todos/t1/claim", `{}`)
	if err != nil {
		return handover{}, err
	}
	if latency > 0 {
		sim.Inject(ablotest.Fault{Delay: latency})
	}
	before := sim.RequestCount()
	var released, granted time.Time
	var both errgroup.Group
	both.Go(func() error {
		err := wait()
		granted = time.Now()
		return err
	})
	both.Go(func() error {
		time.Sleep(hold)
		released = time.Now()
		_, err := holder.call(http.MethodDelete, "claims/"+held.ID, "")
		return err
	})
	err = both.Wait()
	return handover{hold, granted.Sub(released), sim.RequestCount() - before}, err
}

func waitWithClaim(ctx context.Context, sim *ablotest.Server) (func() error, error) {
	todos := ablo.NewModel[Todo](sim.Client(), "todos")
	warm, err := todos.Claim(ctx, "warm") // a client mints its participant once
	if err != nil {
		return nil, err
	}
	return func() error {
		_, err := todos.Claim(ctx, "t1") // it ends with ctx
		return err
	}, warm.Release()
}

// waitOnSchedule polls as Ablo's own client does: after 250 ms, then every 850 to 1150 ms.
func waitOnSchedule(ctx context.Context, sim *ablotest.Server) (func() error, error) {
	c := plainClaimant{ctx, sim, "sk_waiter"}
	return func() error {
		ticket, err := c.call(http.MethodPost, "models/todos/t1/claim", `{"queue":true}`)
		state, pause := ticket, 250*time.Millisecond
		for err == nil && state.Status == "queued" {
			time.Sleep(pause)
			pause = 850*time.Millisecond + rand.N(300*time.Millisecond)
			state, err = c.call(http.MethodPost, "claims/"+ticket.ID+"/heartbeat", `{}`)
		}
		if err == nil && ticket.Status == "queued" {
			_, err = c.call(http.MethodGet, "claims/"+ticket.ID, "") // for the fence token
		}
		if err == nil {
			_, err = c.call(http.MethodGet, "models/todos/t1", "")
		}
		return err
	}, nil
}

// plainClaimant uses net/http alone.
type plainClaimant struct {
	ctx context.Context
	sim *ablotest.Server
	key string
}

func (c plainClaimant) call(method, path, body string) (reply struct{ ID, Status string }, err error) {
	req, err := http.NewRequestWithContext(c.ctx, method, ablotest.BaseURL+"/api/v1/"+path, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Transport: c.sim}).Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return reply, fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply, err
}

// BenchmarkHold1000Claims counts requests over one TTL, which is three beats.
func BenchmarkHold1000Claims(b *testing.B) {
	const ttl = 3 * time.Second
	sim := ablotest.New()
	ids := make([]string, 1000)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
		sim.Seed("todos", Todo{ID: ids[i]})
	}
	set, err := ablo.NewModel[Todo](sim.Client(), "todos").ClaimAll(b.Context(), ids, ablo.TTL(ttl))
	if err != nil {
		b.Fatal(err)
	}
	defer set.Release()
	before := sim.RequestCount()
	for b.Loop() {
		time.Sleep(ttl)
	}
	if err := context.Cause(set.Context()); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(sim.RequestCount()-before)/float64(3*b.N), "requests/beat")
	b.ReportMetric(0, "ns/op")
}
