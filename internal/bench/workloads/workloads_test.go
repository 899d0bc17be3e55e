package workloads

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
)

// A workload is one piece of work that every contender does.
type workload struct {
	name      string
	size      int
	unlimited time.Duration // how long it may run with no rate limit
	readOnly  bool          // so lag changes nothing
	needsLag  bool
	// run does the work and checks the rows. It returns how many calls the work
	// consists of, or 0 if it goes on until time is up.
	run func(w *world, size int) (calls int)
}

var workloads = []workload{
	{name: "hot-row", size: 64, unlimited: 2 * time.Second, run: hotRow(1)},
	{name: "8-clients", size: 64, unlimited: 2 * time.Second, run: hotRow(8)},
	{name: "burst", size: 500, unlimited: 2 * time.Second, run: burst},
	{name: "rival", size: 1, unlimited: 2 * time.Second, run: besideRival},
	{name: "gets", size: 64, unlimited: 400 * time.Millisecond, readOnly: true, run: gets},
	{name: "bulk", size: 20_000, unlimited: 2 * time.Second, run: bulk},
	{name: "transact", size: 10, unlimited: 2 * time.Second, run: transact},
	{name: "queued", size: 1, unlimited: 20 * time.Second, needsLag: true, run: queued},
}

func together(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

// hotRow spreads its callers over so many clients.
func hotRow(clients int) func(*world, int) int {
	return func(w *world, callers int) int {
		id := w.seed(1, 0)[0]
		var all []client
		for range clients {
			all = append(all, w.client())
		}
		together(callers, func(i int) {
			w.repeat(func() error { return all[i%clients].increment(w.ctx, id) })
		})
		w.wantSum(w.applied)
		return 0
	}
}

func burst(w *world, callers int) int {
	id := w.seed(1, 0)[0]
	c := w.client()
	together(callers, func(int) {
		w.call(w.ctx, func() error { return c.increment(w.ctx, id) })
	})
	w.wantSum(w.applied)
	return callers
}

// besideRival is hotRow while another participant writes a field that counter lacks.
func besideRival(w *world, callers int) int {
	beats := 0
	var rival sync.WaitGroup
	rival.Go(func() {
		for sleep(w.ctx, 30*time.Millisecond) == nil {
			beats++
			beat(w.t, w.sim, beats)
		}
	})
	hotRow(1)(w, callers)
	rival.Wait()
	row, _ := w.sim.Row(model, rowID(0))
	if row["beat"] != float64(beats) {
		w.t.Errorf("the rival's field is %v, want %d", row["beat"], beats)
	}
	return 0
}

func beat(t *testing.T, server http.RoundTripper, n int) {
	url := fmt.Sprintf("%s/v1/models/%s/%s", apiURL, model, rowID(0))
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPatch, url, strings.NewReader(fmt.Sprintf(`{"data":{"beat":%d}}`, n)))
	if err != nil {
		t.Error(err)
		return
	}
	req.Header.Set("Authorization", "Bearer sk_rival")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", uuid.NewString())
	response, err := server.RoundTrip(req)
	if err != nil {
		t.Error(err)
		return
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the rival got status %d", response.StatusCode)
	}
}

func gets(w *world, callers int) int {
	ids := w.seed(callers, 7)
	c := w.client()
	together(callers, func(i int) {
		w.repeat(func() error {
			row, err := c.get(w.ctx, ids[i])
			if err == nil && row != (counter{ids[i], 7}) {
				return fmt.Errorf("read %v for %s", row, ids[i])
			}
			return err
		})
	})
	return 0
}

func bulk(w *world, rows int) int {
	w.client().setAll(w.ctx, w.seed(rows, 0), w.recorder)
	w.wantSum(w.applied)
	return rows
}

func transact(w *world, reads int) int {
	ids := w.seed(reads, 1)
	c := w.client()
	w.repeat(func() error { return c.addUp(w.ctx, ids, ids[0]) })
	w.wantSum(reads + w.applied*(reads-1))
	return 0
}

func queued(w *world, callers int) int {
	ids := w.seed(callers, 0)
	c := w.client()
	together(callers, func(i int) {
		w.call(w.ctx, func() error { return c.set(w.ctx, ids[i], 1) })
	})
	w.wantSum(callers)
	return callers
}
