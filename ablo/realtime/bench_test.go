package realtime_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

type feed struct {
	name   string
	events func(context.Context, *ablo.Client) iter.Seq2[ablo.Event[task], error]
}

var feeds = []feed{
	{"stream", func(ctx context.Context, c *ablo.Client) iter.Seq2[ablo.Event[task], error] {
		return realtime.Watch(ctx, ablo.NewModel[task](c, "tasks"), ablo.FromBeginning())
	}},
	{"watch", func(ctx context.Context, c *ablo.Client) iter.Seq2[ablo.Event[task], error] {
		return ablo.NewModel[task](c, "tasks").Watch(ctx, ablo.FromBeginning())
	}},
}

// poll reads the log every 500 ms, as the vendor's HTTP client does.
func poll(ctx context.Context, c *ablo.Client) iter.Seq2[ablo.Event[task], error] {
	return func(yield func(ablo.Event[task], error) bool) {
		tasks, cursor := ablo.NewModel[task](c, "tasks"), ""
		for range time.Tick(500 * time.Millisecond) {
			for change, err := range c.Log.All(ctx, ablo.AfterCursor(cursor), ablo.LogFilter{}) {
				var event ablo.Event[task]
				if err == nil {
					event, _, err = tasks.Event(ctx, change)
				}
				if cursor = change.Cursor; !yield(event, err) {
					return
				}
			}
		}
	}
}

func onLoopback(b *testing.B) (*ablotest.Server, *ablo.Client) {
	sim := ablotest.New()
	server := httptest.NewServer(stream.New(sim))
	b.Cleanup(server.Close)
	return sim, sim.Client(ablo.WithBaseURL(server.URL), ablo.WithHTTPClient(server.Client()))
}

// BenchmarkFeedRate reads a backlog into structs. The simulator's work is included.
func BenchmarkFeedRate(b *testing.B) {
	const backlog = 20_000
	for _, f := range feeds {
		b.Run(f.name, func(b *testing.B) {
			sim, client := onLoopback(b)
			seed(sim, 0, backlog)
			for b.Loop() {
				for event, err := range f.events(b.Context(), client) {
					if err != nil {
						b.Fatal(err)
					}
					if event.After.N == backlog-1 {
						break
					}
				}
			}
			b.ReportMetric(float64(b.N*backlog)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// BenchmarkFeedDelay makes 100 commits, 0 to 100 ms apart, and times each from
// the start of its call to its arrival in the loop.
func BenchmarkFeedDelay(b *testing.B) {
	for _, f := range append(slices.Clip(feeds), feed{"poll500ms", poll}) {
		b.Run(f.name, func(b *testing.B) {
			var delays []time.Duration
			for b.Loop() {
				delays = append(delays, commitDelays(b, f, 100)...)
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(delays[len(delays)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}

func commitDelays(b *testing.B, f feed, commits int) (delays []time.Duration) {
	_, client := onLoopback(b)
	ctx, cancel := context.WithCancelCause(b.Context())
	defer cancel(nil)
	began, written := make(chan time.Time, commits), make(chan struct{})
	go func() {
		defer close(written)
		random := rand.New(rand.NewPCG(1, 1))
		for n := range commits {
			time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
			began <- time.Now()
			if _, err := ablo.NewModel[task](client, "tasks").Create(ctx, task{strconv.Itoa(n), n}); err != nil {
				cancel(err)
				return
			}
		}
	}()
	for _, err := range f.events(ctx, client) {
		if err != nil {
			b.Fatal(err)
		}
		if delays = append(delays, time.Since(<-began)); len(delays) == commits {
			break
		}
	}
	<-written
	return delays
}
