package ablo_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

type tenantKey struct{}

func TestTransportThatRoutesByContextGivesEachTenantItsRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tenants [3]*ablotest.Server
		for i := range tenants {
			tenants[i] = ablotest.New(ablotest.WithRateLimit(20, time.Second))
			tenants[i].Seed("counters", counter{ID: "c", Count: i})
		}
		router := fault.TransportFunc(func(req *http.Request) (*http.Response, error) {
			tenant, _ := req.Context().Value(tenantKey{}).(int) // without one, the first tenant answers
			return (&fault.Link{Server: tenants[tenant]}).RoundTrip(req)
		})
		rows := counters(tenants[0], ablo.WithHTTPClient(&http.Client{Transport: router}))
		var callers sync.WaitGroup
		for i := range 30 {
			callers.Go(func() {
				tenant := i % len(tenants)
				for range 3 {
					row, err := rows.Get(context.WithValue(t.Context(), tenantKey{}, tenant), "c")
					if err != nil || row.Data.Count != tenant {
						t.Errorf("tenant %d got the row of tenant %d: %v", tenant, row.Data.Count, err)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestCredentialSourceSeesNoCallersValues(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("counters", counter{ID: "c"})
	rows := counters(sim, ablo.WithCredentialSource(func(ctx context.Context) (string, time.Time, error) {
		if tenant := ctx.Value(tenantKey{}); tenant != nil {
			t.Errorf("a key that serves every call was fetched for tenant %v", tenant)
		}
		return ablotest.APIKey, time.Time{}, nil
	}))
	if _, err := rows.Get(context.WithValue(t.Context(), tenantKey{}, 1), "c"); err != nil {
		t.Error(err)
	}
}
