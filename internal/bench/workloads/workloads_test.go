package workloads

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// A workload is one piece of work that every contender does.
type workload struct {
	name       string
	size       int
	span       time.Duration // how long it may run, in virtual time
	goal       goal
	noLimit    bool // the server has no rate limit
	noBaseline bool
	schema     []ablotest.Model
	// run does the work and checks the rows.
	run func(w *world, size int) figures
}

var workloads = []workload{
	{name: "create-alone", size: 1, span: 4 * time.Minute, run: creates, goal: goal{lag: time.Second, rate: 0.85, requests: 3, keepsUp: true}},
	{name: "create", size: 64, span: 3 * window, run: creates, goal: goal{lag: time.Second, rate: 45, requests: 1.15}},
	{name: "bulk", size: 20_000, span: 3 * window, run: bulk, goal: goal{lag: time.Second, rate: 12_000}},
	{name: "bulk-refused", size: 10_000, span: 6 * window, run: bulkWithRefusals(clash), schema: uniqueTags, goal: goal{lag: time.Second, rate: 1000}},
	{name: "bulk-missing", size: 10_000, span: 6 * window, run: bulkWithRefusals(remove), goal: goal{lag: time.Second, rate: 1000}},
	{name: "import", size: 20_000, span: 3 * window, run: importRows, goal: goal{lag: time.Second, rate: 10_000}},
	{name: "transact-one-row", size: 64, span: 5 * window, run: hotRow(1, client.incrementInTransaction), goal: goal{lag: time.Second, rate: 0.8, requests: 6, noFailure: true}},
	{name: "modify-processes", size: 20, span: 5 * window, run: processes, goal: goal{lag: time.Second, rate: 0.6, requests: 15}},
	{name: "pool", size: 1000, span: time.Hour, noLimit: true, noBaseline: true, run: busyPools, goal: goal{lag: time.Second, rate: 35, requests: 8}},
	{name: "idle-pools", size: 20, span: time.Minute, noBaseline: true, run: idlePools, goal: goal{lag: time.Second, amount: 750}},
	{name: "idle-pickup", size: 1, span: time.Minute, noBaseline: true, run: pickup, goal: goal{lag: time.Second, amount: 0.6}},
	{name: "idle-producer", size: 20, span: 5 * window, noBaseline: true, run: producerBesidePools, goal: goal{lag: time.Second, amount: 4.0 / 3}},

	{name: "combine", size: 64, span: 3 * window, run: hotRow(1, client.incrementCombined), goal: goal{rate: 400, requests: 0.1}},
	{name: "combine-8-clients", size: 64, span: 3 * window, run: hotRow(8, client.incrementCombined), goal: goal{rate: 100, requests: 1.2}},
	{name: "burst", size: 500, span: 3 * window, run: burst, goal: goal{rate: 500}},
	{name: "rival", size: 1, span: 3 * window, run: besideRival, goal: goal{noFailure: true}},
	{name: "gets", size: 64, span: window, run: gets, goal: goal{rate: 800, requests: 0.15}},
	{name: "transact-reads", size: 10, span: 3 * window, run: transact, goal: goal{requests: 2}},
}

func together(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

func creates(w *world, callers int) figures {
	c := w.client()
	var next atomic.Int64
	together(callers, func(int) {
		w.repeat(func() error { return c.create(w.ctx, rowID(int(next.Add(1)))) })
	})
	w.wantSum(w.applied)
	return w.figures(0, w.network)
}

func processes(w *world, count int) figures { return hotRow(count, client.increment)(w, count) }

// hotRow spreads its callers over so many clients.
func hotRow(clients int, increment func(client, context.Context, string) error) func(*world, int) figures {
	return func(w *world, callers int) figures {
		id := w.seed(1, 0)[0]
		var all []client
		for range clients {
			all = append(all, w.client())
		}
		together(callers, func(i int) {
			w.repeat(func() error { return increment(all[i%clients], w.ctx, id) })
		})
		w.wantSum(w.applied)
		return w.figures(0, w.network)
	}
}

func burst(w *world, callers int) figures {
	id := w.seed(1, 0)[0]
	c := w.client()
	together(callers, func(int) {
		w.call(w.ctx, func() error { return c.incrementCombined(w.ctx, id) })
	})
	w.wantSum(w.applied)
	return w.figures(callers, w.network)
}

// besideRival is hotRow while another participant writes a field that counter lacks.
func besideRival(w *world, callers int) figures {
	beats := 0
	var rival sync.WaitGroup
	rival.Go(func() {
		for sleep(w.ctx, 30*time.Millisecond) == nil {
			beats++
			beat(w.t, w.sim, beats)
		}
	})
	f := hotRow(1, client.incrementCombined)(w, callers)
	rival.Wait()
	row, _ := w.sim.Row(model, rowID(0))
	if row["beat"] != float64(beats) {
		w.t.Errorf("the rival's field is %v, want %d", row["beat"], beats)
	}
	return f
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

func gets(w *world, callers int) figures {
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
	return w.figures(0, w.network)
}

func bulk(w *world, rows int) figures {
	w.client().updateAll(w.ctx, setToOne(w.seed(rows, 0)), w.recorder)
	w.wantSum(w.applied)
	return w.figures(rows, w.network)
}

var uniqueTags = []ablotest.Model{{Key: model, Typename: "Counter", Fields: map[string]ablotest.Field{
	"n":   {Type: "number"},
	"tag": {Type: "string", Optional: true, Unique: true},
}}}

// An update gives new values to one row.
type update struct {
	id  string
	set object
}

func setToOne(ids []string) (updates []update) {
	for _, id := range ids {
		updates = append(updates, update{id, object{"n": 1}})
	}
	return updates
}

// clash makes an update take another row's unique value. The refusal does not say which update it was.
func clash(w *world, u *update) {
	w.sim.Seed(model, object{"id": "owner-" + u.id, "n": 0, "tag": u.id})
	u.set["tag"] = u.id
}

// remove points an update at a row that does not exist. The refusal names that row.
func remove(_ *world, u *update) { u.id += "-missing" }

// bulkWithRefusals is bulk where one update in 500 is spoilt, and fails any commit that holds it.
func bulkWithRefusals(spoil func(*world, *update)) func(*world, int) figures {
	return func(w *world, rows int) figures {
		updates, spoilt := setToOne(w.seed(rows, 0)), 0
		for i := min(rows, 500) / 3; i < rows; i += 500 {
			spoil(w, &updates[i])
			spoilt++
		}
		w.client().updateAll(w.ctx, updates, w.recorder)
		w.wantSum(w.applied)
		if w.who.name == "surewrite" && w.failed != spoilt {
			w.t.Errorf("%d updates failed, want %d", w.failed, spoilt)
		}
		return w.figures(rows, w.network)
	}
}

func importRows(w *world, rows int) figures {
	w.client().createAll(w.ctx, rowIDs(rows), w.recorder)
	w.wantSum(w.applied)
	return w.figures(rows, w.network)
}

func transact(w *world, reads int) figures {
	ids := w.seed(reads, 1)
	c := w.client()
	w.repeat(func() error { return c.addUp(w.ctx, ids, ids[0]) })
	w.wantSum(reads + w.applied*(reads-1))
	return w.figures(0, w.network)
}
