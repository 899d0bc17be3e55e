package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A recorder keeps what became of the calls of one run.
type recorder struct {
	start, end time.Time

	mu         sync.Mutex
	inTime     int // succeeded by end
	succeeded  int
	applied    int // succeeded, or failed after their write was applied
	failed     int
	unfinished int
	unexpected error
	last       time.Time
	waits      []time.Duration // of every call, whatever its result
}

// call times one call. A caller whose call failed rests before its next one.
func (r *recorder) call(ctx context.Context, call func() error) {
	began := time.Now()
	err := call()
	r.record(began, err)
	if err != nil {
		_ = sleep(ctx, time.Second) // the caller's loop sees that time is up
	}
}

func (r *recorder) record(began time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = time.Now()
	r.waits = append(r.waits, r.last.Sub(began))
	if err == nil || errors.Is(err, errApplied) {
		r.applied++
	}
	switch {
	case err == nil:
		r.succeeded++
		if !r.last.After(r.end) {
			r.inTime++
		}
	case errors.Is(err, errTimeUp):
		r.unfinished++
	case errors.Is(err, errRefused):
		r.failed++
	default:
		r.failed++
		r.unexpected = err
	}
}

// figures are the result of one run.
type figures struct {
	rate       float64 // successful calls a second
	requests   float64 // for each successful call
	p99        time.Duration
	p99IsFloor bool // enough calls were cut short to lower it
	failed     float64
	capped     bool // a fixed amount of work did not finish

	// Work that does not consist of calls has one figure, in place of all the above.
	amount float64
	unit   string
}

// figures sums up a run of so many calls, or a sustained run if calls is 0.
func (r *recorder) figures(calls int, n *network) figures {
	slices.Sort(r.waits)
	capped := calls > 0 && r.inTime+r.failed < calls
	elapsed := r.end.Sub(r.start)
	if calls > 0 && !capped {
		elapsed = r.last.Sub(r.start)
	}
	return figures{
		rate:       float64(r.inTime) / elapsed.Seconds(),
		requests:   float64(n.requests.Load()) / float64(r.succeeded),
		p99:        r.waits[len(r.waits)*99/100],
		p99IsFloor: r.unfinished*100 > len(r.waits),
		failed:     float64(r.failed) / float64(len(r.waits)),
		capped:     capped,
	}
}

func (f figures) String() string {
	if f.unit != "" {
		return rounded(f.amount) + f.unit
	}
	text := "none succeeded"
	if f.rate > 0 {
		floor := ""
		if f.p99IsFloor {
			floor = "≥"
		}
		text = fmt.Sprintf("%s/s, %s, %s%s s", rounded(f.rate), rounded(f.requests), floor, rounded(f.p99.Seconds()))
	}
	if f.failed > 0 {
		text += fmt.Sprintf(", %s%% fail", rounded(100*f.failed))
	}
	if f.capped {
		text += " †"
	}
	return text
}

// rounded keeps three significant digits, and all those before the point.
func rounded(x float64) string {
	if x >= 100 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}
