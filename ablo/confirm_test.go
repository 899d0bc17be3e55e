package ablo_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

// TestRequestsForEachQueuedWrite runs in virtual time, 40 ms from a server that allows 600 requests in 12 s.
func TestRequestsForEachQueuedWrite(t *testing.T) {
	create := func(ctx context.Context, rows *ablo.Model[counter]) error {
		receipt, err := rows.Create(ctx, counter{Count: 1})
		if err == nil && !receipt.Confirmed() {
			t.Error("a write returned before it was confirmed")
		}
		return err
	}
	modify := func(ctx context.Context, rows *ablo.Model[counter]) error {
		return errOnly(rows.Modify(ctx, "c", increment))
	}
	transact := func(ctx context.Context, rows *ablo.Model[counter]) error {
		return errOnly(rows.Client().Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return rows.In(tx).Modify(ctx, "c", increment) }))
	}
	steady, varying := ablotest.WithConfirmationLag(time.Second), ablotest.WithConnectedDatabase(time.Second)
	for name, c := range map[string]struct {
		server           ablotest.Option
		clients, callers int
		call             func(context.Context, *ablo.Model[counter]) error
		list             string // replaces the list of commits
		most             float64
	}{
		"one caller":                  {steady, 1, 1, create, "", 3},
		"one caller, varying lag":     {varying, 1, 1, create, "", 5},
		"64 callers":                  {steady, 1, 64, create, "", 1.15},
		"64 callers, varying lag":     {varying, 1, 64, create, "", 1.15},
		"64 callers, an empty list":   {steady, 1, 64, create, `{"data":[]}`, 3},
		"64 callers, a broken list":   {steady, 1, 64, create, `{}`, 3},
		"64 transactions on one row":  {steady, 1, 64, transact, "", 6},
		"20 processes modify one row": {steady, 20, 1, modify, "", 18},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := ablotest.New(c.server, ablotest.WithRateLimit(600, 12*time.Second))
				sim.Seed("counters", counter{ID: "c"})
				link := fault.TransportFunc(func(req *http.Request) (*http.Response, error) {
					if c.list != "" && req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/commits") {
						return wireReply(200, c.list)(req)
					}
					return fault.Far(sim, req, 40*time.Millisecond)
				})
				const span = time.Minute
				ctx, cancel := context.WithTimeout(t.Context(), span)
				defer cancel()
				var (
					callers sync.WaitGroup
					applied atomic.Int64
				)
				for range c.clients {
					rows := counters(sim, ablo.WithHTTPClient(&http.Client{Transport: link}))
					for range c.callers {
						callers.Go(func() {
							for ctx.Err() == nil {
								if err := c.call(ctx, rows); err == nil {
									applied.Add(1)
								} else if ctx.Err() == nil {
									t.Error(err)
								}
							}
						})
					}
				}
				callers.Wait()
				each := float64(sim.RequestCount()) / float64(applied.Load())
				if t.Logf("%.2f calls a second at %.2f requests", float64(applied.Load())/span.Seconds(), each); each > c.most {
					t.Errorf("want at most %v requests", c.most)
				}
			})
		})
	}
}
