package workloads

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

var (
	full = flag.Bool("full", false, "print the main table: each workload with a lag of 1 s")
	grid = flag.Bool("grid", false, "print each workload with every lag, at its size and at ten times that")
)

const (
	apiURL    = ablotest.BaseURL + "/api"
	allowance = 600
	window    = 12 * time.Second
)

// TestWorkloads checks that every contender leaves the right rows. Without
// -full or -grid it runs a short slice of each workload, and prints nothing.
func TestWorkloads(t *testing.T) {
	printing := *full || *grid
	if printing {
		fmt.Println("A cell gives successful calls a second, requests for each, and the 99th percentile of a call's time. † Unfinished when time was up.")
		fmt.Println("\n| Work | Size | Lag | Goal | surewrite | Packed by hand | Plain loop | Vendor's schedule | Times packed |\n|---|---|---|---|---|---|---|---|---|")
	}
	for _, work := range workloads {
		sizes, lags := []int{work.size}, []lag{steady(time.Second), varying}
		switch {
		case *grid:
			sizes, lags = append(sizes, 10*work.size), everyLag
		case !*full:
			sizes, lags = []int{min(work.size, 16)}, []lag{steady(0), varying}
			work.span = 2 * time.Second
		}
		for _, size := range sizes {
			for _, lag := range lags {
				if results := compare(t, work, size, lag); printing && len(results) > 0 {
					fmt.Println(tableRow(work, size, lag, results))
				}
			}
		}
	}
}

// compare returns the figures of each contender that -run selects, by name.
func compare(t *testing.T, work workload, size int, lag lag) map[string]figures {
	results := map[string]figures{}
	for _, who := range contenders {
		if work.noBaseline && who.name != "surewrite" {
			continue
		}
		t.Run(fmt.Sprintf("%s/%d/%s/%s", work.name, size, lag.name, who.name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { results[who.name] = measure(t, work, size, lag, who) })
		})
	}
	return results
}

func tableRow(work workload, size int, lag lag, results map[string]figures) string {
	verdict, ratio := "", ""
	ours, ran := results["surewrite"]
	if ran && size == work.size {
		verdict = work.goal.verdict(lag.mean, results)
	}
	if packed := results["packed"]; ran && packed.rate > 0 {
		ratio = rounded(ours.rate / packed.rate)
	}
	cells := []string{"`" + work.name + "`", strconv.Itoa(size), lag.name, verdict}
	for _, who := range contenders {
		cell := ""
		if f, ran := results[who.name]; ran {
			cell = f.String()
		}
		cells = append(cells, cell)
	}
	return "| " + strings.Join(append(cells, ratio), " | ") + " |"
}

func measure(t *testing.T, work workload, size int, lag lag, who contender) figures {
	options := []ablotest.Option{lag.option(time.Now())}
	if work.schema != nil {
		options = append(options, ablotest.WithSchema(work.schema...))
	}
	if !work.noLimit {
		options = append(options, ablotest.WithRateLimit(allowance, window))
	}
	sim := ablotest.New(options...)
	r := &recorder{start: time.Now(), end: time.Now().Add(work.span)}
	ctx, cancel := context.WithDeadline(t.Context(), r.end)
	defer cancel()
	w := &world{recorder: r, t: t, ctx: ctx, sim: sim, network: &network{server: sim}, who: who}

	f := work.run(w, size)
	if r.unexpected != nil {
		t.Errorf("%d calls failed, the last unexpected one with: %v", r.failed, r.unexpected)
	}
	return f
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

func rowIDs(count int) (ids []string) {
	for i := range count {
		ids = append(ids, rowID(i))
	}
	return ids
}

// seed stores so many counters that stand at n, and returns their ids.
func (w *world) seed(count, n int) []string {
	ids := rowIDs(count)
	var rows []counter
	for _, id := range ids {
		rows = append(rows, counter{id, n})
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
