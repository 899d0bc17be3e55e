package ablo_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

func TestEachModifyIsItsOwnWrite(t *testing.T) {
	schema := ablotest.Model{Key: "orders", Fields: map[string]ablotest.Field{"status": {Type: "enum", Enum: []string{"new", "paid", "shipped"}}}}
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("orders", ablo.Fields{"id": "o", "status": "new"})
		orders := ablo.NewModel[ablo.Fields](sim.Client(farFrom(sim)), "orders")
		statuses := []string{"paid", "misspelt", "shipped"}
		together(len(statuses), func(i int) {
			_, err := orders.Modify(t.Context(), "o", func(o *ablo.Fields) error { (*o)["status"] = statuses[i]; return nil })
			if (err != nil) != (i == 1) {
				t.Errorf("setting %q gave %v", statuses[i], err)
			}
		})
		var logged []any
		for event, err := range orders.Watch(t.Context(), ablo.FromBeginning()) {
			if wantIs(t, err, nil); (*event.After)["status"] == "shipped" {
				break
			}
			logged = append(logged, (*event.After)["status"])
		}
		if fmt.Sprint(logged) != "[new paid]" {
			t.Errorf("before shipped, the log has %v", logged)
		}
	}, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSchema(schema))
}

func TestOverloadedRowKeepsTakingWrites(t *testing.T) {
	for name, c := range map[string]struct {
		opts         []ablo.WriteOption
		leastASecond int64
	}{"alone": {nil, 10}, "combined": {[]ablo.WriteOption{ablo.Combine()}, 190}} {
		t.Run(name, func(t *testing.T) {
			onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
				var (
					calls   sync.WaitGroup
					applied atomic.Int64 // of the calls made 5 to 10 s after the stall
				)
				for i := range 200 * 12 {
					if i == 200*2 {
						sim.Inject(ablotest.Fault{Route: "GET", Delay: time.Second, Times: 1})
					}
					calls.Go(func() {
						ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
						defer cancel()
						if _, err := rows.Modify(ctx, "c", increment, c.opts...); err == nil && i >= 200*7 {
							applied.Add(1)
						}
					})
					time.Sleep(5 * time.Millisecond)
				}
				if calls.Wait(); applied.Load() < 5*c.leastASecond {
					t.Errorf("%d of 1,000 calls succeeded", applied.Load())
				}
				t.Log(applied.Load(), "of 1,000 calls succeeded")
				time.Sleep(time.Second)
			})
		})
	}
}

func TestCombinedRequestsCarryNoContextValue(t *testing.T) {
	type tenant struct{}
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
		rows := counters(sim, ablo.WithHTTPClient(&http.Client{Transport: fault.TransportFunc(func(req *http.Request) (*http.Response, error) {
			if value := req.Context().Value(tenant{}); value != nil {
				t.Errorf("%s %s carries the value of call %v", req.Method, req.URL.Path, value)
			}
			return fault.Far(sim, req, 40*time.Millisecond)
		})}))
		together(3, func(i int) {
			wantIs(t, errOnly(rows.Modify(context.WithValue(t.Context(), tenant{}, i), "c", increment, ablo.Combine())), nil)
		})
		wantCount(t, sim, 3)
	})
}

func TestReadsWithATransactionsContextGuardIt(t *testing.T) {
	for name, read := range map[string]func(context.Context, *ablo.Model[counter]) (ablo.Row[counter], error){
		"Get": func(ctx context.Context, rows *ablo.Model[counter]) (ablo.Row[counter], error) {
			return rows.Get(ctx, "c")
		},
		"Get with an option": func(ctx context.Context, rows *ablo.Model[counter]) (ablo.Row[counter], error) {
			return rows.Get(ctx, "c", ablo.RequestID("r"))
		},
		"GetMany": func(ctx context.Context, rows *ablo.Model[counter]) (ablo.Row[counter], error) {
			found, _, err := rows.GetMany(ctx, []string{"c"})
			return found[0], err
		},
		"List": func(ctx context.Context, rows *ablo.Model[counter]) (ablo.Row[counter], error) {
			page, err := rows.List(ctx, ablo.Query{})
			return page.Rows[0], err
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
				rival := sync.OnceValue(func() error { return errOnly(counters(sim).Modify(t.Context(), "c", increment)) })
				_, err := rows.Client().Transact(t.Context(), func(ctx context.Context, tx *ablo.Tx) error {
					row, err := read(ctx, rows)
					if wantIs(t, rival(), nil); err != nil {
						return err
					}
					return rows.In(tx).Update("c", ablo.Fields{"count": row.Data.Count + 1})
				})
				wantIs(t, err, nil)
				wantCount(t, sim, 2)
			})
		})
	}
}

func TestKeyWithAnEmptyPartIsRefused(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		empty := ablo.Key("order", "")
		for _, key := range []string{empty, ablo.Key(), ablo.Key("user", empty), "prefix-" + empty} {
			wantIs(t, errOnly(rows.Modify(t.Context(), "c", increment, ablo.IdempotencyKey(key))), ablo.ErrInvalid)
			wantIs(t, errOnly(rows.Import(t.Context(), key, func(yield func(counter, error) bool) { yield(counter{}, nil) })), ablo.ErrInvalid)
		}
		if sim.RequestCount() != 0 {
			t.Errorf("sent %d requests", sim.RequestCount())
		}
	})
}

// The time is virtual, so the rate depends only on how well the clients spread out.
func TestRivalClientsThatCombineSpreadOut(t *testing.T) {
	for name, roundTrip := range map[string]func() time.Duration{
		"steady":  func() time.Duration { return 40 * time.Millisecond },
		"varying": func() time.Duration { return 30*time.Millisecond + rand.N(20*time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
				const span = 12 * time.Second
				var (
					callers sync.WaitGroup
					applied atomic.Int64
					end     = time.Now().Add(span)
				)
				for range 8 {
					rows := counters(sim, ablo.WithHTTPClient(&http.Client{Transport: fault.TransportFunc(func(req *http.Request) (*http.Response, error) {
						return fault.Far(sim, req, roundTrip())
					})}))
					for range 8 {
						callers.Go(func() {
							for time.Now().Before(end) {
								if _, err := rows.Modify(t.Context(), "c", increment, ablo.Combine()); err == nil && !time.Now().After(end) {
									applied.Add(1)
								}
							}
						})
					}
				}
				callers.Wait()
				if rate := float64(applied.Load()) / span.Seconds(); rate < 100 {
					t.Errorf("%.0f calls a second", rate)
				}
			}, ablotest.WithRateLimit(600, 12*time.Second))
		})
	}
}

func TestWriteFromAListThatLacksTheTransactionsOwnIsRefused(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		_, err := rows.Client().Transact(t.Context(), func(ctx context.Context, tx *ablo.Tx) error {
			wantIs(t, rows.In(tx).Update("c", ablo.Fields{"count": 5}), nil)
			page, _ := rows.List(ctx, ablo.Query{})
			return rows.In(tx).Update("c", ablo.Fields{"count": page.Rows[0].Data.Count + 1})
		})
		wantIs(t, err, ablo.ErrInvalid)
		wantCount(t, sim, 0)
	})
}

func TestTenantListsOnlyItsOwnCommits(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		tenant := counters(sim, ablo.WithParticipant(ablo.Participant{Groups: []string{"workspace:w1"}, Operations: []string{"counters.update"}}))
		wantIs(t, errOnly(rows.Update(t.Context(), "c", ablo.Fields{"count": 1})), nil)
		wantIs(t, errOnly(tenant.Update(t.Context(), "c", ablo.Fields{"count": 2}, ablo.IdempotencyKey("own"))), nil)
		var keys []string
		for record, err := range tenant.Client().Commits.All(t.Context(), ablo.CommitQuery{}) {
			wantIs(t, err, nil)
			keys = append(keys, record.ID)
		}
		if fmt.Sprint(keys) != "[own]" {
			t.Errorf("listed %v", keys)
		}
	})
}
