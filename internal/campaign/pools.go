package campaign

import (
	"context"
	"encoding/json"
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

// backlog is a model of tasks, which pools work off while mirrors follow it.
type backlog struct {
	*episode
	fields pool.Fields
	runs   atomic.Int64
	chores map[string]*chore // by the task's id
	// hasStuck says that a handler ignores its context. It returns once over is closed.
	hasStuck atomic.Bool
	over     <-chan struct{}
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
	b := &backlog{episode: e, chores: map[string]*chore{}}
	b.history = sync.OnceValue(b.replayLog)
	path := pick(e.dice, pathTask, pathRecordedTask)
	if path == pathRecordedTask {
		b.fields = pool.Fields{Attempts: "attempts", NextTry: "nextTry", LastError: "lastError"}
	}
	author := &worker{episode: e, dice: e.dice.split(), name: "task"}
	var planned []*chore
	for range taskCount {
		c := &chore{op: author.begin(path), fate: pick(e.dice, fates...)}
		c.audit = func() { b.auditTask(c) }
		b.chores[c.name], planned = c, append(planned, c)
	}

	var pools, mirrors, people sync.WaitGroup
	ctx, stopPools := context.WithTimeout(context.Background(), e.patience())
	b.over = ctx.Done()
	tasks := ablo.NewModel[task](author.bystander(), taskModel)
	add := func(chores ...*chore) {
		b.addTasks(ctx, tasks, chores)
		for _, c := range chores {
			if c.fate == deleted || c.fate == reopened || c.fate == refusedAtOnce {
				c.awaitsPerson.Store(true)
				people.Go(func() { c.meddle(ctx, tasks) })
			}
		}
	}
	for _, c := range planned[:taskCount/2] {
		add(c)
	}
	for i := range poolCount {
		luck := e.dice.split()
		pools.Go(func() { b.keepPoolRunning(ctx, pick(luck, "", fmt.Sprint("pool-", i)), luck) })
	}
	quiet := make(chan struct{})
	b.startMirrors(&mirrors, quiet)
	for pair := range slices.Chunk(planned[taskCount/2:], 2) {
		time.Sleep(e.ticks(e.dice.below(400)))
		add(pair...)
	}
	for slices.ContainsFunc(planned, func(c *chore) bool { return c.awaitsPerson.Load() || !c.settled() }) && ctx.Err() == nil {
		time.Sleep(time.Second)
	}
	stopPools()
	people.Wait()
	pools.Wait()
	time.Sleep(e.ticks(settleTime))
	e.awaitQueue()
	close(quiet)
	mirrors.Wait()
}

// addTasks seeds a single task, and creates a pair in one commit.
func (b *backlog) addTasks(ctx context.Context, tasks *ablo.Model[task], chores []*chore) {
	var ops []ablo.Op
	for i, c := range chores {
		row := task{ID: c.name, Status: todo}
		switch {
		case c.fate == misfit:
			b.ablo.Seed(taskModel, map[string]any{"id": c.name, "status": todo, "round": "not a number"})
		case len(chores) == 1 || chores[1-i].fate == misfit:
			b.ablo.Seed(taskModel, row)
		default:
			row.Twin = chores[1-i].name
			ops = append(ops, tasks.CreateOp(row))
		}
	}
	chores[0].insist(ctx, func(row map[string]any) bool { return row != nil }, func() { _, _ = tasks.Client().Commit(ctx, ops) })
}

// keepPoolRunning starts a new process whenever the last has crashed or a deploy has stopped it.
func (b *backlog) keepPoolRunning(ctx context.Context, participant string, luck *dice) {
	for ctx.Err() == nil {
		b.runPool(ctx, b.newProcess(participant), luck)
	}
}

func (b *backlog) runPool(outer context.Context, p *process, luck *dice) {
	ctx, stop := context.WithCancel(outer)
	defer stop()
	var logged giveUpLog
	die := sync.OnceFunc(func() {
		p.dead.Store(true)
		b.tally.add(byFault, crash)
		stop()
	})
	if luck.percent(70) {
		defer time.AfterFunc(b.ticks(luck.below(1000)), pick[func()](luck, die, die, stop)).Stop() // a deploy only stops it
	}
	config := pool.Config{
		Query:       ablo.Query{Where: []ablo.Clause{ablo.Eq("status", todo)}},
		Concurrency: pick(luck, 1, 4),
		TTL:         b.ticks(claimTTL),
		Grace:       b.ticks(100),
		Timeout:     b.ticks(callTimeout),
		MaxAttempts: 8,
		Fields:      b.fields,
		OnGiveUp: func(_ context.Context, id string, _ error) {
			if luck.percent(10) {
				die()
			}
			if _, wasLogged := logged.awaitingHook.LoadAndDelete(id); wasLogged && !p.dead.Load() {
				b.chores[id].reported.Store(true)
				b.chores[id].givenUpBy.Store(p, true)
			}
			if luck.percent(10) {
				panic("OnGiveUp panicked")
			}
		},
		Backoff: func(failures int) time.Duration { return b.ticks(20 * min(failures, 10)) },
		Logger:  slog.New(slog.NewJSONHandler(&logged, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	err := pool.Run(ctx, ablo.NewModel[task](p.client, taskModel), config, func(ctx context.Context, claim *ablo.Claim[task]) error {
		return b.handle(ctx, claim, p, luck, die)
	})
	if err != nil {
		b.failf("a pool stopped by itself: %v", err)
		<-outer.Done() // a new one would only fail again
	}
}

// giveUpLog reads a pool's log, and keeps the ids of the rows that were given up until OnGiveUp has had them.
type giveUpLog struct{ awaitingHook sync.Map }

func (l *giveUpLog) Write(line []byte) (int, error) {
	var entry struct{ Msg, Row string }
	err := json.Unmarshal(line, &entry)
	if entry.Msg == "worker: gave a row up" {
		l.awaitingHook.Store(entry.Row, true)
	}
	return len(line), err
}
