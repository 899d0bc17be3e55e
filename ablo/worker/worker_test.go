package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

type task struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Priority int    `json:"priority"`
}

type claim = ablo.Claim[task]

var (
	status = ablo.FieldOf(func(t *task) *string { return &t.Status })
	open   = ablo.Query{Where: []ablo.Clause{status.Eq("todo")}}
	kept   = worker.Fields{Attempts: "attempts", NextTry: "nextTry", LastError: "lastError"}
)

// tasksOver returns the model as a process at the far end of l sees it.
func tasksOver(l *fault.Link) *ablo.Model[task] {
	client := l.Server.(*ablotest.Server).Client(ablo.WithHTTPClient(&http.Client{Transport: l}))
	return ablo.NewModel[task](client, "tasks")
}

// inBubble runs test in virtual time, and then lets the releases that a client still owes run out.
func inBubble(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(5 * time.Minute) })
		test(t)
	})
}

// start runs a pool, and returns the function that stops it.
func start(t testing.TB, l *fault.Link, config worker.Config, handle func(context.Context, *claim) error) (stop func()) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, tasksOver(l), config, handle) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func finish(ctx context.Context, c *claim) error {
	_, err := c.Update(ctx, ablo.Fields{"status": "done"})
	return err
}

func seeded(count int, opts ...ablotest.Option) *ablotest.Server {
	sim := ablotest.New(opts...)
	sim.Seed("tasks", task{ID: "old", Status: "done"})
	for i := range count {
		sim.Seed("tasks", task{ID: fmt.Sprint("t", i), Status: "todo", Priority: i})
	}
	return sim
}

func field(sim *ablotest.Server, id, name string) any {
	row, _ := sim.Row("tasks", id)
	return row[name]
}

// drain returns the requests for each task that a fleet spends on a backlog.
func drain(t *testing.T, tasks, clients int, opts ...ablotest.Option) (requests float64, took time.Duration) {
	inBubble(t, func(t *testing.T) {
		sim, begin := seeded(tasks, opts...), time.Now()
		var left sync.WaitGroup
		left.Add(tasks) // a row handled twice panics here
		var stops []func()
		for range clients {
			stops = append(stops, start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Concurrency: 16}, func(ctx context.Context, c *claim) error {
				defer left.Done()
				return finish(ctx, c)
			}))
		}
		left.Wait()
		took = time.Since(begin)
		time.Sleep(time.Second)
		for _, stop := range stops {
			stop()
		}
		requests = float64(sim.RequestCount()) / float64(tasks)
		if slices.ContainsFunc(sim.Rows("tasks"), func(row map[string]any) bool { return row["status"] != "done" }) || len(sim.AllHolders()) > 0 {
			t.Error("a row or a claim is left")
		}
	})
	return requests, took
}

func TestFleetHandlesEachRowOnce(t *testing.T) {
	drain(t, 300, 4)
	drain(t, 300, 4, ablotest.WithGeneration(ablotest.V055))
}

func TestBacklogLargerThanThePoolKeeps(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const count = 4500
		sim := seeded(0)
		var handled atomic.Int64
		gate := make(chan struct{})
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Concurrency: 64}, func(ctx context.Context, c *claim) error {
			<-gate
			handled.Add(1)
			return finish(ctx, c)
		})
		time.Sleep(time.Second)
		for i := range count {
			sim.Seed("tasks", task{ID: fmt.Sprint("t", i), Status: "todo"})
		}
		time.Sleep(10 * time.Second)
		close(gate)
		time.Sleep(30 * time.Second)
		if handled.Load() != count {
			t.Errorf("handled %d of %d", handled.Load(), count)
		}
	})
}

func TestOrderIsFollowed(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(12)
		query := open
		query.OrderBy, query.Desc = "priority", true
		var order []int
		stop := start(t, &fault.Link{Server: sim}, worker.Config{Query: query}, func(ctx context.Context, c *claim) error {
			order = append(order, c.Row().Data.Priority)
			if len(order) == 2 {
				sim.Seed("tasks", task{ID: "urgent", Status: "todo", Priority: 99})
			}
			time.Sleep(time.Second)
			return finish(ctx, c)
		})
		time.Sleep(time.Minute)
		stop()
		if want := []int{11, 10, 99, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}; !slices.Equal(order, want) {
			t.Errorf("got %v, want %v", order, want)
		}
	})
}

func TestFailuresBackOffAndBlockNoOtherRow(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(5)
		var log strings.Builder
		tries := map[string]int{}
		stop := start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(ctx context.Context, c *claim) error {
			tries[c.Row().ID]++
			switch c.Row().ID {
			case "t0":
				return errors.New("broken")
			case "t1":
				panic("broken")
			case "t2":
				runtime.Goexit()
			case "t3":
				return nil
			}
			return finish(ctx, c)
		})
		time.Sleep(time.Minute)
		stop()
		for id, n := range tries {
			if id == "t4" && n != 1 || id != "t4" && n != 6 {
				t.Errorf("%s was tried %d times", id, n)
			}
		}
		if len(tries) != 5 || !strings.Contains(log.String(), "left its row matching") {
			t.Errorf("tries %v, log %s", tries, &log)
		}
	})
}

func TestRowKeepsItsAttempts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(3)
		sim.Seed("tasks", ablo.Fields{"id": "later", "status": "todo", "nextTry": time.Now().Add(10 * time.Minute).UTC().Format("2006-01-02 15:04:05+00")})
		tries, mended := map[string]int{}, false
		run := func(d time.Duration, meanwhile func()) {
			stop := start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Fields: kept, MaxAttempts: 3}, func(ctx context.Context, c *claim) error {
				id := c.Row().ID
				tries[id]++
				switch {
				case id == "t0" && !mended:
					return errors.New("broken\x00\xff")
				case id == "t1":
					return worker.GiveUp(errors.New("hopeless"))
				case id == "t2" && tries[id] <= 5:
					return worker.Snooze(time.Second)
				}
				return finish(ctx, c)
			})
			time.Sleep(d / 2)
			meanwhile()
			time.Sleep(d / 2)
			stop()
		}
		run(time.Second, func() {})
		run(time.Minute, func() {})
		if got := fmt.Sprint(tries, field(sim, "t0", "attempts"), field(sim, "t0", "lastError")); got != "map[t0:3 t1:1 t2:6] 4broken\uFFFD" {
			t.Errorf("got %q", got)
		}
		mended = true
		run(10*time.Minute, func() {
			if _, err := tasksOver(&fault.Link{Server: sim}).Update(context.Background(), "t0", ablo.Fields{"attempts": 0}); err != nil {
				t.Error(err)
			}
		})
		if got := fmt.Sprint(tries, field(sim, "t0", "attempts"), field(sim, "t0", "lastError")); got != "map[later:1 t0:4 t1:1 t2:6] 0" {
			t.Errorf("got %q", got)
		}
	})
}

func TestRowThatKillsItsProcessIsGivenUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(1)
		var deaths atomic.Int64
		for range 5 {
			l := &fault.Link{Server: sim}
			start(t, l, worker.Config{Query: open, Fields: kept, MaxAttempts: 3, TTL: 6 * time.Second}, func(ctx context.Context, _ *claim) error {
				deaths.Add(1)
				l.Cut.Store(true)
				<-ctx.Done()
				return ctx.Err()
			})
		}
		time.Sleep(time.Minute)
		if deaths.Load() != 3 {
			t.Errorf("%d processes died, want 3", deaths.Load())
		}
	})
}

func TestShutdownGivesGraceThenCancels(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(3)
		stop := start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Concurrency: 2, Grace: 20 * time.Second, TTL: 3 * time.Second, Fields: kept}, func(ctx context.Context, c *claim) error {
			if c.Row().ID == "t0" {
				time.Sleep(10 * time.Second)
				return finish(ctx, c)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		time.Sleep(time.Second)
		begin := time.Now()
		stop()
		got := fmt.Sprintln(time.Since(begin).Round(time.Second), field(sim, "t0", "status"), field(sim, "t1", "attempts"), field(sim, "t2", "attempts"), len(sim.AllHolders()))
		if got != "20s done 0 <nil> 0\n" {
			t.Errorf("got %q", got)
		}
	})
}

func TestPatternIsJudgedByTheServerAndTimeoutEndsAJob(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(1)
		var seen []string
		stop := start(t, &fault.Link{Server: sim}, worker.Config{Query: ablo.Query{Where: []ablo.Clause{status.Like("to%")}}, Timeout: time.Second}, func(ctx context.Context, c *claim) error {
			seen = append(seen, c.Row().ID)
			if len(seen) == 1 {
				sim.Seed("tasks", task{ID: "other", Status: "never"})
				<-ctx.Done()
			}
			return finish(ctx, c)
		})
		time.Sleep(time.Minute)
		stop()
		if !slices.Equal(seen, []string{"t0", "t0"}) {
			t.Errorf("handled %v", seen)
		}
	})
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	type other struct {
		Name string `json:"name"`
	}
	foreign := ablo.FieldOf(func(o *other) *string { return &o.Name }).Eq("a")
	for _, config := range []worker.Config{
		{Query: ablo.Query{Limit: 1}}, {Concurrency: -1}, {TTL: time.Nanosecond}, {Query: ablo.Query{Where: []ablo.Clause{foreign}}},
	} {
		if err := worker.Run(t.Context(), ablo.NewModel[task](seeded(1).Client(), "tasks"), config, finish); !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}

func TestRestoreRevivesARowBeforeTheLogShowedItFinished(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(1)
		var tries atomic.Int64
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open}, func(ctx context.Context, c *claim) error {
			time.Sleep(5 * time.Second)
			sim.Inject(ablotest.Fault{Route: "GET /api/v1/logs", Delay: 5 * time.Second, Times: 1})
			time.Sleep(time.Second)
			err := finish(ctx, c)
			if tries.Add(1) == 1 {
				time.AfterFunc(time.Second, func() { sim.Restore(2) })
			}
			return err
		})
		time.Sleep(time.Minute)
		if status := field(sim, "t0", "status"); status != "done" || tries.Load() != 2 {
			t.Errorf("%v after %d tries", status, tries.Load())
		}
	})
}

func TestRestoreRevivesARowThatWasGivenUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(1)
		var tries atomic.Int64
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Fields: kept}, func(context.Context, *claim) error {
			tries.Add(1)
			return worker.GiveUp(nil)
		})
		time.Sleep(time.Minute)
		sim.Restore(2)
		time.Sleep(time.Minute)
		if tries.Load() != 2 {
			t.Errorf("%d tries, want 2", tries.Load())
		}
	})
}

func TestSnoozeHoldsWithoutANextTryField(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var tries atomic.Int64
		start(t, &fault.Link{Server: seeded(1)}, worker.Config{Query: open, Fields: worker.Fields{Attempts: "attempts"}}, func(context.Context, *claim) error {
			tries.Add(1)
			return worker.Snooze(40 * time.Second)
		})
		time.Sleep(time.Minute)
		if tries.Load() != 2 {
			t.Errorf("%d tries, want 2", tries.Load())
		}
	})
}

func TestServerWhoseWritesEndClaimsIsNamed(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		l := &fault.Link{Server: seeded(1, ablotest.WithWritesEndingClaims())}
		err := worker.Run(context.Background(), tasksOver(l), worker.Config{Query: open, Fields: kept, Logger: slog.New(slog.DiscardHandler)}, finish)
		if !strings.Contains(fmt.Sprint(err), "leave out Fields.Attempts") {
			t.Errorf("got %v", err)
		}
	})
}
