package ablo_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// The clock is virtual, so these are counts and not timings.
func TestConcurrentGetsShareRequests(t *testing.T) {
	for _, callers := range []int{64, 640} {
		synctest.Test(t, func(t *testing.T) {
			sim := ablotest.New(ablotest.WithGeneration(ablotest.Newest), ablotest.WithRateLimit(600, 12*time.Second))
			rows, began := counters(sim, farFrom(sim)), time.Now()
			var (
				group sync.WaitGroup
				calls atomic.Int64
			)
			for i := range callers {
				sim.Seed("counters", counter{ID: fmt.Sprint(i), Count: i})
				group.Go(func() {
					for range 16000 / callers {
						calls.Add(1)
						if row, err := rows.Get(t.Context(), fmt.Sprint(i)); err != nil || row.Data.Count != i {
							t.Errorf("row %d is %+v: %v", i, row, err)
						}
					}
				})
			}
			group.Wait()
			rate, cost := float64(calls.Load())/time.Since(began).Seconds(), float64(sim.RequestCount())/float64(calls.Load())
			t.Logf("%d callers: %.0f/s at %.3f requests a call", callers, rate, cost)
			if rate < 800 || cost > 0.15 {
				t.Fail()
			}
		})
	}
}

func TestWireSharedReadsStayApart(t *testing.T) {
	onWire(t, "each has its own result", wireScript{
		wireReply(200, `{"data":{},"stamp":1}`, "X-RateLimit-Limit", "600", "X-RateLimit-Remaining", "500", "X-RateLimit-Reset", "12"),
		wireHang,
		wireReply(200, `{"results":[{"result":{"id":"a","data":{},"stamp":4}},{"result":{"id":"b","data":{"count":2},"stamp":4}},
			{"result":{"id":"c","data":null,"stamp":4}},{"result":{"id":"d","data":{"count":"x"},"stamp":4}}]}`).Delay(time.Second),
		wireRow(`{"count":3}`, 5),
	}, func(w *wire) {
		_, _ = w.tasks.Get(w.Context(), "first")
		short, cancel := context.WithTimeout(w.Context(), 500*time.Millisecond)
		defer cancel()
		var (
			rows [6]ablo.Row[wireTask]
			errs [6]error
		)
		together(6, func(i int) {
			ctx := w.Context()
			if i < 2 {
				ctx = short
			}
			if i == 5 {
				time.Sleep(100 * time.Millisecond) // the batch has left
			}
			rows[i], errs[i] = w.tasks.Get(ctx, []string{"lone", "a", "b", "c", "d", "b"}[i])
		})
		w.wantErr(errs[1], context.DeadlineExceeded)
		w.wantErr(errs[3], ablo.ErrNotFound)
		_ = wireErrorAs[*ablo.RowError](w, errs[4])
		w.equal("b, early and late", fmt.Sprint(rows[2].Data.Count, rows[5].Data.Count), "2 3")
		w.wantSent("GET /api/v1/models/tasks/first", "GET /api/v1/models/tasks/lone",
			`POST /api/v1/reads {"reads":[{"id":"a","kind":"read","model":"tasks"},{"id":"b","kind":"read","model":"tasks"},`+
				`{"id":"c","kind":"read","model":"tasks"},{"id":"d","kind":"read","model":"tasks"}]}`, "GET /api/v1/models/tasks/b")
	})
}

func TestLoneReadInATransactionWaitsForNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		sim.Seed("counters", counter{ID: "a"})
		client, rows, began := sim.Client(), counters(sim), time.Now()
		_, err := client.Transact(t.Context(), func(ctx context.Context, tx *ablo.Tx) error { return rows.In(tx).Modify(ctx, "a", increment) })
		if waited := time.Since(began); err != nil || waited > 0 {
			t.Errorf("waited %v in virtual time, %v", waited, err)
		}
	})
}

func TestTransactionReadsShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithGeneration(ablotest.Newest))
		rows := counters(sim, farFrom(sim))
		client := rows.Client()
		var ids []string
		for i := range 10 {
			ids = append(ids, fmt.Sprint(i))
			sim.Seed("counters", counter{ID: ids[i]})
		}
		for name, work := range map[string]func(context.Context, ablo.TxModel[counter]) error{
			"read only": func(ctx context.Context, in ablo.TxModel[counter]) error {
				_, _, err := in.GetMany(ctx, ids)
				return err
			},
			"GetMany": func(ctx context.Context, in ablo.TxModel[counter]) error {
				found, missing, err := in.GetMany(ctx, append(ids, "none", "0"))
				if len(found) != 10 || fmt.Sprint(missing) != "[none]" {
					t.Errorf("found %v, missing %v: %v", found, missing, err)
				}
				return in.Modify(ctx, "0", increment)
			},
			"concurrent": func(ctx context.Context, in ablo.TxModel[counter]) error {
				together(10, func(i int) { _ = in.Modify(ctx, ids[i], increment) })
				return nil
			},
			"unread": func(_ context.Context, in ablo.TxModel[counter]) error {
				together(10, func(i int) { _ = in.Update(ids[i], ablo.Fields{"count": 7}) })
				return nil
			},
		} {
			before := sim.RequestCount()
			_, err := client.Transact(t.Context(), func(ctx context.Context, tx *ablo.Tx) error { return work(ctx, rows.In(tx)) })
			want := 2
			if name == "concurrent" {
				want = 3 // the first read leaves at once, since it cannot know that others follow
			}
			if sent := sim.RequestCount() - before; err != nil || sent != want {
				t.Errorf("%s took %d requests: %v", name, sent, err)
			}
		}
	})
}
