package workloads

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

var full = flag.Bool("full", false, "run every size and condition, and print the figures")

const (
	apiURL    = ablotest.BaseURL + "/api"
	allowance = 600
	window    = 12 * time.Second
)

type condition struct {
	name    string
	limited bool
	lag     time.Duration
}

var conditions = []condition{{"limit", true, 0}, {"limit+lag", true, time.Second}, {"neither", false, 0}, {"lag", false, time.Second}}

// TestWorkloads checks that every contender leaves the right rows. Without
// -full it runs a short slice of each workload, whose figures mean nothing.
func TestWorkloads(t *testing.T) {
	if *full {
		fmt.Println("| Work | Size | Server | surewrite | Vendor's schedule | Plain loop |\n|---|---|---|---|---|---|")
	}
	for _, work := range workloads {
		for _, size := range work.sizes() {
			for _, server := range conditions {
				if work.readOnly && server.lag > 0 || work.needsLag && server.lag == 0 {
					continue
				}
				cells := compare(t, work, size, server)
				if *full && len(cells) > 0 {
					fmt.Printf("| `%s` | %d | %s | %s |\n", work.name, size, server.name, strings.Join(cells, " | "))
				}
			}
		}
	}
}

func (w workload) sizes() []int {
	if *full {
		return []int{w.size, 10 * w.size}
	}
	return []int{min(w.size, 16)}
}

// span is how long the work may run, in virtual time.
func (w workload) span(server condition) time.Duration {
	switch {
	case !*full:
		return 2 * time.Second
	case server.limited:
		return 3 * window
	case server.lag > 0:
		return max(w.unlimited, window/2)
	}
	return w.unlimited
}

// compare returns a cell of the table for each contender that -run selects.
func compare(t *testing.T, work workload, size int, server condition) (cells []string) {
	for _, who := range contenders {
		t.Run(fmt.Sprintf("%s/%d/%s/%s", work.name, size, server.name, who.name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := measure(t, work, size, server, who)
				cell := f.String()
				if work.needsLag {
					cell += ", sent " + twoDigits(f.writes) + "x"
				}
				cells = append(cells, cell)
			})
		})
	}
	return cells
}

func measure(t *testing.T, work workload, size int, server condition, who contender) figures {
	options := []ablotest.Option{ablotest.WithConfirmationLag(server.lag)}
	if server.limited {
		options = append(options, ablotest.WithRateLimit(allowance, window))
	}
	sim := ablotest.New(options...)
	r := &recorder{start: time.Now(), end: time.Now().Add(work.span(server))}
	ctx, cancel := context.WithDeadline(t.Context(), r.end)
	defer cancel()
	w := &world{recorder: r, t: t, ctx: ctx, sim: sim, network: &network{server: sim}, who: who}

	calls := work.run(w, size)
	if r.unexpected != nil {
		t.Errorf("%d calls failed, the last unexpected one with: %v", r.failed, r.unexpected)
	}
	return r.figures(calls, w.network)
}

// A world is the setting of one run: one contender on a server of its own.
type world struct {
	*recorder
	t       *testing.T
	ctx     context.Context // done when time is up
	sim     *ablotest.Server
	network *network
	who     contender
	clients uint64
}

// client returns a new client. All have the same key, and so share one rate limit.
func (w *world) client() client {
	w.clients++
	c, err := w.who.connect(w.network, w.clients)
	if err != nil {
		w.t.Fatal(err)
	}
	return c
}

func rowID(i int) string { return fmt.Sprintf("r%06d", i) }

// seed stores so many counters that stand at n, and returns their ids.
func (w *world) seed(count, n int) (ids []string) {
	var rows []counter
	for i := range count {
		ids = append(ids, rowID(i))
		rows = append(rows, counter{ids[i], n})
	}
	w.sim.Seed(model, rows)
	return ids
}

func (w *world) repeat(call func() error) {
	for time.Now().Before(w.end) {
		w.call(w.ctx, call)
	}
}

func (w *world) wantSum(want int) {
	sum := 0.0
	for _, row := range w.sim.Rows(model) {
		sum += row["n"].(float64)
	}
	if sum != float64(want) {
		w.t.Errorf("the counters add up to %v, want %d", sum, want)
	}
}
