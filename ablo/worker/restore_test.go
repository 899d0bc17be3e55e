package worker_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/internal/fault"
)

// afterListing calls then once, when the first page of tasks has been read.
type afterListing struct {
	http.RoundTripper
	then func()
}

func (a afterListing) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := a.RoundTripper.RoundTrip(req)
	if strings.HasSuffix(req.URL.Path, "/models/tasks") && req.URL.Query().Has("where") {
		a.then()
	}
	return reply, err
}

func TestARestoreBetweenTheListAndTheWatch(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		sim := seeded(1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		near := ablo.NewModel[ablo.Fields](sim.Client(), "tasks")
		page, err := near.List(ctx, ablo.Query{})
		if err == nil {
			_, err = near.Delete(ctx, page.Rows[0].ID)
		}
		if err != nil {
			t.Fatal(err)
		}
		link := afterListing{&fault.Link{Server: sim}, sync.OnceFunc(func() {
			sim.Restore(page.Stamp)
			sim.Seed("notes", make([]struct{}, 5))
		})}
		var tries atomic.Int64
		tasks := ablo.NewModel[task](sim.Client(ablo.WithHTTPClient(&http.Client{Transport: link})), "tasks")
		err = worker.Run(ctx, tasks, worker.Config{Query: open}, func(ctx context.Context, c *claim) error {
			tries.Add(1)
			return finish(ctx, c)
		})
		if tries.Load() != 1 {
			t.Errorf("the row that the restore brought back was tried %d times, and the pool ended with %v", tries.Load(), err)
		}
	})
}
