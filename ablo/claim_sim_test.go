package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// claimRig is a simulator with counters "0" to "2", and two clients of one key.
type claimRig struct {
	*testing.T
	sim         *ablotest.Server
	mine, rival *ablo.Model[counter]
}

// onClaimRig fails if the test leaves a goroutine behind, as any synctest bubble does.
func onClaimRig(t *testing.T, name string, test func(claimRig), opts ...ablotest.Option) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
			for _, id := range []string{"0", "1", "2"} {
				sim.Seed("counters", ablo.Fields{"id": id, "count": 0})
			}
			test(claimRig{t, sim, counters(sim), counters(sim)})
		}, opts...)
	})
}

func (r claimRig) hold(m *ablo.Model[counter], id string, opts ...ablo.ClaimOption) *ablo.Claim[counter] {
	r.Helper()
	claim, err := m.Claim(r.Context(), id, opts...)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = claim.Release() })
	return claim
}

func (r claimRig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Errorf("got error %v, want %v", err, want)
	}
}

func (r claimRig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r claimRig) wantLeft(holders, waiters int) {
	r.Helper()
	r.equal("holders and waiters", []int{len(r.sim.AllHolders()), len(r.sim.AllWaiters())}, []int{holders, waiters})
}

// requestsIn counts the requests of the next d.
func (r claimRig) requestsIn(d time.Duration) int {
	before := r.sim.RequestCount()
	time.Sleep(d)
	synctest.Wait()
	return r.sim.RequestCount() - before
}

// bump increments a row under a claim.
func (r claimRig) bump(m *ablo.Model[counter], id string, opts ...ablo.ClaimOption) {
	r.is(m.WithClaim(r.Context(), id, func(ctx context.Context, c *ablo.Claim[counter]) error {
		_, err := c.Update(ctx, ablo.Fields{"count": c.Row().Data.Count + 1})
		return err
	}, opts...), nil)
}

func TestClaimHolding(t *testing.T) {
	onClaimRig(t, "goroutines and clients of one key take turns", func(r claimRig) {
		var inside atomic.Int32
		var workers sync.WaitGroup
		for _, m := range slices.Repeat([]*ablo.Model[counter]{r.mine, r.rival}, 5) {
			workers.Go(func() {
				r.is(m.WithClaim(r.Context(), "0", func(ctx context.Context, c *ablo.Claim[counter]) error {
					r.equal("holders", inside.Add(1), 1)
					defer inside.Add(-1)
					time.Sleep(time.Second)
					_, err := c.Update(ctx, ablo.Fields{"count": c.Row().Data.Count + 1})
					return err
				}), nil)
			})
		}
		workers.Wait()
		r.equal("count", storedCount(r.sim, "0"), 10)
		r.wantLeft(0, 0)
		r.equal("requests when idle", r.requestsIn(3*time.Hour), 0)
	})
	onClaimRig(t, "TryClaim names the holder", func(r claimRig) {
		r.hold(r.mine, "0")
		for m, want := range map[*ablo.Model[counter]]string{r.mine: "this client", r.rival: r.sim.AllHolders()[0].Participant} {
			_, err := m.TryClaim(r.Context(), "0")
			if r.is(err, ablo.ErrClaimed); !strings.Contains(fmt.Sprint(err), "held by "+want) {
				r.Errorf("%v does not name %s", err, want)
			}
		}
		r.wantLeft(1, 0)
	})
	onClaimRig(t, "every way out releases", func(r claimRig) {
		r.is(r.mine.WithClaim(r.Context(), "0", func(ctx context.Context, _ *ablo.Claim[counter]) error {
			if _, err := r.mine.Claim(ctx, "0"); err == nil {
				r.Error("claimed a row inside its own claim")
			}
			return errors.ErrUnsupported
		}), errors.ErrUnsupported)
		func() {
			defer func() { r.equal("panic", recover(), "work") }()
			_ = r.mine.WithClaim(r.Context(), "1", func(context.Context, *ablo.Claim[counter]) error { panic("work") })
		}()
		_, err := r.mine.Claim(r.Context(), "missing")
		r.is(err, ablo.ErrNotFound)
		r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/", LoseReply: true})
		if _, err = r.mine.Claim(r.Context(), "2"); err == nil || errors.Is(err, ablo.ErrOutcomeUnknown) {
			r.Errorf("with every reply lost, got %v", err)
		}
		r.wantLeft(0, 0)
	})
	onClaimRig(t, "several writes keep Row current", func(r claimRig) {
		c := r.hold(r.mine, "0")
		r.sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", LoseReply: true, Times: 1})
		_, err := c.Modify(r.Context(), increment)
		r.is(err, nil)
		_, err = c.Update(r.Context(), ablo.Fields{"count": c.Row().Data.Count + 10})
		r.is(err, nil)
		r.equal("counts", []int{c.Row().Data.Count, storedCount(r.sim, "0")}, []int{11, 11})
		_, err = c.Delete(r.Context())
		r.is(err, nil)
		r.equal("rows", len(r.sim.Rows("counters")), 2)
	})
	onClaimRig(t, "the participant outlives its keys", func(r claimRig) {
		c := r.hold(r.mine, "0")
		time.Sleep(20 * time.Minute)
		_, err := c.Modify(c.Context(), increment)
		r.is(err, nil)
	}, ablotest.WithMaxKeyLife(5*time.Minute))
	onClaimRig(t, "fields", func(r claimRig) {
		r.hold(r.mine, "0", ablo.OnlyFields("name"))
		_, err := r.rival.TryClaim(r.Context(), "0", ablo.OnlyFields("NAME"))
		r.is(err, ablo.ErrClaimed)
		r.bump(r.rival, "0", ablo.OnlyFields("count"), ablo.MaxWait(time.Second))
	})
	onClaimRig(t, "sets neither deadlock nor leave rows held", func(r claimRig) {
		var workers sync.WaitGroup
		for m, ids := range map[*ablo.Model[counter]][]string{r.mine: {"0", "1", "2"}, r.rival: {"2", "1", "0", "2"}} {
			workers.Go(func() {
				for range 5 {
					set, err := m.ClaimAll(r.Context(), ids, ablo.MaxWait(time.Minute))
					if r.is(err, nil); err == nil {
						time.Sleep(time.Second)
						r.is(set.Release(), nil)
					}
				}
			})
		}
		workers.Wait()
		r.hold(r.rival, "2")
		_, err := r.mine.ClaimAll(r.Context(), []string{"0", "1", "2"}, ablo.MaxWait(time.Second))
		r.is(err, ablo.ErrClaimed)
		r.wantLeft(1, 0)
	})
}

func TestClaimLoss(t *testing.T) {
	for name, c := range map[string]struct {
		skew, replyDelay time.Duration
		opts             []ablotest.Option
	}{
		"cut link":              {},
		"fast server clock":     {opts: []ablotest.Option{ablotest.WithClockRate(1.05)}},
		"cap, clock ahead":      {skew: time.Hour, opts: []ablotest.Option{ablotest.WithMaxClaimTTL(20 * time.Second)}},
		"cap, clock behind":     {skew: -time.Hour, opts: []ablotest.Option{ablotest.WithMaxClaimTTL(20 * time.Second)}},
		"cap behind slow reply": {replyDelay: 12 * time.Second, opts: []ablotest.Option{ablotest.WithMaxClaimTTL(50 * time.Second)}},
	} {
		onClaimRig(t, name, func(r claimRig) {
			r.sim.SkewClock(c.skew)
			if c.replyDelay > 0 {
				r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/", Delay: c.replyDelay, AfterEffect: true, Times: 1})
			}
			claim := r.hold(r.mine, "0")
			r.sim.Inject(ablotest.Fault{LoseRequest: true})
			<-claim.Context().Done()
			r.is(context.Cause(claim.Context()), ablo.ErrClaimLost)
			r.wantLeft(1, 0) // the server has yet to let go
			r.sim.ClearFaults()
			_, err := claim.Update(r.Context(), ablo.Fields{"count": 1})
			r.is(err, ablo.ErrClaimLost)
		}, c.opts...)
	}
	onClaimRig(t, "a preempted holder cannot write", func(r claimRig) {
		c := r.hold(r.mine, "0")
		r.sim.ExpireClaim("counters", "0")
		_, err := c.Update(r.Context(), ablo.Fields{"count": 1})
		r.is(err, ablo.ErrClaimLost)
		r.is(context.Cause(c.Context()), ablo.ErrClaimLost)
		r.equal("count", storedCount(r.sim, "0"), 0)
	})
	onClaimRig(t, "a set is lost together", func(r claimRig) {
		set, err := r.mine.ClaimAll(r.Context(), []string{"0", "1"})
		if err != nil {
			r.Fatal(err)
		}
		defer set.Release()
		r.sim.ExpireClaim("counters", "0")
		time.Sleep(21 * time.Second)
		r.is(context.Cause(set.Context()), ablo.ErrClaimLost)
		r.is(context.Cause(set.Claim("1").Context()), ablo.ErrClaimLost)
	})
}

func TestClaimHeartbeats(t *testing.T) {
	onClaimRig(t, "many claims cost one request a beat", func(r claimRig) {
		for i := range 1000 {
			r.sim.Seed("counters", counter{ID: strconv.Itoa(i)})
			r.hold(r.mine, strconv.Itoa(i))
		}
		r.equal("requests in five beats", r.requestsIn(101*time.Second), 5)
		r.wantLeft(1000, 0)
	})
	const short = 2 * time.Second
	failReleases := func(r claimRig, delay time.Duration) {
		r.sim.Inject(ablotest.Fault{Route: "DELETE /api/v1/claims/", LoseRequest: true, Delay: delay})
	}
	// Each leaves a lease on row "2" to run out, just before the others' beat at 20 s.
	for name, c := range map[string]struct {
		leave func(claimRig)
		ttl   time.Duration
	}{
		"abandoned": {ttl: time.Minute, leave: func(r claimRig) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			_, err := r.mine.Claim(ctx, "2")
			r.is(err, nil)
		}},
		"without heartbeats": {ttl: time.Minute, leave: func(r claimRig) { r.hold(r.mine, "2", ablo.NoHeartbeat()) }},
		"release failed": {ttl: time.Minute, leave: func(r claimRig) {
			failReleases(r, 0)
			r.equal("failed", r.hold(r.mine, "2").Release() != nil, true)
		}},
		"fenced off": {ttl: time.Minute, leave: func(r claimRig) {
			r.sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", Status: 409, Code: ablo.CodeFenceTokenStale})
			_, err := r.hold(r.mine, "2").Modify(r.Context(), increment)
			r.is(err, ablo.ErrClaimLost)
		}},
		"short, release hangs": {ttl: short, leave: func(r claimRig) {
			failReleases(r, time.Minute)
			r.equal("failed", r.hold(r.mine, "2", ablo.TTL(short)).Release() != nil, true)
		}},
		"short, taken while a batch is on its way": {ttl: short, leave: func(r claimRig) {
			r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/claims/heartbeat", Delay: 300 * time.Millisecond})
			time.Sleep(600 * time.Millisecond)
			r.hold(r.mine, "2", ablo.TTL(short), ablo.NoHeartbeat())
		}},
	} {
		onClaimRig(t, "the batch does not keep a claim: "+name, func(r claimRig) {
			r.hold(r.mine, "0")
			r.hold(r.mine, "1")
			time.Sleep(19500 * time.Millisecond)
			c.leave(r)
			time.Sleep(c.ttl + time.Millisecond)
			r.wantLeft(2, 0)
			r.sim.ClearFaults()
		})
	}
}

func TestClaimWaiting(t *testing.T) {
	onClaimRig(t, "giving up leaves no place", func(r claimRig) {
		r.hold(r.mine, "0")
		for _, m := range []*ablo.Model[counter]{r.mine, r.rival} {
			_, err := m.Claim(r.Context(), "0", ablo.MaxWait(time.Second))
			r.is(err, ablo.ErrClaimed)
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			_, err = m.Claim(ctx, "0")
			cancel()
			r.is(err, context.DeadlineExceeded)
		}
		r.wantLeft(1, 0)
	})
	onClaimRig(t, "a line is kept, seen, bounded and reordered", func(r claimRig) {
		client := r.sim.Client()
		c := r.hold(ablo.NewModel[counter](client, "counters"), "0", ablo.Description("sum"), ablo.Meta(ablo.Fields{"job": 7}))
		var places [2][]int
		var waiters sync.WaitGroup
		for i, m := range []*ablo.Model[counter]{r.mine, r.rival} {
			waiters.Go(func() {
				r.bump(m, "0", ablo.TTL(3*time.Second), ablo.OnPosition(func(p int) { places[i] = append(places[i], p) }))
			})
			time.Sleep(10 * time.Second)
		}
		_, err := counters(r.sim).Claim(r.Context(), "0", ablo.MaxLine(1))
		r.is(err, ablo.ErrClaimed)
		r.is(c.Progress(r.Context(), ablo.Fields{"done": 3}), nil)
		r.equal("waiting", c.Waiting(), 2)
		state, err := client.Claims.Get(r.Context(), c.ID())
		r.equal("state", []any{state.Status, err}, []any{"active", nil})
		line, err := client.Claims.List(r.Context(), ablo.ClaimQuery{Model: "counters", RowID: "0"})
		if err != nil || len(line) != 3 {
			r.Fatal(line, err)
		}
		seen := fmt.Sprintf("%s %s", line[0].Description, line[0].Meta)
		r.equal(seen, strings.HasPrefix(seen, "sum") && strings.Contains(seen, `"job":7`) && strings.Contains(seen, `"done":3`), true)
		_, err = client.Claims.Reorder(r.Context(), "counters", "0", line[2:])
		r.is(err, nil)
		time.Sleep(5 * time.Second)
		r.is(c.Release(), nil)
		waiters.Wait()
		r.equal("places", [][]int{places[0][:2], places[1]}, [][]int{{0, 1}, {1, 0}})
	})
	for budget, opts := range map[int][]ablotest.Option{10: nil, 4: {ablotest.WithRateLimit(1200, time.Minute)}} {
		onClaimRig(t, fmt.Sprintf("polling stays within %d a second", budget), func(r claimRig) {
			var waiters sync.WaitGroup
			defer waiters.Wait()
			for _, id := range []string{"0", "1", "2"} {
				defer r.hold(r.rival, id).Release()
				waiters.Go(func() { r.bump(r.mine, id) })
			}
			synctest.Wait()
			budget := budget
			if strings.HasSuffix(r.Name(), "0.55") {
				budget = 10 // it advertises no limit
			}
			if n := r.requestsIn(10 * time.Second); n > 10*budget || n < 5*budget {
				r.Errorf("%d polls in 10 s", n)
			}
		}, opts...)
	}
	onClaimRig(t, "goroutines hand over without polling", func(r claimRig) {
		c := r.hold(r.mine, "0")
		go r.bump(r.mine, "0")
		r.equal("polls", r.requestsIn(10*time.Second), 0)
		r.is(c.Release(), nil)
		synctest.Wait()
		r.equal("count", storedCount(r.sim, "0"), 1)
	})
	onClaimRig(t, "promotion is not atomic", func(r claimRig) {
		c := r.hold(r.mine, "0")
		go r.bump(r.rival, "0")
		time.Sleep(time.Second)
		r.is(c.Release(), nil)
		time.Sleep(time.Second)
		r.equal("count", storedCount(r.sim, "0"), 1)
		r.wantLeft(0, 0)
	}, ablotest.WithSlowPromotion(500*time.Millisecond))
}

func TestClaimWrites(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		sim.Inject(ablotest.Fault{Delay: time.Millisecond})
		first, err := counters(sim).Claim(t.Context(), "c", ablo.OnlyFields("count"))
		if err != nil {
			t.Fatal(err)
		}
		defer first.Release()
		// A later holder of another field raises the row's fence.
		err = counters(sim).WithClaim(t.Context(), "c", func(ctx context.Context, later *ablo.Claim[counter]) error {
			_, err := later.Update(ctx, ablo.Fields{"note": "x"})
			return err
		}, ablo.OnlyFields("note"))
		if err != nil {
			t.Fatal(err)
		}
		var writers sync.WaitGroup
		for range 5 {
			writers.Go(func() {
				if _, err := first.Modify(t.Context(), increment); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if got := storedCount(sim, "c"); got != 5 {
			t.Errorf("count is %d, want 5", got)
		}
	})
}

func TestMaxWaitBoundsAnOutage(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Inject(ablotest.Fault{LoseRequest: true})
		began := time.Now()
		_, err := counters(sim).Claim(t.Context(), "c", ablo.MaxWait(time.Second))
		if took := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || took > 5*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func TestWaitWhileEndsTheWaitAndSparesTheHold(t *testing.T) {
	onClaimRig(t, "drain", func(r claimRig) {
		running, drain := context.WithTimeout(r.Context(), time.Second)
		defer drain()
		held := r.hold(r.mine, "0", ablo.WaitWhile(running))
		_, err := r.rival.Claim(r.Context(), "0", ablo.WaitWhile(running))
		r.is(err, ablo.ErrClaimed)
		r.is(held.Context().Err(), nil)
		r.wantLeft(1, 0)
	})
}

func TestModifyOfADeletedClaimedRowEndsAtOnce(t *testing.T) {
	onClaimRig(t, "deleted", func(r claimRig) {
		claim := r.hold(r.mine, "0")
		_, err := claim.Delete(r.Context())
		r.is(err, nil)
		_, err = claim.Modify(r.Context(), increment)
		r.is(err, ablo.ErrNotFound)
	})
}

func TestLateAcquireDoesNotDisplaceTheNextClaim(t *testing.T) {
	onClaimRig(t, "late", func(r claimRig) {
		r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/counters/0/claim", Status: 504, LateEffect: 5 * time.Second, Times: 1})
		r.bump(r.mine, "0")
		next := r.hold(r.mine, "0")
		time.Sleep(30 * time.Second)
		r.is(next.Context().Err(), nil)
		r.equal("holder", r.sim.Holders("counters", "0")[0].ID, next.ID())
	})
}

func TestExclusiveKeyWaitsOutALateAcquireAndRelease(t *testing.T) {
	onClaimRig(t, "late pair", func(r claimRig) {
		own := counters(r.sim, ablo.WithExclusiveKey())
		r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/counters/0/claim", Status: 504, LateEffect: 7 * time.Second, Times: 1},
			ablotest.Fault{Route: "DELETE", Status: 504, LateEffect: 8 * time.Second, Times: 1})
		r.bump(own, "0")
		next := r.hold(own, "0")
		time.Sleep(10 * time.Second)
		_, err := r.rival.TryClaim(r.Context(), "0")
		r.is(err, ablo.ErrClaimed)
		r.is(next.Context().Err(), nil)
	})
}

func TestClaimsTakenTogetherShareAParticipant(t *testing.T) {
	onClaimRig(t, "after a lost acquire", func(r claimRig) {
		r.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/counters/1/claim", LoseReply: true, Times: 1})
		r.bump(r.mine, "1")
		set, err := r.mine.ClaimAll(r.Context(), []string{"0", "1"})
		if err != nil {
			r.Fatal(err)
		}
		defer set.Release()
		r.is(r.mine.WithClaim(set.Claim("1").Context(), "2", func(ctx context.Context, inner *ablo.Claim[counter]) error {
			return errOnly(inner.Commit(ctx, []ablo.Op{r.mine.DeleteOp("0"), r.mine.DeleteOp("1"), r.mine.DeleteOp("2")}))
		}), nil)
	})
}
