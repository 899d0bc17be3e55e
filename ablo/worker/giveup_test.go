package worker_test

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

func refuse(context.Context, *claim) error { return worker.GiveUp(errors.New("hopeless")) }

func TestCrashBeforeOnGiveUpRepeatsTheCall(t *testing.T) {
	for _, fields := range []worker.Fields{kept, {Attempts: "attempts"}} {
		atDesk(t, func(d *desk) {
			link := &fault.Link{Server: d.sim}
			die := func(context.Context, string, error) { link.Cut.Store(true) }
			start(d, link, worker.Config{Query: open, Fields: fields, OnGiveUp: die}, refuse)
			time.Sleep(10 * time.Second)
			stop := d.start(worker.Config{Fields: fields}, finish)
			d.expect(0, 1, "given up earlier")
			if fields.LastError != "" {
				d.expect(0, 1, "hopeless")
			}
			stop()
			d.start(worker.Config{Fields: fields}, finish)
			d.expect(0, 1, "")
			d.expectField("attempts", "27")
		})
	}
}

func TestSlowOnGiveUpThatWritesIsCalledOnce(t *testing.T) {
	for _, c := range []struct {
		set      ablo.Fields
		attempts string
	}{
		{ablo.Fields{"note": "seen"}, "27"},
		{ablo.Fields{"status": "failed"}, "0"},
	} {
		atDesk(t, func(d *desk) {
			var calls atomic.Int64
			config := worker.Config{Query: open, Fields: kept, OnGiveUp: func(_ context.Context, id string, _ error) {
				calls.Add(1)
				time.Sleep(25 * time.Second)
				d.edit(id, c.set)
			}}
			for range 3 {
				start(d, &fault.Link{Server: d.sim}, config, refuse)
			}
			time.Sleep(10 * time.Minute)
			if calls.Load() != 1 {
				d.Errorf("a hook that writes %v was called %d times", c.set, calls.Load())
			}
			d.expectField("attempts", c.attempts)
			d.expectField("lastError", "hopeless")
		})
	}
}

func TestOnGiveUpThatRevivesItsRowIsNotOverwritten(t *testing.T) {
	atDesk(t, func(d *desk) {
		revive := func(_ context.Context, id string, _ error) { d.edit(id, ablo.Fields{"attempts": 0, "priority": 1}) }
		start(d, &fault.Link{Server: d.sim}, worker.Config{Query: open, Fields: kept, OnGiveUp: revive}, func(ctx context.Context, c *claim) error {
			if c.Row().Data.Priority == 0 {
				return refuse(ctx, c)
			}
			return finish(ctx, c)
		})
		time.Sleep(time.Minute)
		d.expectField("status", "done")
	})
}

func TestLateNoteDoesNotCoverAnotherGiveUp(t *testing.T) {
	atDesk(t, func(d *desk) {
		var calls atomic.Int64
		hook := func(_ context.Context, id string, _ error) {
			if calls.Add(1) == 1 {
				// The row is revived, and given up by a process that dies before its own call.
				d.edit(id, ablo.Fields{"attempts": 1})
				d.edit(id, ablo.Fields{"attempts": 26})
			}
		}
		start(d, &fault.Link{Server: d.sim}, worker.Config{Query: open, Fields: kept, OnGiveUp: hook}, refuse)
		time.Sleep(10 * time.Minute)
		if calls.Load() != 2 {
			d.Errorf("%d calls, want 2", calls.Load())
		}
	})
}

// bury adds changes to the log that are no work for a pool.
func (d *desk) bury(changes int) {
	for i := range changes {
		d.sim.Seed("tasks", task{ID: "old", Status: "done", Priority: i})
	}
}

func TestRowReopenedWhileNoPoolRunsIsRevivedOnce(t *testing.T) {
	for _, maxAttempts := range []int{1, 5} {
		atDesk(t, func(d *desk) {
			runOnce := func(runs int) {
				d.Helper()
				defer d.start(worker.Config{Fields: kept, MaxAttempts: maxAttempts}, refuse)()
				d.expect(runs, runs, "")
			}
			// Being outside the query before the last try revives nothing.
			d.edit("t0", ablo.Fields{"status": "draft"})
			d.edit("t0", ablo.Fields{"status": "todo"})
			runOnce(1)
			d.edit("t0", ablo.Fields{"note": "seen"})
			runOnce(1)
			d.edit("t0", ablo.Fields{"status": "closed"})
			d.bury(2500)
			d.edit("t0", ablo.Fields{"status": "todo"})
			runOnce(2)
			runOnce(2)
		})
	}
}

func TestOldGivenUpRowCostsABoundedLookAtTheLog(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		d := &desk{T: t, sim: seeded(0, ablotest.WithMaxLogPage(1000))}
		d.sim.Seed("tasks", ablo.Fields{"id": "t0", "status": "todo", "attempts": 27})
		d.bury(40_000)
		before := d.sim.RequestCount()
		d.start(worker.Config{Fields: kept, Source: streamOf(stream.New(d.sim).Client())}, finish)
		time.Sleep(10 * time.Minute)
		d.expect(0, 0, "")
		if requests := d.sim.RequestCount() - before; requests > 40 {
			t.Errorf("%d requests", requests)
		}
	})
}

func TestRowThatRefusesTheNoteIsNotReportedForEver(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.edit("t0", ablo.Fields{"attempts": 26})
		d.sim.Inject(ablotest.Fault{Route: "PATCH", Status: 400, Code: "invalid_body"})
		d.start(worker.Config{Fields: kept}, finish)
		time.Sleep(10 * time.Minute)
		d.expect(0, 3, "could not note")
	})
}

func TestReopenedRowIsFoundInALogThatHasDroppedItsStart(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		d := &desk{T: t, sim: seeded(1, ablotest.WithLogStart(1_000_000))}
		stop := d.start(worker.Config{Fields: kept, MaxAttempts: 1}, refuse)
		d.expect(1, 1, "")
		stop()
		d.edit("t0", ablo.Fields{"status": "closed"})
		d.edit("t0", ablo.Fields{"status": "todo"})
		d.start(worker.Config{Fields: kept, MaxAttempts: 1}, refuse)
		d.expect(2, 2, "")
	})
}

// refuseInAnOutage gives the row up on its first run, and the next minute's writes then fail.
func (d *desk) refuseInAnOutage(ctx context.Context, c *claim) error {
	var runs int
	if d.locked(func() { runs = d.runs }); runs > 1 {
		return finish(ctx, c)
	}
	d.sim.Inject(ablotest.Fault{Route: "PATCH", Status: 429, Code: "rate_limit_exceeded"})
	time.AfterFunc(time.Minute, d.sim.ClearFaults)
	return refuse(ctx, c)
}

func TestGiveUpIsRecordedOnceAnOutageEnds(t *testing.T) {
	atDesk(t, func(d *desk) {
		stop := d.start(worker.Config{Fields: kept}, d.refuseInAnOutage)
		time.Sleep(10 * time.Minute)
		stop()
		d.start(worker.Config{Fields: kept}, finish)
		d.expect(1, 1, "")
		d.expectField("attempts", "27")
		d.expectField("lastError", "hopeless")
	})
}

func TestLateRecordOfAGiveUpDoesNotUndoARevival(t *testing.T) {
	for _, edits := range [][]ablo.Fields{{{"attempts": 0}}, {{"status": "closed"}, {"status": "todo"}}} {
		atDesk(t, func(d *desk) {
			d.start(worker.Config{Fields: kept}, d.refuseInAnOutage)
			time.Sleep(30 * time.Second)
			for _, set := range edits {
				row, _ := d.sim.Row("tasks", "t0")
				maps.Copy(row, set)
				d.sim.Seed("tasks", row)
			}
			time.Sleep(10 * time.Minute)
			d.expectField("status", "done")
		})
	}
}
