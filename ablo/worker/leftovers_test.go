package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

// failOnce leaves t0 with the error "old", and due in the given time.
func (d *desk) failOnce(due time.Duration) {
	d.edit("t0", ablo.Fields{"attempts": 1, "lastError": "old", "nextTry": time.Now().Add(due).UTC()})
}

func (d *desk) expectRecord(want string) {
	d.Helper()
	time.Sleep(3 * time.Minute)
	if got := fmt.Sprintf("%v %v %q", field(d.sim, "t0", "status"), field(d.sim, "t0", "attempts"), field(d.sim, "t0", "lastError")); got != want {
		d.Errorf("the row has %s, want %s", got, want)
	}
}

func TestOldErrorIsClearedWhenTheResetIsLost(t *testing.T) {
	for name, mishap := range map[string]func(*desk, *fault.Link){
		"the claim is lost": func(d *desk, _ *fault.Link) { d.sim.ExpireClaim("tasks", "t0") },
		"the server is away": func(d *desk, link *fault.Link) {
			link.Cut.Store(true)
			time.AfterFunc(20*time.Second, func() { link.Cut.Store(false) })
			d.sim.ExpireClaim("tasks", "t0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, func(d *desk) {
				d.failOnce(0)
				link := &fault.Link{Server: d.sim}
				start(d, link, worker.Config{Query: open, Fields: kept}, func(ctx context.Context, c *claim) error {
					defer mishap(d, link)
					return finish(ctx, c)
				})
				d.expectRecord(`done 0 ""`)
			})
		})
	}
}

func TestRivalClearsTheOldErrorAfterACrash(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.failOnce(0)
		link := &fault.Link{Server: d.sim}
		start(d, link, worker.Config{Query: open, Fields: kept}, func(ctx context.Context, c *claim) error {
			defer link.Cut.Store(true)
			time.Sleep(10 * time.Second)
			return finish(ctx, c)
		})
		time.Sleep(5 * time.Second)
		d.start(worker.Config{Fields: kept}, finish)
		d.expectRecord(`done 0 ""`)
	})
}

func TestClosingAFailingRowClearsOnlyItsOldError(t *testing.T) {
	for want, edits := range map[string][]ablo.Fields{
		`closed 0 ""`:          {{"status": "closed"}, {"note": "seen"}},
		`closed 1 "by hand"`:   {{"status": "closed", "lastError": "by hand"}},
		`review 2 "old"`:       {{"status": "review"}, {"attempts": 2}}, // the pool of the next stage has it
		`closed 1 "afterward"`: {{"status": "closed"}, {"lastError": "afterward"}},
	} {
		atDesk(t, func(d *desk) {
			d.failOnce(time.Hour)
			d.start(worker.Config{Fields: kept}, finish)
			for _, set := range edits {
				time.Sleep(5 * time.Second)
				d.edit("t0", set)
			}
			d.expectRecord(want)
		})
	}
}

func TestErrorAfterLeavingTheQueryIsKept(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.failOnce(5 * time.Second)
		for range 3 {
			d.start(worker.Config{Fields: kept}, func(ctx context.Context, c *claim) error {
				return errors.Join(finish(ctx, c), errors.New("old"))
			})
		}
		d.expectRecord(`done 0 "old"`)
	})
}

func TestResetThatLandsCostsRivalsNoWrite(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.failOnce(5 * time.Second)
		for range 3 {
			d.start(worker.Config{Fields: kept}, finish)
		}
		time.Sleep(20 * time.Second)
		before := d.sim.RequestCount()
		d.expectRecord(`done 0 ""`)
		if slices.ContainsFunc(d.sim.Requests()[before:], func(r ablotest.Request) bool { return r.Method == "PATCH" }) {
			d.Error("a pool wrote to a row that had been reset")
		}
	})
}
