package worker_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

type source = func(context.Context, int64) iter.Seq2[ablo.Change, error]

func streamOf(client *ablo.Client) source {
	return func(ctx context.Context, after int64) iter.Seq2[ablo.Change, error] {
		return realtime.Changes(ctx, client, ablo.AfterPosition(after))
	}
}

func TestRowReopenedAtOnceIsRevived(t *testing.T) {
	for name, sourceAt := range map[string]func(*desk) source{
		"log":            func(*desk) source { return nil },
		"stream":         func(d *desk) source { return streamOf(stream.New(d.sim).Client()) },
		"refused stream": func(d *desk) source { return streamOf(d.sim.Client()) },
	} {
		t.Run(name, func(t *testing.T) {
			atDesk(t, func(d *desk) {
				source := sourceAt(d)
				for range 3 {
					d.start(worker.Config{Fields: kept, Source: source}, func(context.Context, *claim) error { return worker.GiveUp(nil) })
				}
				d.expect(1, 1, "")
				for round := range 5 {
					d.edit("t0", ablo.Fields{"status": "closed"})
					time.Sleep(time.Duration(round) * 100 * time.Millisecond)
					d.edit("t0", ablo.Fields{"status": "todo"})
					d.expect(round+2, round+2, "")
				}
			})
		})
	}
}

func TestPoolsStopRevivingEachOthersRow(t *testing.T) {
	atDesk(t, func(d *desk) {
		var runs atomic.Int64
		config := worker.Config{Query: ablo.Query{Where: []ablo.Clause{ablo.In("status", "todo", "working")}}, MaxAttempts: 3, Logger: slog.New(slog.DiscardHandler)}
		for range 3 {
			start(d, &fault.Link{Server: d.sim}, config, func(ctx context.Context, c *claim) error {
				runs.Add(1)
				_, err := c.Update(ctx, ablo.Fields{"status": map[string]string{"todo": "working", "working": "todo"}[c.Row().Data.Status]})
				return errors.Join(err, errors.New("failed"))
			})
		}
		time.Sleep(10 * time.Minute)
		capped := runs.Load()
		if capped > 3*4*3 {
			d.Errorf("%d runs, want at most 3 tries in each of 4 rounds in 3 pools", capped)
		}
		d.edit("t0", ablo.Fields{"status": "closed"})
		d.edit("t0", ablo.Fields{"status": "todo"})
		time.Sleep(time.Minute)
		if runs.Load() == capped {
			d.Error("reopening did not revive the row")
		}
	})
}

func TestUnreadableRecordNamesItsFieldAndRow(t *testing.T) {
	for _, name := range []string{"attempts", "nextTry"} {
		atDesk(t, func(d *desk) {
			d.edit("t0", ablo.Fields{name: "soon"})
			d.start(worker.Config{Fields: kept, MaxAttempts: 2}, finish)
			d.expect(0, 1, "")
			d.expectField("lastError", `field "`+name+`" of tasks "t0"`)
		})
	}
}

func hang(ctx context.Context, _ *claim) error {
	<-ctx.Done()
	return nil
}

func TestClaimsSayWhatTheyAreFor(t *testing.T) {
	for description, want := range map[string]string{"drafting a reply": ": drafting a reply", "": ": worker_test.hang"} {
		inBubble(t, func(t *testing.T) {
			sim := seeded(1)
			start(t, &fault.Link{Server: sim}, worker.Config{Query: open, Description: description}, hang)
			time.Sleep(time.Second)
			claims, err := sim.Client().Claims.List(t.Context(), ablo.ClaimQuery{Model: "tasks"})
			if len(claims) != 1 || !strings.HasSuffix(claims[0].Description, want) {
				t.Errorf("got %+v, %v, want one claim that ends in %q", claims, err, want)
			}
		})
	}
}

func TestLonePoolKeepsARowThatIsReopenedWhileItsCountIsReset(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.start(worker.Config{Fields: kept}, func(context.Context, *claim) error { return worker.GiveUp(nil) })
		d.expect(1, 1, "")
		for round := range 12 {
			d.edit("t0", ablo.Fields{"status": "closed"})
			time.Sleep(time.Duration(round) * 50 * time.Millisecond)
			d.edit("t0", ablo.Fields{"status": "todo"})
			d.expect(round+2, round+2, "")
		}
	})
}
