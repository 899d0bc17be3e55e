package campaign

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/mirror"
)

const (
	pathMirror       = "Mirror"
	pathMirrorWhere  = "Mirror with Where"
	pathSharedMirror = "Mirror on a shared reader"
)

// taskTable has tasks by id.
type taskTable map[string]task

// with returns the tasks that have a status, or all for none.
func (t taskTable) with(status string) taskTable {
	kept := maps.Clone(t)
	maps.DeleteFunc(kept, func(_ string, row task) bool { return status != "" && row.Status != status })
	return kept
}

func (b *backlog) replayLog() []taskTable {
	history := []taskTable{{}}
	for change, err := range b.ablo.Client().Log.All(context.Background(), ablo.FromBeginning(), ablo.LogFilter{Model: taskModel}) {
		tasks := maps.Clone(history[len(history)-1])
		row := tasks[change.RowID]
		if c := b.chores[change.RowID]; c != nil && c.fate == misfit {
			continue // a mirror leaves it out
		}
		if err == nil && change.Op != ablo.ChangeDelete {
			err = json.Unmarshal(change.Data, &row) // an update may carry only the written fields
		}
		if err != nil {
			b.failf("reading the log: %v", err)
			break
		}
		tasks[change.RowID] = row
		if change.Op == ablo.ChangeDelete {
			delete(tasks, change.RowID)
		}
		if _, hasTwin := tasks[row.Twin]; change.Op == ablo.ChangeCreate && hasTwin {
			history = history[:len(history)-1] // that state was half a commit
		}
		history = append(history, tasks)
	}
	return history
}

// startMirrors runs mirrors until they have caught up with the last write, which is made before quiet is closed.
func (b *backlog) startMirrors(crew *sync.WaitGroup, quiet <-chan struct{}) {
	w := &worker{episode: b.episode, dice: b.dice.split(), name: "mirror"}
	client := b.newProcess(pick(b.dice, "", "mirrors")).client
	start := func(path, status string, opts ...mirror.Option) {
		if status != "" {
			opts = append(opts, mirror.Where(ablo.Eq("status", status)))
		}
		v := &view{op: w.begin(path), status: status}
		v.audit = func() { v.compareWith(b.history()) }
		crew.Go(func() { v.follow(ablo.NewModel[task](client, taskModel), opts, quiet) })
	}
	start(pathMirror, "")
	start(pathMirrorWhere, pick(b.dice, todo, done))
	shared := mirror.From(mirror.Shared(mirror.Log(client)))
	start(pathSharedMirror, "", shared)
	start(pathSharedMirror, pick(b.dice, todo, done), shared)
}

// view is one mirror, and what it has shown.
type view struct {
	*op
	status string // of the tasks that it keeps, or empty for all
	shown  []taskTable
	// told is the sum of what Changes yielded.
	told taskTable
	// caughtUp says that WaitFor returned nil after the last write. Only then must the last rows be the server's.
	caughtUp bool
}

func (v *view) follow(tasks *ablo.Model[task], opts []mirror.Option, quiet <-chan struct{}) {
	time.Sleep(v.ticks(v.luck.below(500)))
	ctx, stop := context.WithTimeout(context.Background(), 3*v.patience())
	defer stop()
	m, err := mirror.Start(ctx, tasks, opts...)
	for err != nil && ctx.Err() == nil { // a failure of the first load is the caller's to retry
		time.Sleep(time.Second)
		m, err = mirror.Start(ctx, tasks, opts...)
	}
	if err != nil {
		v.failf("mirror never started (%v)", err)
		return
	}
	var reader sync.WaitGroup
	reader.Go(func() { v.readChanges(ctx, m) })
	<-quiet
	err = m.WaitFor(ctx, 0)
	v.caughtUp = err == nil
	if err != nil {
		v.failf("mirror never caught up (%v, %+v)", err, m.Status())
	}
	final := snapshot(m)
	time.Sleep(v.ticks(1)) // the reader takes what is left
	stop()
	reader.Wait()
	v.shown = append(v.shown, final)
}

func (v *view) readChanges(ctx context.Context, m *mirror.Mirror[task]) {
	v.told = taskTable{}
	for change, err := range m.Changes(ctx) {
		if err != nil {
			return
		}
		v.told[change.Row.ID] = change.Row.Data
		if change.Kind == mirror.Removed {
			delete(v.told, change.Row.ID)
		}
		v.shown = append(v.shown, snapshot(m))
	}
}

func snapshot(m *mirror.Mirror[task]) taskTable {
	tasks := taskTable{}
	for row := range m.All() {
		tasks[row.ID] = row.Data
	}
	return tasks
}

// compareWith finds each state that was shown in the server's history, never before the state shown last.
func (v *view) compareWith(history []taskTable) {
	if len(v.shown) == 0 {
		return
	}
	final := history[len(history)-1].with(v.status)
	if last := v.shown[len(v.shown)-1]; v.caughtUp && !maps.Equal(last, final) {
		v.failf("mirror ends unlike the server (%v, not %v)", last, final)
	}
	if v.caughtUp && !maps.Equal(v.told, final) {
		v.failf("mirror's changes do not add up (%v, not %v)", v.told, final)
	}
	for _, shown := range v.shown {
		at := slices.IndexFunc(history, func(tasks taskTable) bool { return maps.Equal(tasks.with(v.status), shown) })
		if at < 0 {
			v.failf("mirror showed a false or older state (%v)", shown)
			return
		}
		history = history[at:]
	}
}
