package main

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const callers = 64

func scenarios() []benchmark {
	return []benchmark{
		{"callers64/loopback", manyCallers},
		{"range/readahead", readAhead},
		{"range/heap", rangingHeap},
		{"ratelimit/newest", rateLimited(ablotest.Newest)},
		{"ratelimit/v0.55", rateLimited(ablotest.V055)},
	}
}

func together(work func() error) error {
	var group errgroup.Group
	for range callers {
		group.Go(work)
	}
	return group.Wait()
}

// manyCallers leaves every client on its default HTTP client.
func manyCallers(ctx context.Context, s settings, r *report) error {
	callsEach := 25
	if s.quick {
		callsEach = 2
	}
	row := newTask(wantedRow)
	body := readBody(row)
	var delay atomic.Int64
	server, accepted := listen(abloServer(func(*http.Request) []byte {
		time.Sleep(time.Duration(delay.Load()))
		return body
	}))
	defer server.Close()
	clients, err := newClients[task](endpoint{origin: server.URL})
	if err != nil {
		return err
	}

	opened, bursts := make([]int64, len(clients)), make([]int, len(clients))
	contenders := times(len(clients), func(i int) contender {
		var last atomic.Pointer[task]
		return contender{name: clientNames[i], call: func(ctx context.Context) error {
			before := accepted.Load()
			defer func() { opened[i], bursts[i] = opened[i]+accepted.Load()-before, bursts[i]+1 }()
			return together(func() (err error) {
				var got task
				for n := 0; n < callsEach && err == nil; n++ {
					got, err = clients[i].get(ctx)
				}
				last.Store(&got)
				return err
			})
		}, check: func() error {
			if i == floor {
				return nil
			}
			return equalTo(row)(*last.Load())
		}}
	})

	// Slow replies keep all callers in flight at once, which fills each pool.
	delay.Store(int64(100 * time.Millisecond))
	for _, c := range clients {
		if err := together(func() error { _, err := c.get(ctx); return err }); err != nil {
			return err
		}
	}
	delay.Store(0)

	costs, err := race(ctx, s, contenders)
	if err != nil {
		return err
	}
	n := float64(callers * callsEach)
	for i, c := range costs {
		costs[i] = cost{c.nanos / n, c.allocs / n, c.bytes / n}
	}
	r.costs(costs)
	r.faster(costs, 2, "the peers' default clients", sdkPeers...)
	peer := fastest(costs, sdkPeers)
	r.goal("no new connections once warm", fmt.Sprintf("%d (%s: %.0f in 1,000 calls)",
		opened[ours], clientNames[peer], 1000*float64(opened[peer])/(n*float64(bursts[peer]))), opened[ours] == 0)
	return nil
}

// pagedModel has so many pages of the same rows, each of which takes latency to arrive.
func pagedModel(pages, size int, latency time.Duration) (*ablo.Model[small], error) {
	page := pageBody(times(size, newSmall))
	e, _ := memory.open(abloServer(func(req *http.Request) []byte {
		time.Sleep(latency)
		served, _ := strconv.Atoi(req.URL.Query().Get("cursor")) // the first request has none
		if served+1 == pages {
			return page("")
		}
		return page(strconv.Itoa(served + 1))
	}))
	return newModel[small](e)
}

// readAhead sets Pages against a loop over the same client's List, so that nothing else differs.
func readAhead(ctx context.Context, s settings, r *report) error {
	const pages, size = 50, 100
	pause := 10 * time.Millisecond
	if s.quick {
		pause = time.Millisecond
	}
	model, err := pagedModel(pages, size, pause)
	if err != nil {
		return err
	}
	var seen int
	process := func(page ablo.Page[small]) {
		seen += len(page.Rows)
		time.Sleep(pause)
	}
	check := func() error { return equalTo(pages * size)(seen) }
	s.rounds = min(s.rounds, 3) // sleeps vary little
	costs, err := race(ctx, s, []contender{{clientNames[ours], func(ctx context.Context) error {
		seen = 0
		for page, err := range model.Pages(ctx, ablo.Query{PageSize: size}) {
			if err != nil {
				return err
			}
			process(page)
		}
		return nil
	}, check}, {"plain pager", func(ctx context.Context) (err error) {
		seen = 0
		for page := (ablo.Page[small]{HasMore: true}); page.HasMore; process(page) {
			if page, err = model.List(ctx, ablo.Query{PageSize: size, Cursor: page.NextCursor}); err != nil {
				return err
			}
		}
		return nil
	}, check}})
	if err != nil {
		return err
	}
	ahead, plain := costs[0].nanos, costs[1].nanos
	r.goal("1.8x a pager that does not read ahead", fmt.Sprintf("%.2fx (%.0f ms against %.0f ms)", plain/ahead, ahead/1e6, plain/1e6), plain/ahead >= 1.8)
	return nil
}

func rangingHeap(ctx context.Context, s settings, r *report) error {
	many := 1_000_000
	if s.quick {
		many = 20_000
	}
	short, err := heapWhileRanging(ctx, 10_000)
	if err != nil {
		return err
	}
	long, err := heapWhileRanging(ctx, many)
	if err != nil {
		return err
	}
	r.goal("1,000,000 rows within 20% of the live memory of 10,000",
		fmt.Sprintf("%+.1f%% (%.0f kB against %.0f kB)", 100*(long/short-1), long/1e3, short/1e3), long <= 1.2*short)
	return nil
}

// heapWhileRanging returns the most that the loop added to the live heap, at ten points along it.
func heapWhileRanging(ctx context.Context, rows int) (float64, error) {
	const size = 1000
	model, err := pagedModel(rows/size, size, 0)
	if err != nil {
		return 0, err
	}
	if _, err := model.List(ctx, ablo.Query{PageSize: size}); err != nil { // fills the decoder's caches
		return 0, err
	}
	before, peak, seen := liveHeap(), 0.0, 0
	for row, err := range model.All(ctx, ablo.Query{PageSize: size}) {
		if err != nil {
			return 0, err
		}
		if row.Data.Count != seen%size {
			return 0, fmt.Errorf("row %d is %+v", seen, row.Data)
		}
		if seen++; seen%(rows/10) == size/2 {
			peak = max(peak, liveHeap()-before)
		}
	}
	return peak, equalTo(rows)(seen)
}

func liveHeap() float64 {
	time.Sleep(20 * time.Millisecond) // lets a page that is being read ahead arrive
	runtime.GC()
	runtime.GC() // the second one empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// refusalCounter counts the requests that pass through it, and those that got a 429.
type refusalCounter struct {
	next          http.RoundTripper
	sent, refused atomic.Int64
}

func (c *refusalCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	c.sent.Add(1)
	if err == nil && resp.StatusCode == http.StatusTooManyRequests {
		c.refused.Add(1)
	}
	return resp, err
}

// rateLimited runs in real time, from a client that knows nothing of the limit yet.
func rateLimited(generation ablotest.Generation) func(context.Context, settings, *report) error {
	return func(ctx context.Context, s settings, r *report) error {
		const perSecond = 500
		seconds := 10
		if s.quick {
			seconds = 1
		}
		row := newSmall(wantedRow)
		server := ablotest.New(ablotest.WithGeneration(generation), ablotest.WithRateLimit(perSecond, time.Second))
		server.Seed(modelName, row)
		counter := &refusalCounter{next: server}
		model, err := newModel[small](endpoint{ablotest.BaseURL, &http.Client{Transport: counter}})
		if err != nil {
			return err
		}
		var inTime, failed atomic.Int64
		end := time.Now().Add(time.Duration(seconds) * time.Second)
		err = together(func() error {
			for time.Now().Before(end) {
				switch got, err := model.Get(ctx, wantedID); {
				case err != nil:
					failed.Add(1)
				case got.Data != row:
					return equalTo(row)(got.Data)
				case time.Now().Before(end):
					inTime.Add(1)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		used := 100 * float64(inTime.Load()) / float64(perSecond*seconds)
		refused := 100 * float64(counter.refused.Load()) / float64(counter.sent.Load())
		r.goal("90% of the allowed rate", fmt.Sprintf("%.1f%%", used), used >= 90)
		r.goal("under 5% of requests refused", fmt.Sprintf("%.1f%%", refused), refused < 5)
		r.goal("no call failed", fmt.Sprint(failed.Load(), " failed"), failed.Load() == 0)
		return nil
	}
}
