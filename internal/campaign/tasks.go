package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	pool "github.com/surewrite/surewrite/ablo/worker"
)

// task is a row of a backlog.
type task struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	// Result names the run of the handler that finished the task.
	Result   string `json:"result"`
	Attempts int    `json:"attempts"`
	// Round is 1 once a person has reopened the task.
	Round int    `json:"round"`
	Note  string `json:"note"`
	// Twin is the task that was created in the same commit, if any.
	Twin string `json:"twin"`
}

// fate is what a backlog has in store for a task.
type fate string

const (
	ordinary      fate = "ordinary"
	deleted       fate = "deleted by a person"
	reopened      fate = "finished and reopened"
	refused       fate = "given up by its handler"
	refusedAtOnce fate = "given up, closed and reopened"
	hopeless      fate = "always failing"
	putOff        fate = "snoozed for a day"
	misfit        fate = "not fitting the struct"
	stuck         fate = "held by a handler that ignores its context"
)

var fates = []fate{ordinary, ordinary, ordinary, ordinary, deleted, reopened, refused, refusedAtOnce, hopeless, putOff, misfit, stuck}

// chore is a task's fate, and what has been seen of it.
type chore struct {
	*op
	fate fate
	// reported says that a live process gave the task up, since it was last opened.
	reported atomic.Bool
	snoozed  atomic.Bool
	// awaitsPerson says that a person has yet to delete or reopen the task.
	awaitsPerson atomic.Bool
	// givenUpBy has the processes that reported the task.
	givenUpBy sync.Map
}

// settled reports whether the task is finished, waits for a known time, or was given up and reported.
func (c *chore) settled() bool {
	row, exists := c.ablo.Row(taskModel, c.name)
	return !exists || row["status"] != todo || c.snoozed.Load() || c.reported.Load()
}

// handlerError has a method that panics on a nil pointer.
type handlerError struct{ text string }

func (e *handlerError) Error() string { return e.text }

// handle never looks at the task's status, so only the pool keeps it from finishing one twice.
func (b *backlog) handle(ctx context.Context, claim *ablo.Claim[task], p *process, luck *dice, die func()) error {
	row := claim.Row()
	c := b.chores[row.ID]
	if _, gaveUp := c.givenUpBy.Load(p); gaveUp && c.fate != reopened && c.fate != refusedAtOnce {
		c.failf("task tried again by the process that gave it up (%s)", c.fate)
	}
	if pause(ctx, b.ticks(luck.below(pick(luck, 5, 50, 400)))) != nil {
		return errors.New("signal: killed") // as a child process reports the end of its context
	}
	run := fmt.Sprint("run-", b.runs.Add(1))
	switch {
	case c.fate == refused, c.fate == refusedAtOnce && row.Data.Round == 0:
		_, err := claim.Update(ctx, ablo.Fields{"note": run})
		return pool.GiveUp(errors.Join(errors.New("the task cannot be done"), err))
	case c.fate == hopeless:
		return errors.New("the handler always fails")
	case c.fate == putOff:
		c.snoozed.Store(true)
		return pool.Snooze(24 * time.Hour)
	case c.fate == stuck && b.hasStuck.CompareAndSwap(false, true):
		<-b.over
		return nil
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
	case 5:
		return (*handlerError)(nil)
	}
	if _, err := claim.Update(ctx, ablo.Fields{"status": done, "result": run}); err != nil {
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

// meddle plays the person who deletes or reopens a task.
func (c *chore) meddle(ctx context.Context, tasks *ablo.Model[task]) {
	defer c.awaitsPerson.Store(false)
	set := func(field string, value any, others ablo.Fields) {
		others[field] = value
		c.insist(ctx, func(row map[string]any) bool { return fmt.Sprint(row[field]) == fmt.Sprint(value) }, func() {
			_, _ = tasks.Update(ctx, c.name, others)
		})
	}
	if c.fate == deleted {
		_ = pause(ctx, c.ticks(c.luck.below(300)))
		c.insist(ctx, func(row map[string]any) bool { return row == nil }, func() { _, _ = tasks.Delete(ctx, c.name) })
		return
	}
	c.insist(ctx, func(map[string]any) bool { return c.settled() }, func() {})
	if c.reported.Load() {
		set("status", "closed", ablo.Fields{})
	}
	_ = pause(ctx, c.ticks(c.luck.below(1000)))
	c.reported.Store(false)
	set("round", 1, ablo.Fields{"status": todo, "result": ""})
}

// insist calls try until the stored row is as wanted. A claim or the rate limit may refuse each try.
func (c *chore) insist(ctx context.Context, wanted func(row map[string]any) bool, try func()) {
	for ctx.Err() == nil {
		if row, _ := c.ablo.Row(taskModel, c.name); wanted(row) {
			return
		}
		try()
		_ = pause(ctx, c.ticks(30))
	}
}

func (b *backlog) auditTask(c *chore) {
	results := map[int][]string{} // by round
	var last task
	for _, tasks := range b.history() {
		row := tasks[c.name]
		if row.Result != last.Result && row.Result != "" {
			results[row.Round] = append(results[row.Round], row.Result)
		}
		last = row
	}
	for _, runs := range results {
		if len(runs) > 1 {
			c.failf("task finished twice (%v)", runs)
		}
	}
	if !c.settled() {
		row, _ := b.ablo.Row(taskModel, c.name)
		c.failf("task left behind (%s, %v)", c.fate, row)
	}
}
