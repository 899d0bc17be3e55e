package worker_test

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

// These are benchmarks in virtual time, which synctest offers only to tests.
var figures = flag.Bool("figures", false, "print the figures of docs/performance.md")

func TestFigures(t *testing.T) {
	if !*figures {
		t.Skip("pass -figures")
	}
	for _, size := range []struct{ tasks, clients int }{{2000, 4}, {2000, 16}, {20_000, 4}} {
		requests, took := drain(t, size.tasks, size.clients)
		t.Logf("%d tasks, %d clients: %.2f requests a task, %v", size.tasks, size.clients, requests, took)
	}
	for _, rows := range []int{100_000, 1_000_000} {
		t.Logf("a backlog of %d rows: %.1f MiB", rows, heapOverBacklog(t, rows))
	}
	inBubble(t, func(t *testing.T) {
		sim, started := seeded(0), make(chan time.Time)
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open}, func(ctx context.Context, c *claim) error {
			started <- time.Now()
			return finish(ctx, c)
		})
		time.Sleep(time.Minute)
		t.Logf("an idle pool: %d requests in a minute", sim.RequestCount())
		var slowest time.Duration
		for i := range 50 {
			time.Sleep(5*time.Second + time.Duration(i)*11*time.Millisecond)
			sim.Seed("tasks", task{ID: fmt.Sprint("t", i), Status: "todo"})
			created := time.Now()
			slowest = max(slowest, (<-started).Sub(created))
		}
		t.Logf("a new task starts within %v", slowest)
	})
	inBubble(t, func(t *testing.T) {
		sim := seeded(0)
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		for _, err := range tasksOver(&fault.Link{Server: sim}).Watch(ctx, ablo.FromNow()) {
			if ctx.Err() == nil {
				t.Error("the Watch ended early:", err)
			}
		}
		t.Logf("a Watch: %d requests in a minute", sim.RequestCount())
	})
}

// heapOverBacklog returns the MiB that a pool holds after a minute in front of a backlog, with all its handlers busy.
func heapOverBacklog(t *testing.T, rows int) (held float64) {
	liveMiB := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	inBubble(t, func(t *testing.T) {
		sim := seeded(rows)
		// The simulator indexes a field when it is first queried.
		if _, err := ablo.NewModel[task](sim.Client(), "tasks").List(t.Context(), open); err != nil {
			t.Fatal(err)
		}
		before := liveMiB()
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Concurrency: 16}, func(ctx context.Context, _ *claim) error {
			<-ctx.Done()
			return ctx.Err()
		})
		time.Sleep(time.Minute)
		held = liveMiB() - before
	})
	return held
}
