package worker_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

// drainCounting returns the tasks a second, and the requests for each, of 4 pools of 16 that count attempts.
func drainCounting(t *testing.T, tasks int, lag time.Duration) (rate, requests float64) {
	inBubble(t, func(t *testing.T) {
		const concurrency = 16
		sim, begin := seeded(tasks, ablotest.WithConnectedDatabase(lag)), time.Now()
		var left sync.WaitGroup
		left.Add(tasks) // a row handled twice panics here
		var stops []func()
		for range 4 {
			var running atomic.Int64
			config := worker.Config{Query: open, Concurrency: concurrency, Fields: worker.Fields{Attempts: "attempts"}}
			stops = append(stops, start(t, &fault.Link{Server: sim}, config, func(ctx context.Context, c *claim) error {
				defer left.Done()
				defer running.Add(-1)
				if n := running.Add(1); n > concurrency {
					t.Errorf("%d handlers run at once", n)
				}
				return finish(ctx, c)
			}))
		}
		left.Wait()
		rate = float64(tasks) / time.Since(begin).Seconds()
		for _, stop := range stops {
			stop()
		}
		requests = float64(sim.RequestCount()) / float64(tasks)
		for _, row := range sim.Rows("tasks") {
			if row["status"] != "done" || row["id"] != "old" && fmt.Sprint(row["attempts"]) != "0" {
				t.Fatalf("a row is left as %v", row)
			}
		}
	})
	return rate, requests
}

func TestCountingAttemptsKeepsNoHandlerIdle(t *testing.T) {
	// A handler that waited for the count or for its reset could not pass 25 a second.
	if rate, _ := drainCounting(t, 800, time.Second); rate < 26 {
		t.Errorf("%.1f tasks a second", rate)
	}
}

// stuckOnSecondRow starts a pool of one handler, which finishes t0 and then never returns from t1.
func stuckOnSecondRow(t *testing.T, sim *ablotest.Server, maxAttempts int) (stop func()) {
	config := worker.Config{Query: open, Fields: kept, MaxAttempts: maxAttempts}
	config.Query.OrderBy = "priority"
	return start(t, &fault.Link{Server: sim}, config, func(ctx context.Context, c *claim) error {
		if c.Row().ID == "t0" {
			return finish(ctx, c)
		}
		<-ctx.Done()
		return ctx.Err()
	})
}

func TestRowTakenAheadIsGivenBackUncounted(t *testing.T) {
	for name, stops := range map[string]bool{"the handler is slow": false, "the pool stops": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				sim := seeded(3, ablotest.WithConfirmationLag(time.Second))
				stop := stuckOnSecondRow(t, sim, 5)
				for begin := time.Now(); fmt.Sprint(field(sim, "t2", "attempts")) != "1"; time.Sleep(50 * time.Millisecond) {
					if time.Since(begin) > time.Minute {
						t.Fatal("no row was taken ahead")
					}
				}
				if stops {
					stop()
				}
				for range 20 {
					time.Sleep(10 * time.Second)
					if attempts := field(sim, "t2", "attempts"); fmt.Sprint(attempts) != "0" || len(sim.Holders("tasks", "t2")) > 0 {
						t.Fatalf("the row has %v attempts, and is held by %v", attempts, sim.Holders("tasks", "t2"))
					}
				}
			})
		})
	}
}

func TestOnlyASpareFirstAttemptIsCountedAhead(t *testing.T) {
	for _, c := range []struct{ attempts, maxAttempts int }{{0, 1}, {1, 5}} {
		inBubble(t, func(t *testing.T) {
			sim := seeded(2, ablotest.WithConfirmationLag(time.Second))
			sim.Seed("tasks", ablo.Fields{"id": "t2", "status": "todo", "priority": 2, "attempts": c.attempts})
			stuckOnSecondRow(t, sim, c.maxAttempts)
			for range 100 {
				time.Sleep(200 * time.Millisecond)
				if got := field(sim, "t2", "attempts"); fmt.Sprint(got) != fmt.Sprint(c.attempts) {
					t.Fatalf("%+v: a row that has not run has %v attempts", c, got)
				}
			}
		})
	}
}

// startIdle starts pools that find nothing to do, on a key with Ablo's rate limit.
func startIdle(t *testing.T, pools int, lag time.Duration) *ablotest.Server {
	sim := seeded(0, ablotest.WithConnectedDatabase(lag), ablotest.WithRateLimit(600, 12*time.Second))
	for range pools {
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open}, finish)
		time.Sleep(37 * time.Millisecond)
	}
	time.Sleep(30 * time.Second)
	return sim
}

func idleRequestsInAMinute(t *testing.T, pools int) (requests int) {
	inBubble(t, func(t *testing.T) {
		sim := startIdle(t, pools, time.Second)
		before := sim.RequestCount()
		time.Sleep(time.Minute)
		requests = sim.RequestCount() - before
	})
	return requests
}

// produceBeside returns how long callers take to create 3,000 rows that are no work for the pools.
func produceBeside(t *testing.T, pools, callers int, model string, lag time.Duration) (took time.Duration) {
	inBubble(t, func(t *testing.T) {
		sim := startIdle(t, pools, lag)
		rows, begin := ablo.NewModel[task](tasksOver(&fault.Link{Server: sim}).Client(), model), time.Now()
		var producers sync.WaitGroup
		var made atomic.Int64
		for range callers {
			producers.Go(func() {
				for n := made.Add(1); n <= 3000; n = made.Add(1) {
					if _, err := rows.Create(t.Context(), task{ID: fmt.Sprint("p", n), Status: "done"}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		producers.Wait()
		took = time.Since(begin)
	})
	return took
}

func TestIdlePoolsLeaveTheRateLimitToOthers(t *testing.T) {
	if requests := idleRequestsInAMinute(t, 20); requests > 750 {
		t.Errorf("20 idle pools make %d requests a minute", requests)
	}
	alone, beside := produceBeside(t, 0, 1, "tasks", 0), produceBeside(t, 20, 1, "tasks", 0)
	if beside > alone*4/3 {
		t.Errorf("a producer takes %v alone, and %v beside 20 pools", alone, beside)
	}
}

func TestOneIdlePoolIsPromptUnderARateLimit(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim, started := seeded(0, ablotest.WithRateLimit(600, 12*time.Second)), make(chan time.Time)
		start(t, &fault.Link{Server: sim}, worker.Config{Query: open}, func(ctx context.Context, c *claim) error {
			started <- time.Now()
			return finish(ctx, c)
		})
		for i := range 50 {
			time.Sleep(5*time.Second + time.Duration(i)*11*time.Millisecond)
			sim.Seed("tasks", task{ID: fmt.Sprint("t", i), Status: "todo"})
			created := time.Now()
			// The first task also waits for a participant to be minted.
			if took := (<-started).Sub(created); i > 0 && took > 600*time.Millisecond {
				t.Errorf("task %d started after %v", i, took)
			}
		}
	})
}

func TestFiguresWithQueuedWrites(t *testing.T) {
	if !*figures {
		t.Skip("pass -figures")
	}
	for _, lag := range []time.Duration{0, 100 * time.Millisecond, time.Second, 5 * time.Second} {
		rate, requests := drainCounting(t, 2000, lag)
		t.Logf("Attempts, %v of lag: %.1f tasks a second, %.1f requests a task", lag, rate, requests)
	}
}

func TestFiguresOfIdlePools(t *testing.T) {
	if !*figures {
		t.Skip("pass -figures")
	}
	for _, pools := range []int{1, 20, 200} {
		t.Logf("%d idle pools: %d requests a minute", pools, idleRequestsInAMinute(t, pools))
	}
	for _, lag := range []time.Duration{0, time.Second} {
		alone := produceBeside(t, 0, 64, "tasks", lag)
		t.Logf("64 producers, %v of lag: %v alone; beside 20 pools, %v on their model and %v on another",
			lag, alone, produceBeside(t, 20, 64, "tasks", lag), produceBeside(t, 20, 64, "notes", lag))
	}
}
