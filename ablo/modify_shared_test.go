package ablo_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

// onSharedRow runs test 40 ms from a server that has the counter "c".
func onSharedRow(t *testing.T, test func(*testing.T, *ablotest.Server, *ablo.Model[counter]), opts ...ablotest.Option) {
	t.Helper()
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		test(t, sim, counters(sim, farFrom(sim)))
	}, opts...)
}

func farFrom(sim *ablotest.Server) ablo.Option {
	return ablo.WithHTTPClient(&http.Client{Transport: &fault.Link{Server: sim}})
}

// together starts n calls in the order of their numbers, all within one read, and waits for them.
func together(n int, call func(i int)) {
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { call(i) })
		synctest.Wait()
	}
	calls.Wait()
}

func wantCount(t *testing.T, sim *ablotest.Server, want int) {
	t.Helper()
	if got := storedCount(sim, "c"); got != want {
		t.Errorf("the count is %d, want %d", got, want)
	}
}

func TestModifyCallsOnOneRowShareARound(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		got := make([]ablo.Row[counter], 500)
		together(len(got), func(i int) {
			var err error
			if got[i], err = rows.Modify(t.Context(), "c", increment, ablo.Combine()); err != nil || got[i].Data.Count != i+1 {
				t.Errorf("call %d got %v (%v)", i, got[i], err)
			}
		})
		if wantCount(t, sim, len(got)); sim.RequestCount() != 2 {
			t.Errorf("sent %d requests", sim.RequestCount())
		}
		// A write on an earlier caller's value would undo the later edits.
		_, err := rows.Update(t.Context(), "c", ablo.Fields{"count": 0}, ablo.ReadAt(got[498].Stamp))
		wantIs(t, err, ablo.ErrStale)
		_, err = rows.Update(t.Context(), "c", ablo.Fields{"count": 0}, ablo.ReadAt(got[499].Stamp))
		wantIs(t, err, nil)
	})
}

func TestFailureInASharedRoundTouchesOnlyItsCaller(t *testing.T) {
	failures := map[string]func(cancel func()) error{
		"error":        func(func()) error { return io.EOF },
		"panic":        func(func()) error { panic(io.EOF) },
		"cancellation": func(cancel func()) error { cancel(); return nil },
	}
	for name, fail := range failures {
		for failing := range 3 {
			t.Run(fmt.Sprint(name, failing), func(t *testing.T) {
				onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
					together(3, func(i int) {
						ctx, cancel := context.WithCancel(t.Context())
						defer cancel()
						err := io.ErrClosedPipe
						defer func() {
							if panicked := recover() != nil; panicked != (i == failing && name == "panic") || (err != nil) != (i == failing) || errors.Is(err, ablo.ErrOutcomeUnknown) {
								t.Errorf("call %d gave %v", i, err)
							}
						}()
						_, err = rows.Modify(ctx, "c", func(c *counter) error {
							if c.Count++; i == failing {
								c.Count += 100
								return fail(cancel)
							}
							return nil
						}, ablo.Combine())
					})
					wantCount(t, sim, 2)
				})
			})
		}
	}
}

func TestCallerThatLeavesBeforeTheSharedWriteTakesItsEditAlong(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		first, cancel := context.WithCancel(t.Context())
		defer cancel()
		together(2, func(i int) {
			if i == 0 {
				_, err := rows.Modify(first, "c", func(c *counter) error { c.Count += 100; return nil }, ablo.Combine())
				if ablo.OutcomeOf(err) != ablo.NotApplied {
					t.Error(err)
				}
				return
			}
			_, err := rows.Modify(t.Context(), "c", func(c *counter) error {
				cancel()
				time.Sleep(time.Millisecond)
				return increment(c)
			}, ablo.Combine())
			wantIs(t, err, nil)
		})
		wantCount(t, sim, 1)
	})
}

func TestDecisionOnEditsThatWereNotAppliedIsMadeAgain(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		sim.Inject(ablotest.Fault{Route: "PATCH", Status: 401, Code: "apikey_invalid", Times: 1})
		errs := make([]error, 2)
		together(2, func(i int) {
			_, errs[i] = rows.Modify(t.Context(), "c", func(c *counter) error {
				if c.Count > 0 {
					return errors.New("sold out")
				}
				return increment(c)
			}, ablo.Combine())
		})
		if wantCount(t, sim, 1); errs[0] == nil || errs[1] != nil {
			t.Error(errs)
		}
	})
}

func TestModifyThatChangesNothingDoesNotRestOnAnOlderRead(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		keep := func(*counter) error { return nil }
		go func() { _, _ = rows.Modify(t.Context(), "c", keep, ablo.Combine()) }()
		time.Sleep(30 * time.Millisecond) // its read has been served
		_, err := counters(sim).Modify(t.Context(), "c", increment, ablo.Combine())
		wantIs(t, err, nil)
		if row, err := rows.Modify(t.Context(), "c", keep, ablo.Combine()); err != nil || row.Data.Count != 1 {
			t.Errorf("got %v (%v)", row, err)
		}
	})
}

func TestEditThatTheServerRefusesCostsTheOthersNothing(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
		rows := ablo.NewModel[ablo.Fields](sim.Client(farFrom(sim)), "counters")
		together(64, func(i int) {
			_, err := rows.Modify(t.Context(), "c", func(f *ablo.Fields) error {
				count, _ := (*f)["count"].(float64)
				if (*f)["count"] = count + 1; i == 40 {
					(*f)["undeclared"] = true
				}
				return nil
			}, ablo.Combine())
			if (err != nil) != (i == 40) {
				t.Errorf("call %d gave %v", i, err)
			}
		})
		if wantCount(t, sim, 63); sim.RequestCount() > 30 {
			t.Errorf("sent %d requests", sim.RequestCount())
		}
	}, ablotest.WithModel("counters", "count"))
}

func TestSlowOrNestedChangeHangsNobodyAndDoesNotStarve(t *testing.T) {
	for _, odd := range []int{0, 1} {
		onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
			var done atomic.Bool
			var quick atomic.Int32
			nest := sync.OnceFunc(func() {
				_, err := rows.Modify(t.Context(), "c", increment, ablo.Combine())
				wantIs(t, err, nil)
			})
			together(3, func(i int) {
				for i != odd && !done.Load() {
					_, err := rows.Modify(t.Context(), "c", increment, ablo.Combine())
					wantIs(t, err, nil)
					quick.Add(1)
				}
				if i == odd {
					defer done.Store(true)
					ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
					defer cancel()
					_, err := rows.Modify(ctx, "c", func(c *counter) error {
						nest()
						time.Sleep(3 * time.Second)
						return increment(c)
					}, ablo.Combine())
					wantIs(t, err, nil)
				}
			})
			if wantCount(t, sim, int(quick.Load())+2); quick.Load() < 20 {
				t.Errorf("the others made %d calls", quick.Load())
			}
		})
	}
}

func TestEachCallerOfAnUnknownSharedWriteGoesOnByItself(t *testing.T) {
	for name, fault := range map[string]ablotest.Fault{
		"applied":     {LoseReply: true},
		"not applied": {LoseRequest: true},
		"late":        {Status: 504, LateEffect: 110 * time.Millisecond},
	} {
		test := func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
			fault.Route, fault.Times = "PATCH", 1
			sim.Inject(fault)
			rows := counters(sim, farFrom(sim), ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
			stored := make([][]byte, 4)
			together(len(stored), func(i int) {
				_, err := rows.Modify(t.Context(), "c", increment, ablo.Combine())
				wantIs(t, err, ablo.ErrOutcomeUnknown)
				stored[i], _ = json.Marshal(err)
			})
			for _, i := range []int{2, 0, 3, 2, 1, 0} { // some jobs come twice
				var unknown ablo.UnknownOutcomeError
				wantIs(t, json.Unmarshal(stored[i], &unknown), nil)
				how := []ablo.WriteOption{ablo.Resume(&unknown), ablo.IdempotencyKey(unknown.IdempotencyKey)}[i%2]
				if _, err := counters(sim, farFrom(sim)).Modify(t.Context(), "c", increment, how, ablo.Combine()); ablo.OutcomeOf(err) != ablo.Applied {
					t.Errorf("caller %d got %v", i, err)
				}
				_, err := sim.Client().Commits.Settle(t.Context(), unknown.IdempotencyKey)
				wantIs(t, err, nil)
			}
			wantCount(t, sim, len(stored))
		}
		t.Run(name, func(t *testing.T) { onSharedRow(t, test) })
		t.Run(name+" with 404s and lag", func(t *testing.T) {
			onSharedRow(t, test, ablotest.WithMissingAs404(), ablotest.WithConfirmationLag(300*time.Millisecond))
		})
	}
}

func TestKeyedModifyCallsTakeTurns(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		together(20, func(i int) {
			_, err := rows.Modify(t.Context(), "c", increment, ablo.IdempotencyKey(fmt.Sprint("job-", i)))
			wantIs(t, err, nil)
		})
		if wantCount(t, sim, 20); sim.RequestCount() != 60 { // a read, a look for an earlier delivery, and a write
			t.Errorf("sent %d requests", sim.RequestCount())
		}
	})
}

func TestModifyIsNotStarvedByAFieldThatItCannotSee(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, rows *ablo.Model[counter]) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			for ctx.Err() == nil {
				_, _ = counters(sim).Update(ctx, "c", ablo.Fields{"seenAt": time.Now()})
				time.Sleep(30 * time.Millisecond)
			}
		}()
		began := time.Now()
		for range 10 {
			_, err := rows.Modify(ctx, "c", increment)
			wantIs(t, err, nil)
		}
		if wantCount(t, sim, 10); time.Since(began) > 13*80*time.Millisecond { // ten rounds, a lost one, and a wait of up to two
			t.Errorf("took %v", time.Since(began))
		}
		stop()
		time.Sleep(30 * time.Millisecond)
	})
}
