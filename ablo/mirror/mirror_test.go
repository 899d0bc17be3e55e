package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/big"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/internal/fault"
)

type item struct {
	ID    string   `json:"id"`
	Shelf *string  `json:"shelf"`
	Count int      `json:"count"`
	Tags  []string `json:"tags"`
}

type world struct {
	sim  *ablotest.Server
	link *fault.Link
	t    *testing.T
	ctx  context.Context
	// far is behind the link, and near takes no time.
	far, near *ablo.Model[item]
}

func inWorld(t *testing.T, test func(world), opts ...ablotest.Option) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(opts...)
		l := &fault.Link{Server: sim}
		sim.Seed("items", item{ID: "a", Shelf: new("top"), Count: 1, Tags: []string{"x"}})
		far := sim.Client(ablo.WithHTTPClient(&http.Client{Transport: l}))
		ctx, cancel := context.WithCancel(context.Background())
		test(world{sim, l, t, ctx, ablo.NewModel[item](far, "items"), ablo.NewModel[item](sim.Client(), "items")})
		cancel()
		time.Sleep(time.Second)
	})
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func (w world) start(opts ...mirror.Option) *mirror.Mirror[item] {
	return must(mirror.Start(w.ctx, w.far, opts...))
}

func describe(rows iter.Seq[ablo.Row[item]]) string {
	byID := map[string]string{}
	for row := range rows {
		shelf := "-"
		if row.Data.Shelf != nil {
			shelf = *row.Data.Shelf
		}
		byID[row.ID] = fmt.Sprint(row.Data.ID, shelf, row.Data.Count, row.Data.Tags)
	}
	return fmt.Sprint(byID)
}

func (w world) stored(where ...ablo.Clause) string {
	return describe(func(yield func(ablo.Row[item]) bool) {
		for row, err := range w.near.All(w.ctx, ablo.Query{Where: where}) {
			yield(must(row, err))
		}
	})
}

func (w world) wantEqual(m *mirror.Mirror[item], where ...ablo.Clause) {
	w.t.Helper()
	if got, want := describe(m.All()), w.stored(where...); got != want {
		w.t.Errorf("the mirror has %s, and the server %s", got, want)
	}
}

func (w world) randomCommit(r *rand.Rand) {
	var ops []ablo.Op
	for _, n := range r.Perm(8)[:1+r.IntN(3)] {
		id, shelf := fmt.Sprint("i", n), []*string{nil, new("top"), new("low"), new("toe")}[r.IntN(4)]
		switch _, exists := w.sim.Row("items", id); {
		case !exists:
			ops = append(ops, w.near.CreateOp(item{ID: id, Shelf: shelf, Count: r.IntN(9)}))
		case r.IntN(6) == 0:
			ops = append(ops, w.near.DeleteOp(id))
		default:
			ops = append(ops, w.near.UpdateOp(id, []ablo.Fields{{"shelf": shelf}, {"count": r.IntN(9)}, {"tags": []string{fmt.Sprint(r.Int())}}}[r.IntN(3)]))
		}
	}
	must(w.near.Client().Commit(w.ctx, ops))
}

func TestShowsOnlyStatesThatTheServerHad(t *testing.T) {
	for seed := range uint64(28) {
		where := [][]ablo.Clause{
			nil, {ablo.Eq("shelf", "top")}, {ablo.Ne("shelf", "top")}, {ablo.IsNull("shelf")}, {ablo.Like("shelf", "to%")},
			{ablo.NotIn("shelf", "low"), ablo.Gt("count", 2)}, {ablo.Lt("shelf", "top")},
		}[seed%7]
		inWorld(t, func(w world) {
			r := rand.New(rand.NewPCG(seed, 0))
			had := map[string]bool{w.stored(where...): true}
			opts := []mirror.Option{mirror.Where(where...)}
			if seed%2 == 0 {
				opts = append(opts, mirror.From(mirror.Shared(mirror.Log(w.far.Client()))))
			}
			var started atomic.Pointer[mirror.Mirror[item]]
			go func() { started.Store(w.start(opts...)) }()
			for range 120 {
				w.randomCommit(r)
				had[w.stored(where...)] = true
				time.Sleep(time.Duration(r.IntN(70)) * time.Millisecond)
				if m := started.Load(); m != nil && !had[describe(m.All())] {
					w.t.Fatalf("seed %d: the server never had %s", seed, describe(m.All()))
				}
			}
			time.Sleep(2 * time.Second)
			w.wantEqual(started.Load(), where...)
		}, ablotest.WithGeneration(ablotest.Generation(seed/14)))
	}
}

// A row that has to be read changes again before each read is answered.
func TestKeepsUpWithARowThatChangesFasterThanItCanBeRead(t *testing.T) {
	for name, c := range map[string]struct {
		where ablo.Clause
		write func(n int) ablo.Fields
	}{
		"it has just entered":  {ablo.Eq("shelf", "low"), func(n int) ablo.Fields { return ablo.Fields{"shelf": "low", "count": n} }},
		"the server judges it": {ablo.Like("shelf", "l%"), func(n int) ablo.Fields { return ablo.Fields{"shelf": fmt.Sprint("l", n), "count": n} }},
	} {
		inWorld(t, func(w world) {
			w.sim.Seed("items", item{ID: "twin", Shelf: new("low")})
			m := w.start(mirror.Where(c.where))
			w.sim.Inject(ablotest.Fault{Route: "GET", Delay: 40 * time.Millisecond})
			for n := range 500 {
				ops := []ablo.Op{w.near.UpdateOp("a", c.write(n)), w.near.UpdateOp("twin", ablo.Fields{"count": n})}
				must(w.near.Client().Commit(w.ctx, ops))
				time.Sleep(10 * time.Millisecond)
				hot, _ := m.Get("a")
				twin, _ := m.Get("twin")
				if hot.Data.Count != twin.Data.Count || hot.Data.Count < n-100 {
					w.t.Errorf("%s: after commit %d the mirror shows %d and %d", name, n, hot.Data.Count, twin.Data.Count)
					return
				}
			}
		})
	}
}

func TestSaysWhenNoStateCanBeRead(t *testing.T) {
	inWorld(t, func(w world) {
		m := w.start(mirror.Where(ablo.Like("shelf", "l%")))
		w.sim.Inject(ablotest.Fault{Route: "GET", Delay: 40 * time.Millisecond})
		for n := range 500 {
			shelf := fmt.Sprint("l", n)
			must(w.near.Client().Commit(w.ctx, []ablo.Op{w.near.UpdateOp("a", ablo.Fields{"shelf": shelf}), w.near.CreateOp(item{ID: shelf, Shelf: &shelf})}))
			time.Sleep(10 * time.Millisecond)
		}
		if err := m.Status().LastError; !strings.Contains(fmt.Sprint(err), "faster") {
			w.t.Errorf("during the writes: %v", err)
		}
		must(0, m.WaitFor(w.ctx, 0))
		if err := m.Status().LastError; err != nil || m.Len() != 501 {
			w.t.Errorf("after them: %d rows, %v", m.Len(), err)
		}
	})
}

func TestWaitForAnyPosition(t *testing.T) {
	inWorld(t, func(w world) {
		m := w.start()
		must(w.near.Update(w.ctx, "a", ablo.Fields{"count": 2}))
		other := must(ablo.NewModel[item](w.near.Client(), "others").Create(w.ctx, item{ID: "o"}))
		must(0, m.WaitFor(w.ctx, other.LastSyncID))
		w.wantEqual(m)
	})
}

func TestWaitForAWriteThatIsStillQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConnectedDatabase(5 * time.Second))
		sim.Seed("items", item{ID: "a"})
		items := ablo.NewModel[item](sim.Client(), "items")
		m := must(mirror.Start(t.Context(), items))
		receipt := must(items.Update(t.Context(), "a", ablo.Fields{"count": 77}, ablo.AcceptQueued()))
		must(0, m.WaitFor(t.Context(), receipt.LastSyncID))
		if row, _ := m.Get("a"); receipt.Confirmed() || row.Data.Count != 77 {
			t.Errorf("read %+v after %+v", row, receipt)
		}
	})
}

func TestWaitForReportsAPositionThatARestoreUndid(t *testing.T) {
	inWorld(t, func(w world) {
		m := w.start()
		kept := m.Status().Position
		undone := must(w.near.Update(w.ctx, "a", ablo.Fields{"count": 2}))
		must(0, m.WaitFor(w.ctx, undone.LastSyncID))
		w.sim.Restore(kept)
		soon, cancel := context.WithTimeout(w.ctx, time.Minute)
		defer cancel()
		if err := m.WaitFor(soon, undone.LastSyncID); !errors.Is(err, ablo.ErrLogRestored) {
			w.t.Errorf("got %v", err)
		}
	})
}

func TestMendsItselfAndSaysHowItIs(t *testing.T) {
	inWorld(t, func(w world) {
		m := w.start()
		before := m.Status().Position
		must(w.near.Create(w.ctx, item{ID: "b"}))
		must(w.near.Raw().Update(w.ctx, "a", ablo.Fields{"count": "many"}))
		must(0, m.WaitFor(w.ctx, 0))
		if s := m.Status(); m.Len() != 1 || !strings.Contains(fmt.Sprint(s.Misfits["a"]), "count") {
			w.t.Errorf("%d rows, status %+v", m.Len(), s)
		}
		w.link.Cut.Store(true)
		time.Sleep(time.Minute)
		if s := m.Status(); s.LastError == nil || time.Since(s.LastContact) < time.Minute {
			w.t.Errorf("in an outage: %+v", s)
		}
		w.sim.Restore(before)
		w.link.Cut.Store(false)
		time.Sleep(time.Minute)
		if s := m.Status(); s.LastError != nil || time.Since(s.LastContact) > time.Second || len(s.Misfits) > 0 {
			w.t.Errorf("after it: %+v", s)
		}
		w.wantEqual(m)
	})
}

// The restore comes before the mirror has asked for the undone write, while the reply is on its way, or after it.
func TestWaitForIsNotFooledByAPositionThatARestoreUsedAgain(t *testing.T) {
	for wait := time.Duration(0); wait < 2*time.Second; wait += 100 * time.Millisecond {
		inWorld(t, func(w world) {
			m := w.start()
			w.sim.Inject(ablotest.Fault{Route: "GET", Delay: 500 * time.Millisecond, AfterEffect: true})
			kept := m.Status().Position
			undone := must(w.near.Update(w.ctx, "a", ablo.Fields{"count": 3}))
			time.Sleep(wait)
			w.sim.Restore(kept)
			written := must(w.near.Update(w.ctx, "a", ablo.Fields{"count": 4}))
			err := m.WaitFor(w.ctx, written.LastSyncID)
			if row, _ := m.Get("a"); err != nil || row.Data.Count != 4 || written.LastSyncID > undone.LastSyncID {
				w.t.Errorf("restored after %v: read %+v at position %d, %v", wait, row, written.LastSyncID, err)
			}
		})
	}
}

func TestSlowReaderGetsTheNetChanges(t *testing.T) {
	inWorld(t, func(w world) {
		m, r := w.start(), rand.New(rand.NewPCG(1, 0))
		copied, yields := map[string]ablo.Row[item]{}, 0
		reading, stop := context.WithTimeout(w.ctx, time.Minute)
		defer stop()
		go func() {
			for range 500 {
				w.randomCommit(r)
				time.Sleep(20 * time.Millisecond)
			}
		}()
		for change, err := range m.Changes(reading) {
			if err != nil {
				break
			}
			if _, had := copied[change.Row.ID]; had == (change.Kind == mirror.Added) {
				w.t.Errorf("%s %s, had %v", change.Kind, change.Row.ID, had)
			}
			copied[change.Row.ID] = change.Row
			if change.Kind == mirror.Removed {
				delete(copied, change.Row.ID)
			}
			yields++
			time.Sleep(time.Second)
		}
		if describe(maps.Values(copied)) != w.stored() || yields > 30 {
			w.t.Errorf("%d changes led to %s, want %s", yields, describe(maps.Values(copied)), w.stored())
		}
	})
}

func TestCallerCannotCorruptARow(t *testing.T) {
	type nested struct {
		Shelf *string        `json:"shelf"`
		Tags  []string       `json:"tags"`
		More  map[string]any `json:"more"`
		Count big.Int        `json:"count"`
	}
	inWorld(t, func(w world) {
		must(w.near.Update(w.ctx, "a", ablo.Fields{"more": ablo.Fields{"list": []int{1}}}))
		m := must(mirror.Start(w.ctx, ablo.NewModel[nested](w.far.Client(), "items")))
		row, _ := m.Get("a")
		*row.Data.Shelf, row.Data.Tags[0], row.Data.More["list"].([]any)[0] = "", "", 0
		row.Data.Count.SetInt64(7)
		row, _ = m.Get("a")
		if got := fmt.Sprintln(*row.Data.Shelf, row.Data.Tags, row.Data.More, &row.Data.Count); got != "top [x] map[list:[1]] 1\n" {
			w.t.Errorf("got %q", got)
		}
	})
}

func TestTooManyRows(t *testing.T) {
	inWorld(t, func(w world) {
		m := w.start(mirror.MaxRows(1))
		must(w.near.Create(w.ctx, item{ID: "b"}))
		_, atStart := mirror.Start(w.ctx, w.far, mirror.MaxRows(1))
		for _, err := range []error{m.WaitFor(w.ctx, 0), m.Status().Stopped, atStart} {
			if !errors.Is(err, mirror.ErrTooManyRows) {
				w.t.Errorf("got %v", err)
			}
		}
	})
}

func TestMirrorsShareOneReader(t *testing.T) {
	inWorld(t, func(w world) {
		log := mirror.From(mirror.Shared(mirror.Log(w.far.Client())))
		idle := func() int {
			time.Sleep(10 * time.Second)
			before := w.sim.RequestCount()
			time.Sleep(time.Minute)
			return w.sim.RequestCount() - before
		}
		all := w.start(log)
		one := idle()
		low := w.start(log, mirror.Where(ablo.Eq("shelf", "low")))
		must(w.near.Update(w.ctx, "a", ablo.Fields{"shelf": "low"}))
		if two := idle(); two > one*5/4 {
			w.t.Errorf("%d requests for one mirror, and %d for two", one, two)
		}
		w.wantEqual(all)
		w.wantEqual(low)
	})
}
