package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
)

// onConnected runs a test on a connected database, with each kind of log entry.
func onConnected(t *testing.T, test func(world)) {
	for name, entries := range map[string]ablotest.Option{"whole": ablotest.WithSeed(1), "partial": ablotest.WithPartialLogEntries()} {
		t.Run(name, func(t *testing.T) { inWorld(t, test, entries, ablotest.WithConnectedDatabase(30*time.Millisecond)) })
	}
}

func TestShowsOnlyStatesThatAConnectedDatabaseHad(t *testing.T) {
	for seed, where := range [][]ablo.Clause{nil, {ablo.Eq("shelf", "top")}, {ablo.IsNull("shelf"), ablo.Gt("count", 2)}} {
		onConnected(t, func(w world) {
			m, r := w.start(mirror.Where(where...)), rand.New(rand.NewPCG(uint64(seed), 0))
			had := map[string]bool{w.stored(where...): true}
			for range 100 {
				w.randomCommit(r)
				had[w.stored(where...)] = true
				if !had[describe(m.All())] {
					w.t.Fatalf("the server never had %s", describe(m.All()))
				}
			}
			must(0, m.WaitFor(w.ctx, 0))
			w.wantEqual(m, where...)
		})
	}
}

func TestAnEntryWithEveryFieldOfTheTypeMayStillLackOneOfWhere(t *testing.T) {
	type counted struct {
		Count int `json:"count"`
	}
	onConnected(t, func(w world) {
		m := must(mirror.Start(w.ctx, ablo.NewModel[counted](w.far.Client(), "items"), mirror.Where(ablo.IsNull("shelf"), ablo.Gt("count", 2))))
		must(w.near.Update(w.ctx, "a", ablo.Fields{"count": 3}))
		must(0, m.WaitFor(w.ctx, 0))
		if m.Len() != 0 {
			w.t.Error("a row with a shelf has entered")
		}
	})
}

func TestBeforeIsWhatASlowLoopLastHad(t *testing.T) {
	onConnected(t, func(w world) {
		m, r := w.start(), rand.New(rand.NewPCG(2, 0))
		reading, stop := context.WithTimeout(w.ctx, time.Minute)
		defer stop()
		go func() {
			for range 300 {
				w.randomCommit(r)
			}
		}()
		told := map[string]*item{}
		show := func(row *item) string {
			if row == nil {
				return "none"
			}
			return describe(slices.Values([]ablo.Row[item]{{Data: *row}}))
		}
		for change, err := range m.Changes(reading) {
			if err != nil {
				break
			}
			if got, want := show(change.Before), show(told[change.Row.ID]); got != want {
				w.t.Errorf("%s %s: before is %s, want %s", change.Kind, change.Row.ID, got, want)
			}
			told[change.Row.ID] = &change.Row.Data
			if change.Kind == mirror.Removed {
				delete(told, change.Row.ID)
			}
			time.Sleep(100 * time.Millisecond)
		}
		if len(told) != m.Len() {
			w.t.Errorf("told of %d rows, want %d", len(told), m.Len())
		}
	})
}

func TestChangesFromNowLeavesNoGapAfterARead(t *testing.T) {
	onConnected(t, func(w world) {
		must(w.near.Create(w.ctx, item{ID: "untouched"}))
		m := w.start()
		reading, stop := context.WithTimeout(w.ctx, time.Minute)
		defer stop()
		changes := m.ChangesFromNow(reading)
		must(w.near.Create(w.ctx, item{ID: "brief"}))
		must(0, m.WaitFor(w.ctx, 0)) // a read at this point sees the brief row
		must(w.near.Client().Commit(w.ctx, []ablo.Op{w.near.DeleteOp("brief"), w.near.UpdateOp("a", ablo.Fields{"count": 2})}))
		must(0, m.WaitFor(w.ctx, 0))
		got := map[string]mirror.Kind{}
		for change, err := range changes {
			if err == nil {
				got[change.Row.ID] = change.Kind
			}
		}
		if want := map[string]mirror.Kind{"a": mirror.Updated, "brief": mirror.Removed}; !maps.Equal(got, want) {
			w.t.Errorf("got %v, want %v", got, want)
		}
		for _, err := range changes {
			if !errors.Is(err, ablo.ErrInvalid) {
				w.t.Errorf("a second loop got %v", err)
			}
		}
	})
}

func TestARemovalSaysWhetherTheRowStoppedFitting(t *testing.T) {
	onConnected(t, func(w world) {
		must(w.near.Create(w.ctx, item{ID: "deleted"}))
		m := w.start()
		reading, stop := context.WithTimeout(w.ctx, time.Minute)
		defer stop()
		changes := m.ChangesFromNow(reading)
		must(w.near.Client().Commit(w.ctx, []ablo.Op{w.near.DeleteOp("deleted"), w.near.Raw().UpdateOp("a", ablo.Fields{"count": "many"})}))
		got := map[string]string{}
		for change, err := range changes {
			if misfit, ok := errors.AsType[*ablo.RowError](change.Misfit); ok {
				got[change.Row.ID] = fmt.Sprint(change.Kind, " for ", misfit.Field)
			} else if err == nil {
				got[change.Row.ID] = string(change.Kind)
			}
		}
		if want := map[string]string{"a": "removed for count", "deleted": "removed"}; !maps.Equal(got, want) {
			w.t.Errorf("got %v, want %v", got, want)
		}
	})
}
