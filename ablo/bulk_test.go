package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// bulkWorld is a server with parcels "p0" and on, and a writer.
type bulkWorld struct {
	*ablo.BulkWriter
	sim     *ablotest.Server
	parcels *ablo.Model[parcel]
}

func newBulkWorld(ctx context.Context, rows int, opts ...ablotest.Option) bulkWorld {
	sim := ablotest.New(opts...)
	for i := range rows {
		sim.Seed("parcels", parcel{ID: parcelID(i)})
	}
	client := sim.Client()
	return bulkWorld{client.BulkWriter(ctx), sim, ablo.NewModel[parcel](client, "parcels")}
}

func parcelID(i int) string { return "p" + strconv.Itoa(i) }

func (w bulkWorld) set(row, n int) ablo.Op {
	return w.parcels.UpdateOp(parcelID(row), ablo.Fields{"n": n})
}

// together adds ops while another operation is on its way, so that they are packed as one batch.
func (w bulkWorld) together(ops ...ablo.Op) (all []*ablo.Pending) {
	w.sim.Inject(ablotest.Fault{Route: commitRoute, Delay: time.Millisecond, Times: 1})
	w.Add(w.set(0, 0))
	synctest.Wait()
	for _, op := range ops {
		all = append(all, w.Add(op))
	}
	return all
}

func (w bulkWorld) wantN(t *testing.T, row, n int) {
	t.Helper()
	if got, _ := w.sim.Row("parcels", parcelID(row)); got["n"] != float64(n) {
		t.Fatalf("row %d is %v, want n = %d", row, got, n)
	}
}

func wantPending(t *testing.T, want error, all ...*ablo.Pending) {
	t.Helper()
	for _, p := range all {
		if result, err := p.Result(); !errors.Is(err, want) || (result.Status == ablo.OpApplied) != (want == nil) {
			t.Fatalf("got %+v and %v, want %v", result, err, want)
		}
	}
}

func (w bulkWorld) wantClose(t *testing.T, want ablo.Outcome) {
	t.Helper()
	if err := w.Close(); ablo.OutcomeOf(err) != want {
		t.Fatalf("Close gave %v, want %s", err, want)
	}
}

func TestBulkWriterSpendsFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows = 20_000
		w := newBulkWorld(t.Context(), rows, ablotest.WithRateLimit(600, 12*time.Second))
		w.sim.Inject(ablotest.Fault{Delay: 40 * time.Millisecond})
		start := time.Now()
		wantPending(t, nil, w.Add(w.set(0, 1)))
		if took := time.Since(start); took != 40*time.Millisecond {
			t.Errorf("a lone operation took %v", took)
		}
		for i := range rows {
			w.Add(w.set(i, 2))
			if p := w.Progress(); p.Added-p.Applied > 4000 {
				t.Fatalf("the writer holds too much: %+v", p)
			}
		}
		w.wantClose(t, ablo.Applied)
		t.Log(time.Since(start), w.sim.RequestCount())
		if time.Since(start) > 2*time.Second || w.sim.RequestCount() > 50 {
			t.Errorf("took %v and %d requests", time.Since(start), w.sim.RequestCount())
		}
		w.wantN(t, rows-1, 2)
		wantPending(t, ablo.ErrInvalid, w.Add(w.set(0, 3)))
	})
}

func TestBulkWriterGivesEachItsOwnOutcome(t *testing.T) {
	servers := map[string][]ablotest.Option{
		"newest": nil, "0.55": {ablotest.WithGeneration(ablotest.V055)}, "404": {ablotest.WithMissingAs404()},
	}
	bad := map[string]struct {
		op   func(bulkWorld, int) ablo.Op
		want error
	}{
		"missing": {func(w bulkWorld, i int) ablo.Op { return w.set(1000+i, 1) }, ablo.ErrNotFound},
		"taken":   {func(w bulkWorld, i int) ablo.Op { return w.parcels.CreateOp(parcel{ID: parcelID(i), N: 1}) }, ablo.ErrExists},
		"stale":   {func(w bulkWorld, i int) ablo.Op { return w.set(i, 1).ReadAt(0) }, ablo.ErrStale},
		"notify":  {func(w bulkWorld, i int) ablo.Op { return w.set(i, 1).ReadAt(0).OnStale(ablo.Notify) }, ablo.ErrStale},
		"where":   {func(w bulkWorld, i int) ablo.Op { return w.set(i, 1).Where(ablo.Fields{"n": 9}) }, ablo.ErrPrecondition},
		"invalid": {func(bulkWorld, int) ablo.Op { return ablo.Op{} }, ablo.ErrInvalid},
		"other model": {func(w bulkWorld, i int) ablo.Op {
			return ablo.NewModel[parcel](w.sim.Client(), "crates").DeleteOp(parcelID(i - 1))
		}, ablo.ErrNotFound},
		"claimed": {func(w bulkWorld, i int) ablo.Op {
			_, _ = parcels(w.sim, ablo.WithAPIKey("sk_test_rival")).Claim(context.Background(), parcelID(i), ablo.NoHeartbeat())
			return w.set(i, 1)
		}, ablo.ErrClaimed},
	}
	for server, opts := range servers {
		for name, kind := range bad {
			for every, budget := range map[int]int{60: 6, 2: 200} {
				t.Run(fmt.Sprint(server, "/", name, "/", every), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						w := newBulkWorld(t.Context(), 101, opts...)
						var ops []ablo.Op
						for i := 1; i <= 100; i++ {
							switch {
							case i%every == 0:
								ops = append(ops, kind.op(w, i))
							case i%10 == 7:
								ops = append(ops, w.parcels.CreateOp(parcel{ID: parcelID(2000 + i)}))
							default:
								ops = append(ops, w.set(i, 1))
							}
						}
						before := w.sim.RequestCount()
						all := w.together(ops...)
						w.wantClose(t, ablo.PartlyApplied)
						if spent := w.sim.RequestCount() - before; spent > budget {
							t.Errorf("%d requests, want at most %d", spent, budget)
						}
						for i := 1; i <= 100; i++ {
							switch {
							case i%every == 0:
								wantPending(t, kind.want, all[i-1])
								w.wantN(t, i, 0)
							case i%10 == 7:
								wantPending(t, nil, all[i-1])
								w.wantN(t, 2000+i, 0)
							default:
								wantPending(t, nil, all[i-1])
								w.wantN(t, i, 1)
							}
						}
					})
				})
			}
		}
	}
}

func TestBulkWriterKeepsEachRowsOrder(t *testing.T) {
	for _, generation := range []ablotest.Generation{ablotest.V055, ablotest.Newest} {
		synctest.Test(t, func(t *testing.T) {
			w := newBulkWorld(t.Context(), 8, ablotest.WithGeneration(generation), ablotest.WithSeed(1))
			w.sim.Inject(ablotest.Fault{Route: commitRoute, LoseReply: true, Chance: 0.1}, ablotest.Fault{Delay: time.Millisecond})
			var adders sync.WaitGroup
			good, bad := make([][]*ablo.Pending, 8), make([][]*ablo.Pending, 8)
			for row := range 8 {
				adders.Go(func() {
					for n := 0; n < 30; n += 3 {
						good[row] = append(good[row], w.Add(w.parcels.DeleteOp(parcelID(row))), w.Add(w.parcels.CreateOp(parcel{ID: parcelID(row)})),
							w.Add(w.set(row, n+1)), w.Add(w.set(row, n+2)))
						bad[row] = append(bad[row], w.Add(w.set(row, -1).Where(ablo.Fields{"n": n + 1})))
						good[row] = append(good[row], w.Add(w.set(row, n+3).Where(ablo.Fields{"n": n + 2})))
					}
				})
			}
			adders.Wait()
			w.wantClose(t, ablo.PartlyApplied)
			for row := range 8 {
				wantPending(t, nil, good[row]...)
				wantPending(t, ablo.ErrPrecondition, bad[row]...)
				w.wantN(t, row, 30)
			}
		})
	}
}

func TestBulkWriterSettlesOnce(t *testing.T) {
	for _, fault := range []ablotest.Fault{{LoseReply: true}, {Status: 504}, {Status: 504, LateEffect: time.Hour}} {
		for _, withBad := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				w := newBulkWorld(t.Context(), 3)
				ops := []ablo.Op{w.parcels.CreateOp(parcel{N: 7}), w.parcels.CreateOp(parcel{N: 7}), w.set(1, 1)}
				if withBad {
					ops = append(ops, w.set(2, 1).Where(ablo.Fields{"n": 9}))
				}
				all := w.together(ops...)
				w.sim.Inject(fault)
				wantPending(t, ablo.ErrOutcomeUnknown, all...)
				early, _ := all[0].Result()
				if err := w.Settle(t.Context()); ablo.OutcomeOf(err) != ablo.Unknown {
					t.Fatalf("Settle in the outage gave %v", err)
				}
				w.sim.ClearFaults()
				wantPending(t, ablo.ErrRowInDoubt, w.Add(w.set(1, 2)))
				if err := w.Settle(t.Context()); err != nil {
					t.Fatal(err)
				}
				wantPending(t, nil, all[:3]...)
				wantPending(t, ablo.ErrPrecondition, all[3:]...)
				wantPending(t, nil, w.Add(w.set(1, 3)), w.Add(w.set(2, 9)))
				w.wantClose(t, ablo.PartlyApplied)
				time.Sleep(2 * time.Hour) // late copies arrive, and their Where now holds
				w.wantN(t, 1, 3)
				w.wantN(t, 2, 9)
				if _, there := w.sim.Row("parcels", early.RowID); !there || len(w.sim.Rows("parcels")) != 5 {
					t.Fatalf("rows: %v", w.sim.Rows("parcels"))
				}
			})
		}
	}
}

func TestBulkWriterAfterCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w := newBulkWorld(ctx, 1)
		w.sim.Inject(ablotest.Fault{Delay: time.Minute, AfterEffect: true})
		sent, last := w.Add(w.set(0, 1)), (*ablo.Pending)(nil)
		for range 5000 { // more than the writer holds
			last = w.Add(w.set(0, 2))
		}
		w.wantClose(t, ablo.Unknown)
		wantPending(t, ablo.ErrOutcomeUnknown, sent)
		wantPending(t, context.DeadlineExceeded, last)
		w.sim.ClearFaults()
		if err := w.Settle(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := w.Progress(); got != (ablo.BulkProgress{Added: 5001, Applied: 1, NotApplied: 5000}) {
			t.Fatalf("got %+v", got)
		}
		w.wantN(t, 0, 1)
	})
}

type bulkPanicTransport struct{}

func (bulkPanicTransport) RoundTrip(*http.Request) (*http.Response, error) { panic("boom") }

func TestBulkWriterRelaysAPanic(t *testing.T) {
	for _, inClose := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := ablotest.New().Client(ablo.WithHTTPClient(&http.Client{Transport: bulkPanicTransport{}}))
			w := bulkWorld{BulkWriter: client.BulkWriter(t.Context()), parcels: ablo.NewModel[parcel](client, "parcels")}
			pending := w.Add(w.set(0, 1))
			defer func() {
				if got := recover(); got != "boom" {
					t.Errorf("recovered %v", got)
				}
				w.wantClose(t, ablo.Unknown)
			}()
			if inClose {
				_ = w.Close()
			}
			_, _ = pending.Result()
		})
	}
}
