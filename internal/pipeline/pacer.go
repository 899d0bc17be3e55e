package pipeline

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/surewrite/surewrite/internal/header"
)

const (
	// blindPause is how long all callers hold off after a 429 that names no time.
	blindPause = 250 * time.Millisecond
	// stuckProbe is how long callers wait for news from a request that is in flight.
	stuckProbe = time.Second
	// forgetAfter is how long a limit that no header states is kept to without another refusal.
	forgetAfter = time.Minute
	// readEvery is how many answers may pass with their headers unread.
	readEvery = 16
	// probeGrowth is what each success adds to the room, once past what the last window allowed.
	probeGrowth = 1.0 / 8
)

// pacer lets the callers of one key share what they learn of its rate limit.
// It admits a request while fewer are in flight than there is room for. Room
// comes from the rate-limit headers or, without them, from how many requests
// succeeded between two refusals.
type pacer struct {
	mu       sync.Mutex
	inFlight int
	alone    bool // the latest request overlaps no other
	limited  bool // there has been news of a limit
	urgent   bool // some requests skip the queue, so room is kept for them

	// A window ends at reset. Answers to requests of an earlier one are old news.
	window    int
	opened    time.Time
	reset     time.Time
	room      float64
	quota     float64 // the room of the next window
	stated    bool    // by headers
	probing   bool
	successes int
	counted   int // answers since headers were last read

	// Callers wait in queue and then for turn. Those that were refused before
	// skip the queue, or the same one could be the first too many every time.
	queue, turn chan struct{}
	changed     chan struct{} // closed when a request ends
}

// admit waits for room, but not for a window that ends after longest: the
// server's refusal then says more than a wait would. It returns the request's window.
func (p *pacer) admit(ctx context.Context, o *Options, again bool, longest time.Duration) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.urgent = p.urgent || o.Urgent || o.Harmless // a lease that is taken will need beats
	if p.limited && !o.Urgent && (len(p.queue)+len(p.turn) > 0 || !p.hasRoom()) {
		if err := p.wait(ctx, again, longest); err != nil {
			return 0, err
		}
	}
	p.alone = p.inFlight == 0
	p.inFlight++
	return p.window, nil
}

func (p *pacer) hasRoom() bool {
	if !p.reset.IsZero() && !time.Now().Before(p.reset) {
		p.window++
		p.opened = p.reset
		p.reset, p.probing, p.successes = time.Time{}, false, 0
		// A sliding window gives back only a part, so where the next answer will say how much, wait for it.
		if !p.stated {
			p.room = p.quota
		}
	}
	if !p.stated && p.reset.IsZero() && time.Since(p.opened) > forgetAfter {
		return true
	}
	room := p.room
	if p.urgent && p.stated {
		room -= math.Floor(p.quota / 20)
	}
	// With no end of the window in sight, one request must go and ask.
	return float64(p.inFlight+1) <= room || p.reset.IsZero() && p.inFlight == 0
}

// wait is called with the lock held, and returns with it held.
func (p *pacer) wait(ctx context.Context, again bool, longest time.Duration) error {
	if p.turn == nil {
		p.queue, p.turn = make(chan struct{}, 1), make(chan struct{}, 1)
	}
	gates := []chan struct{}{p.queue, p.turn}
	if p.mu.Unlock(); again {
		gates = gates[1:]
	}
	for _, gate := range gates {
		select {
		case gate <- struct{}{}:
			defer func() { <-gate }()
		case <-ctx.Done():
		}
	}
	p.mu.Lock()
	for ctx.Err() == nil && !p.hasRoom() {
		blind, pause := p.reset.IsZero(), time.Until(p.reset)
		if blind {
			pause = stuckProbe
		} else if pause > longest {
			break
		}
		changed := make(chan struct{})
		p.changed = changed
		p.mu.Unlock()
		timedOut := false
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(pause):
			timedOut = true
		}
		if p.mu.Lock(); timedOut && blind {
			break
		}
	}
	return ContextError(ctx)
}

// done learns from the answer, if any, to a request that admit let through.
func (p *pacer) done(window int, reply Reply, verdict Verdict, longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inFlight--; p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
	// Reading the headers is an eighth of a small call's cost. With room to spare, counting will do for a while.
	ample := p.stated && !p.reset.IsZero() && p.room > max(p.quota/2, float64(2*p.inFlight+readEvery))
	if p.counted++; ample && p.counted < readEvery && reply.Status/100 == 2 {
		p.room--
		return
	}
	p.counted = 0
	var (
		limit  header.RateLimit
		stated bool
	)
	if header.MayStateRateLimit(reply.Header) {
		limit, stated = header.ParseRateLimit(reply.Header, time.Now())
		stated = stated && limit.Remaining >= 0 && !limit.Reset.IsZero()
	}
	switch {
	case window != p.window:
	case reply.Status == http.StatusTooManyRequests && verdict.Resend && verdict.RetryAfter <= longest:
		p.refused(verdict.RetryAfter, limit, stated)
	case stated:
		p.told(limit)
	case reply.Status == 0, reply.Status == http.StatusTooManyRequests:
	case p.stated && !p.reset.IsZero():
		p.room--
	default:
		p.stated = false // some servers state the limit only when they refuse
		p.succeeded()
	}
}

func (p *pacer) told(limit header.RateLimit) {
	// Answers overtake each other, so the lowest count is the latest, unless this one came alone.
	if left := float64(limit.Remaining); !p.stated || p.reset.IsZero() || p.alone {
		p.room = left
	} else {
		p.room = min(p.room, left)
	}
	// Each answer rounds the same instant up.
	if p.reset.IsZero() || limit.Reset.Before(p.reset) {
		p.reset = limit.Reset
	}
	p.limited, p.stated = true, true
	if p.quota = float64(limit.Limit); limit.Limit < 0 {
		p.quota = 0
	}
}

func (p *pacer) refused(retryAfter time.Duration, limit header.RateLimit, stated bool) {
	if stated {
		p.told(limit)
	}
	// The stated limit has room, so something else refused, and its reset is not worth waiting for.
	stray := p.stated && p.room > float64(p.inFlight+1)
	p.limited, p.room = true, 0
	if !p.stated {
		p.quota = float64(p.successes)
	}
	if retryAfter == 0 && (stray || !stated) {
		retryAfter = blindPause
	}
	if until := time.Now().Add(retryAfter); stray || p.reset.IsZero() || until.After(p.reset) && time.Until(p.reset) < retryAfter-time.Second {
		p.reset = until
	}
}

// succeeded spends the room that the last window had, and then feels for more.
func (p *pacer) succeeded() {
	p.successes++
	switch {
	case !p.reset.IsZero(): // sent before the refusal that closed this window
		p.quota = float64(p.successes)
	case p.probing || p.room <= 1:
		p.room, p.probing = max(p.room, 1)+probeGrowth, true
	default:
		p.room--
	}
}
