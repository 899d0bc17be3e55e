package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

// desk is a connected database with the row t0, and what its pools have done.
type desk struct {
	*testing.T
	sim *ablotest.Server

	mu            sync.Mutex
	runs, givenUp int
	log           strings.Builder
}

// atDesk runs test with each kind of log entry.
func atDesk(t *testing.T, test func(*desk)) {
	for name, opts := range map[string][]ablotest.Option{"whole": nil, "partial": {ablotest.WithPartialLogEntries()}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				test(&desk{T: t, sim: seeded(1, append([]ablotest.Option{ablotest.WithConnectedDatabase(200 * time.Millisecond)}, opts...)...)})
			})
		})
	}
}

func (d *desk) locked(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *desk) Write(line []byte) (int, error) {
	d.locked(func() { d.log.Write(line) })
	return len(line), nil
}

func (d *desk) start(config worker.Config, handle func(context.Context, *claim) error) (stop func()) {
	config.Query.Where, config.Logger = open.Where, slog.New(slog.NewTextHandler(d, nil))
	config.OnGiveUp = func(context.Context, string, error) {
		d.locked(func() { d.givenUp++ })
		panic("a broken hook stops nothing")
	}
	return start(d, &fault.Link{Server: d.sim}, config, func(ctx context.Context, c *claim) error {
		d.locked(func() { d.runs++ })
		return handle(ctx, c)
	})
}

func (d *desk) edit(id string, set ablo.Fields) {
	if _, err := tasksOver(&fault.Link{Server: d.sim}).Update(context.Background(), id, set); err != nil {
		d.Error(err)
	}
}

// expect checks the totals a minute from now.
func (d *desk) expect(runs, givenUp int, logged string) {
	d.Helper()
	time.Sleep(time.Minute)
	d.locked(func() {
		if d.runs != runs || d.givenUp != givenUp || !strings.Contains(d.log.String(), logged) {
			d.Errorf("%d runs and %d given up, want %d, %d and %q in:\n%.900s", d.runs, d.givenUp, runs, givenUp, logged, &d.log)
		}
	})
}

func (d *desk) expectField(name, want string) {
	d.Helper()
	if got := fmt.Sprint(field(d.sim, "t0", name)); !strings.Contains(got, want) {
		d.Errorf("%s is %q, want %q", name, got, want)
	}
}

func TestGivenUpRowRestsUntilItIsReopened(t *testing.T) {
	for _, fields := range []worker.Fields{{}, kept} {
		atDesk(t, func(d *desk) {
			d.start(worker.Config{Fields: fields}, func(ctx context.Context, c *claim) error {
				_, err := c.Update(ctx, ablo.Fields{"note": time.Now().String()})
				return worker.GiveUp(err)
			})
			d.expect(1, 1, `level=ERROR msg="worker: gave a row up" model=tasks row=t0`)
			d.edit("t0", ablo.Fields{"note": "seen"})
			d.expect(1, 1, "")
			d.edit("t0", ablo.Fields{"status": "closed"})
			d.expect(1, 1, "")
			d.edit("t0", ablo.Fields{"status": "todo"})
			d.expect(2, 2, "")
		})
	}
}

func TestRowLeftAtItsLastAttemptIsReportedOnce(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.edit("t0", ablo.Fields{"attempts": 3})
		for range 3 {
			d.start(worker.Config{Fields: kept, MaxAttempts: 3}, finish)
		}
		d.expect(0, 1, "left no result")
		d.expectField("lastError", "left no result")
	})
}

// The fields are those that a pool of v0.2.0 wrote for GiveUp(errors.New("no")).
func TestRowGivenUpByAnEarlierReleaseKeepsItsError(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.edit("t0", ablo.Fields{"attempts": 3, "lastError": "given up\nno"})
		for range 3 {
			d.start(worker.Config{Fields: kept, MaxAttempts: 3}, finish)
		}
		d.expect(0, 1, `recorded: given up\nno`)
		d.expectField("attempts", "5")
		if got := field(d.sim, "t0", "lastError"); got != "given up\nno" {
			d.Errorf("lastError is %q", got)
		}
	})
}

func TestLastTryThatLosesItsClaimIsReported(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Fields: kept, MaxAttempts: 1}, func(ctx context.Context, c *claim) error {
			d.sim.ExpireClaim("tasks", "t0")
			return finish(ctx, c)
		})
		d.expect(1, 1, "gave a row up")
		d.expectField("lastError", "claim")
	})
}

func TestLastTryInDoubtIsSettled(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Fields: kept, MaxAttempts: 1}, func(ctx context.Context, c *claim) error {
			ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			return finish(ctx, c)
		})
		d.expect(1, 0, "")
		d.expectField("attempts", "0")
		d.edit("t0", ablo.Fields{"status": "todo"})
		d.expect(2, 0, "")
	})
}

func TestOddRowsAreGivenUp(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.sim.Seed("tasks", ablo.Fields{"id": "misfit", "status": "todo", "priority": "high"}, ablo.Fields{"id": "undated", "status": "todo", "nextTry": "soon"}, task{ID: "..", Status: "todo"})
		d.start(worker.Config{Fields: kept, MaxAttempts: 2}, finish)
		d.expect(1, 3, "does not fit")
	})
}

func TestBrokenUserCodeIsCappedInEachProcess(t *testing.T) {
	atDesk(t, func(d *desk) {
		config := worker.Config{MaxAttempts: 3, Backoff: func(int) time.Duration { panic("broken") }}
		d.start(config, func(context.Context, *claim) error { return (*fs.PathError)(nil) })
		d.expect(3, 1, "Backoff failed")
	})
}

func TestHandlerThatIgnoresItsTimeoutLosesItsRow(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Timeout: time.Second, MaxAttempts: 2}, func(context.Context, *claim) error {
			time.Sleep(3 * time.Minute)
			return nil
		})
		d.expect(2, 1, "ignores its context")
		if len(d.sim.AllHolders()) > 0 {
			d.Error("the row is still held")
		}
	})
}

func TestTryCutShortByADeployIsNoFailure(t *testing.T) {
	atDesk(t, func(d *desk) {
		stop := d.start(worker.Config{Fields: kept, MaxAttempts: 1}, func(ctx context.Context, _ *claim) error {
			<-ctx.Done()
			return errors.New("signal: killed")
		})
		time.Sleep(5 * time.Second)
		stop()
		d.expect(1, 0, "")
		d.expectField("attempts", "0")
	})
}

func TestKeyThatCanClaimNothingEndsRun(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.sim.Inject(ablotest.Fault{Route: "POST /api/v1/capabilities", Status: 403, Code: "capability_scope_denied"})
		ctx, cancel := context.WithTimeout(d.Context(), time.Minute)
		defer cancel()
		if err := worker.Run(ctx, tasksOver(&fault.Link{Server: d.sim}), worker.Config{Query: open}, finish); !strings.Contains(fmt.Sprint(err), "no row can be claimed") {
			d.Errorf("got %v", err)
		}
	})
}

func TestConflictThatIsCutShortStopsNoPool(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/{model}/{id}/claim", Status: 409, Body: `{"claims":[{"claimId":`, Times: 2})
		d.start(worker.Config{}, finish)
		d.expect(1, 0, "")
	})
}

func TestOnlyFieldsLetsPeopleEdit(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Fields: kept, Claim: []ablo.ClaimOption{ablo.OnlyFields("status")}}, func(ctx context.Context, c *claim) error {
			d.edit("t0", ablo.Fields{"priority": 7})
			return finish(ctx, c)
		})
		d.expect(1, 0, "")
		d.expectField("status", "done")
		d.expectField("attempts", "0")
	})
}

func TestFailureAfterLeavingTheQueryIsReported(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Fields: kept}, func(ctx context.Context, c *claim) error {
			_, _ = c.Update(ctx, ablo.Fields{"status": "working"})
			panic("stranded")
		})
		d.expect(1, 0, `level=ERROR msg="worker: the handler failed after`)
		d.expectField("lastError", "stranded")
	})
}

func TestRowThatJumpsTheCursorIsHandled(t *testing.T) {
	atDesk(t, func(d *desk) {
		for i := range 4 {
			d.sim.Seed("tasks", task{ID: fmt.Sprint("u", i), Status: "todo", Priority: i + 1})
		}
		time.Sleep(time.Second)
		d.sim.Inject(ablotest.Fault{Route: "GET /api/v1/models/tasks", Delay: 3 * time.Second})
		d.start(worker.Config{Query: ablo.Query{OrderBy: "priority", PageSize: 1}}, finish)
		time.Sleep(4 * time.Second)
		d.edit("u3", ablo.Fields{"priority": -1})
		d.expect(5, 0, "")
	})
}

func TestJobsAndTheBacklogAreObserved(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.sim.Seed("tasks", task{ID: "t1", Status: "todo"})
		observer := surewrite.Observer{Observe: func(_ context.Context, o surewrite.Observation) {
			fmt.Fprintf(d, "%s:%s:%d:%t ", o.Kind, o.Code, o.Rows, o.Duration > 4*time.Second)
		}}
		ctx, cancel := context.WithTimeout(d.Context(), 20*time.Second)
		defer cancel()
		tasks := ablo.NewModel[task](d.sim.Client(ablo.WithObserver(observer)), "tasks")
		err := worker.Run(ctx, tasks, worker.Config{Query: open}, func(context.Context, *claim) error {
			time.Sleep(8 * time.Second)
			return worker.Snooze(time.Hour)
		})
		if err != nil {
			d.Error(err)
		}
		d.expect(0, 0, "backlog::1:true")
		d.expect(0, 0, "job:snoozed:0:true")
	})
}

func TestPoolWithASourceDoesNotPoll(t *testing.T) {
	atDesk(t, func(d *desk) {
		pushed := make(chan ablo.Change, 1)
		d.start(worker.Config{Source: func(ctx context.Context, _ int64) iter.Seq2[ablo.Change, error] {
			return func(yield func(ablo.Change, error) bool) {
				if yield(<-pushed, nil) {
					<-ctx.Done()
				}
			}
		}}, finish)
		d.expect(1, 0, "")
		before := d.sim.RequestCount()
		d.sim.Seed("tasks", task{ID: "new", Status: "todo"})
		d.expect(1, 0, "")
		if slices.ContainsFunc(d.sim.Requests()[before:], func(r ablotest.Request) bool { return r.Method == "GET" }) {
			d.Error("an idle pool polled")
		}
		pushed <- ablo.Change{Op: ablo.ChangeCreate, Model: "tasks", RowID: "new", Position: 99, Data: []byte(`{"status":"todo"}`)}
		d.expect(2, 0, "")
	})
}
