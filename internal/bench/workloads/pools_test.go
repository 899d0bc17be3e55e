package workloads

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/worker"
)

const taskModel = "tasks"

type task struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Runs     int    `json:"runs"`
	Attempts int    `json:"attempts"`
}

// startPools runs so many pools of 16 workers, each on a client of its own. They call
// onStart as a task begins, and onFinish once it is written. The result stops them.
func (w *world) startPools(count int, fields worker.Fields, onStart, onFinish func()) (stop func()) {
	config := worker.Config{
		Query:       ablo.Query{Where: []ablo.Clause{ablo.Eq("status", "todo")}},
		Concurrency: 16,
		Fields:      fields,
	}
	handle := func(ctx context.Context, claim *ablo.Claim[task]) error {
		began := time.Now()
		onStart()
		_, err := claim.Update(ctx, ablo.Fields{"status": "done", "runs": claim.Row().Data.Runs + 1})
		w.record(began, err)
		onFinish()
		return err
	}
	ctx, cancel := context.WithCancel(w.t.Context())
	var pools sync.WaitGroup
	for range count {
		c, err := connect(w.network)
		if err != nil {
			w.t.Fatal(err)
		}
		pools.Go(func() {
			if err := worker.Run(ctx, ablo.NewModel[task](c, taskModel), config, handle); err != nil {
				w.t.Error(err)
			}
		})
	}
	return func() {
		cancel()
		pools.Wait()
	}
}

func nothing() {}

// await waits for a signal from the pools. Their polls keep virtual time running, so a lost task would otherwise hang the run.
func (w *world) await(signal <-chan struct{}) {
	select {
	case <-signal:
	case <-time.After(10 * time.Minute):
		w.t.Fatal("the pools left a task alone for ten minutes")
	}
}

func (w *world) wantTasksDoneOnce(count int) {
	rows := w.sim.Rows(taskModel)
	if len(rows) != count {
		w.t.Errorf("there are %d tasks, want %d", len(rows), count)
	}
	for _, row := range rows {
		if row["status"] != "done" || row["runs"] != 1.0 {
			w.t.Fatalf("a task ended as %v", row)
		}
	}
}

func busyPools(w *world, tasks int) figures {
	for _, id := range rowIDs(tasks) {
		w.sim.Seed(taskModel, task{ID: id, Status: "todo"})
	}
	finished := make(chan struct{}, 2*tasks)
	stop := w.startPools(4, worker.Fields{Attempts: "attempts"}, nothing, func() { finished <- struct{}{} })
	for range tasks {
		w.await(finished)
	}
	stop()
	w.wantTasksDoneOnce(tasks)
	return w.figures(tasks, w.network)
}

// idlePools counts requests once the pools have had a window to settle.
func idlePools(w *world, pools int) figures {
	defer w.startPools(pools, worker.Fields{}, nothing, nothing)()
	time.Sleep(window)
	before, span := w.network.requests.Load(), w.end.Sub(w.start)
	time.Sleep(span)
	w.wantTasksDoneOnce(0)
	return figures{amount: float64(w.network.requests.Load()-before) / span.Minutes(), unit: " requests a minute"}
}

// pickup finds the longest that idle pools take to start a task, from the moment that reads show it.
// They count no attempts, which would add a write, and so the lag, before each start.
func pickup(w *world, pools int) figures {
	started := make(chan struct{}, 100)
	stop := w.startPools(pools, worker.Fields{}, func() { started <- struct{}{} }, nothing)
	const tasks = 20
	var slowest time.Duration
	for i, id := range rowIDs(tasks) {
		time.Sleep(window + time.Duration(i)*37*time.Millisecond) // Each task arrives at another point between two polls.
		w.sim.Seed(taskModel, task{ID: id, Status: "todo"})
		seeded := time.Now()
		w.await(started)
		slowest = max(slowest, time.Since(seeded))
	}
	stop()
	w.wantTasksDoneOnce(tasks)
	return figures{amount: slowest.Seconds(), unit: " s to start a task"}
}

// producerBesidePools counts the rows of another model that 64 callers create: first alone, then beside idle pools on their key.
func producerBesidePools(w *world, pools int) figures {
	var created atomic.Int64
	produce := func() float64 {
		time.Sleep(window)
		c, before, began := w.client(), created.Load(), time.Now()
		together(64, func(int) {
			for time.Since(began) < w.end.Sub(w.start) {
				w.call(w.t.Context(), func() error { return c.create(w.ctx, rowID(int(created.Add(1)))) })
			}
		})
		return float64(created.Load()-before) / time.Since(began).Seconds()
	}
	alone := produce()
	defer w.startPools(pools, worker.Fields{}, nothing, nothing)()
	beside := produce()
	w.wantSum(int(created.Load()))
	return figures{amount: alone / beside, unit: " times as long as alone"}
}
