package lease_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const ttl = 30 * time.Second

// policy takes every answer outside 2xx as final, and a 404 or a 409 as a lost claim.
type policy struct{}

func (policy) Kind(string, string) pipeline.Kind { return pipeline.Read }

func (policy) Judge(_ context.Context, r pipeline.Refusal) pipeline.Verdict {
	if r.Status == http.StatusNotFound || r.Status == http.StatusConflict {
		return pipeline.Verdict{Err: lease.ErrLost}
	}
	return pipeline.Verdict{Err: errors.New(string(r.Body))}
}

// client is one process that claims rows of the model "tasks".
type client struct {
	*lease.Holder
	t          *testing.T
	sim        *ablotest.Server
	pipe       *pipeline.Pipeline
	offline    atomic.Bool
	heartbeats atomic.Int64
}

func run(t *testing.T, test func(*testing.T, *client)) {
	synctest.Test(t, func(t *testing.T) { test(t, newClient(t, ablotest.New())) })
}

func newClient(t *testing.T, sim *ablotest.Server) *client {
	t.Helper()
	c := &client{t: t, sim: sim}
	var config pipeline.Config
	err := errors.Join(config.SetAPIKey(ablotest.APIKey), config.SetHTTPClient(&http.Client{Transport: c}))
	if err == nil {
		c.pipe, err = pipeline.New(&pipeline.Service{Name: "ablo", DefaultURL: "https://ablo.invalid", MaxKeyLength: 255, Policy: policy{}}, config)
	}
	if err != nil {
		t.Fatal(err)
	}
	c.Holder = new(lease.Holders).Of(c.pipe, mint.Scope{})
	return c
}

func (c *client) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.offline.Load() {
		return nil, errors.New("offline")
	}
	if strings.HasSuffix(r.URL.Path, "/heartbeat") {
		c.heartbeats.Add(1)
	}
	return c.sim.RoundTrip(r)
}

func (c *client) request(id string) lease.Request {
	return lease.Request{Client: c.pipe, Model: "tasks", ID: id, TTL: ttl, WaitWhile: context.Background(), MaxLine: math.MaxInt}
}

// hold acquires a row, and releases it at the end of the test at the latest.
func (c *client) hold(ctx context.Context, id string) *lease.Lease {
	c.t.Helper()
	l, err := c.Acquire(ctx, c.request(id))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = l.Release() })
	return l
}

func wantRefusal(t *testing.T, err error, code string) {
	t.Helper()
	if refusal, ok := errors.AsType[*lease.Refusal](err); !ok || refusal.Code != code {
		t.Errorf("got %v, want the refusal %s", err, code)
	}
}

func TestHeartbeatsKeepALeaseUntilItIsReleased(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		l := c.hold(t.Context(), "a")
		time.Sleep(5 * ttl)
		if l.Err() != nil || len(c.sim.AllHolders()) != 1 {
			t.Fatalf("Err is %v, and the server has %v", l.Err(), c.sim.AllHolders())
		}
		if err := l.Release(); err != nil || !errors.Is(l.Err(), lease.ErrLost) || len(c.sim.AllHolders()) != 0 {
			t.Errorf("Release gave %v, Err is %v, and the server has %v", err, l.Err(), c.sim.AllHolders())
		}
	})
}

func TestLeasesShareTheirHeartbeats(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		for i := range 20 {
			c.hold(t.Context(), strconv.Itoa(i))
		}
		time.Sleep(2*ttl + time.Second)
		if sent, held := c.heartbeats.Load(), len(c.sim.AllHolders()); sent != 6 || held != 20 {
			t.Errorf("%d heartbeats kept %d leases, want 6 and 20", sent, held)
		}
	})
}

func TestALeaseEndsBeforeTheServerCanPassItOn(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		l := c.hold(t.Context(), "a")
		c.offline.Store(true)
		<-l.Context().Done()
		if cause := context.Cause(l.Context()); !errors.Is(cause, lease.ErrLost) || len(c.sim.AllHolders()) != 1 {
			t.Errorf("the lease ended with %v when the server had %v", cause, c.sim.AllHolders())
		}
	})
}

func TestAnOrphanIsNotKeptAliveByOtherLeases(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		for i := range 20 {
			c.hold(t.Context(), strconv.Itoa(i))
		}
		ctx, cancel := context.WithCancel(t.Context())
		c.hold(ctx, "orphan")
		cancel()
		time.Sleep(ttl + time.Second)
		if left := c.sim.Holders("tasks", "orphan"); len(left) != 0 || len(c.sim.AllHolders()) != 20 {
			t.Errorf("the orphan's row has %v, and %d rows are held", left, len(c.sim.AllHolders()))
		}
	})
}

func TestGoroutinesGetARowInTheOrderTheyAsked(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		first := c.hold(t.Context(), "a")
		var order []int
		var waiters sync.WaitGroup
		for i := range 3 {
			waiters.Go(func() {
				if l, err := c.Acquire(t.Context(), c.request("a")); err == nil {
					order = append(order, i)
					_ = l.Release()
				}
			})
			synctest.Wait()
		}
		waiting := first.Waiting()
		_ = first.Release()
		waiters.Wait()
		if waiting != 3 || !slices.Equal(order, []int{0, 1, 2}) {
			t.Errorf("%d waited, and got the row in the order %v", waiting, order)
		}
	})
}

func TestAWaiterIsPromotedWithAHigherFence(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		first, began := c.hold(t.Context(), "a"), time.Now()
		time.AfterFunc(2*ttl, func() { _ = first.Release() })
		second := newClient(t, c.sim).hold(t.Context(), "a")
		if took := time.Since(began); took < 2*ttl || took > 2*ttl+time.Second || *second.Fence() <= *first.Fence() {
			t.Errorf("granted after %v, with fence %d after %d", took, *second.Fence(), *first.Fence())
		}
	})
}

func TestAWaitThatRunsOutIsWithdrawn(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		c.hold(t.Context(), "a")
		rival := newClient(t, c.sim)
		request := rival.request("a")
		request.GiveUp = time.Now().Add(time.Second)
		_, err := rival.Acquire(t.Context(), request)
		wantRefusal(t, err, "grant_timeout")
		if waiters := c.sim.AllWaiters(); len(waiters) != 0 || rival.Has(rowid.Of("tasks", "a")) {
			t.Errorf("the wait was left behind; the server has %v", waiters)
		}
	})
}

func TestAGroupIsLostWithOneOfItsLeases(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		ids := []string{"a", "b"}
		group := c.Group(t.Context(), "tasks", ids)
		for _, id := range ids {
			if _, err := group.Acquire(c.request(id)); err != nil {
				t.Fatal(err)
			}
		}
		c.sim.ExpireClaim("tasks", "b")
		time.Sleep(ttl / 2)
		if cause := context.Cause(group); !errors.Is(cause, lease.ErrLost) {
			t.Errorf("the group's cause is %v", cause)
		}
		if err := group.Release(); err != nil || len(c.sim.AllHolders()) != 0 {
			t.Errorf("Release gave %v, and the server has %v", err, c.sim.AllHolders())
		}
	})
}

func TestOnlyTheHoldersJobMayWriteAClaimedRow(t *testing.T) {
	run(t, func(t *testing.T, c *client) {
		l := c.hold(t.Context(), "a")
		write := lease.Write{Rows: []rowid.Row{rowid.Of("tasks", "a")}}
		_, err := c.BeginWrite(t.Context(), write)
		wantRefusal(t, err, "entity_claimed")
		end, err := c.BeginWrite(l.Context(), write)
		if err != nil {
			t.Fatal(err)
		}
		end(false)
	})
}
