package campaign

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	pool "github.com/surewrite/surewrite/ablo/worker"
)

const (
	pathTask         = "Task in a worker pool"
	pathRecordedTask = "Task in a worker pool with Fields"

	taskModel = "tasks"
	taskCount = 16
	poolCount = 3
	todo      = "todo"
	done      = "done"
)

var backlogPaths = []string{pathTask, pathRecordedTask, pathMirror, pathMirrorWhere, pathSharedMirror}

type task struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	// Result names the run of the handler that finished the task.
	Result   string `json:"result"`
	Attempts int    `json:"attempts"`
}

// backlog is a model of tasks, which pools work off while mirrors follow it.
type backlog struct {
	*episode
	fields pool.Fields
	runs   atomic.Int64
	// history has the tasks before the first change in the server's log, and after each.
	history func() []taskTable
}

// patience is how long pools and mirrors get to finish, with the faults still on.
// A server that breaks a guess may stall them for good, and that is slow to play.
func (e *episode) patience() time.Duration {
	if e.front != nil {
		return time.Minute
	}
	return 10 * time.Minute
}

func (e *episode) runBacklog() {
	b := &backlog{episode: e}
	b.history = sync.OnceValue(b.replayLog)
	path := pick(e.dice, pathTask, pathRecordedTask)
	if path == pathRecordedTask {
		b.fields = pool.Fields{Attempts: "attempts", NextTry: "nextTry", LastError: "lastError"}
	}
	author := &worker{episode: e, dice: e.dice.split(), name: "task"}
	for range taskCount / 2 {
		b.addTask(author.begin(path))
	}

	var pools, mirrors sync.WaitGroup
	ctx, stopPools := context.WithCancel(context.Background())
	for i := range poolCount {
		luck := e.dice.split()
		pools.Go(func() { b.keepPoolRunning(ctx, pick(luck, "", fmt.Sprint("pool-", i)), luck) })
	}
	quiet := make(chan struct{})
	b.startMirrors(&mirrors, quiet)
	for range taskCount / 2 {
		time.Sleep(e.ticks(e.dice.below(200)))
		b.addTask(author.begin(path))
	}
	deadline := time.Now().Add(e.patience())
	for b.hasWork() && time.Now().Before(deadline) {
		time.Sleep(time.Second)
	}
	stopPools()
	pools.Wait()
	time.Sleep(e.ticks(settleTime))
	e.awaitQueue()
	close(quiet)
	mirrors.Wait()
}

func (b *backlog) addTask(o *op) {
	b.ablo.Seed(taskModel, task{ID: o.name, Status: todo})
	o.audit = func() { b.auditTask(o) }
}

func (b *backlog) hasWork() bool {
	return slices.ContainsFunc(b.ablo.Rows(taskModel), func(row map[string]any) bool { return row["status"] == todo })
}

// keepPoolRunning starts a new process whenever the last has crashed.
func (b *backlog) keepPoolRunning(ctx context.Context, participant string, luck *dice) {
	for ctx.Err() == nil {
		b.runPool(ctx, b.newProcess(participant), luck)
	}
}

func (b *backlog) runPool(outer context.Context, p *process, luck *dice) {
	ctx, stop := context.WithCancel(outer)
	defer stop()
	die := sync.OnceFunc(func() {
		p.dead.Store(true)
		b.tally.add(byFault, crash)
		stop()
	})
	if luck.percent(50) {
		defer time.AfterFunc(b.ticks(luck.below(1000)), die).Stop()
	}
	config := pool.Config{
		Query:       ablo.Query{Where: []ablo.Clause{ablo.Eq("status", todo)}},
		Concurrency: pick(luck, 1, 4),
		TTL:         b.ticks(claimTTL),
		Grace:       b.ticks(100),
		Fields:      b.fields,
		Backoff:     func(failures int) time.Duration { return b.ticks(20 * min(failures, 10)) },
		Logger:      slog.New(slog.DiscardHandler),
	}
	if b.fields.Attempts != "" {
		config.MaxAttempts = 10_000 // no task is given up
	}
	err := pool.Run(ctx, ablo.NewModel[task](p.client, taskModel), config, func(ctx context.Context, claim *ablo.Claim[task]) error {
		return b.handle(ctx, claim, luck, die)
	})
	if err != nil {
		b.failf("a pool stopped by itself: %v", err)
		<-outer.Done() // a new one would only fail again
	}
}

// handle never looks at the task, so only the pool keeps it from finishing one twice.
func (b *backlog) handle(ctx context.Context, claim *ablo.Claim[task], luck *dice, die func()) error {
	if err := pause(ctx, b.ticks(luck.below(pick(luck, 5, 50, 400)))); err != nil {
		return err
	}
	switch luck.below(16) {
	case 0:
		return errors.New("the handler failed")
	case 1:
		panic("the handler panicked")
	case 2:
		return pool.Snooze(b.ticks(luck.below(300)))
	case 3:
		return nil
	case 4:
		die()
	}
	result := fmt.Sprint("run-", b.runs.Add(1))
	if _, err := claim.Update(ctx, ablo.Fields{"status": done, "result": result}); err != nil {
		return err
	}
	switch luck.below(16) {
	case 0:
		return errors.New("the handler failed after its write")
	case 1:
		die()
	}
	return nil
}

func (b *backlog) auditTask(o *op) {
	var results []string
	var last task
	for _, tasks := range b.history() {
		if tasks[o.name].Result != last.Result {
			results = append(results, tasks[o.name].Result)
		}
		last = tasks[o.name]
	}
	if len(results) > 1 {
		o.failf("task finished twice (%v)", results)
	}
	if last.Status != done {
		o.failf("task left behind (%+v)", last)
	}
}
