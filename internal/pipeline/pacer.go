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
	// readAfter is how old the last reading of the headers may be, since other processes spend the same allowance.
	readAfter = 50 * time.Millisecond
	// headStart is how long into a window, under a limit that no header states, room is kept for heartbeats.
	headStart = 2 * time.Second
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
	alone    bool    // no other request was in flight when the latest one began
	limited  bool    // a header or a 429 has shown that there is a limit; until then nobody waits
	urgent   bool    // the key holds leases, so part of the allowance is kept for their releases
	heard    bool    // the server has answered once
	reserved float64 // urgent requests a second, for which room is kept

	// A window is one period of the rate limit.
	window    int           // its number, so that answers to an earlier window's requests can be ignored
	opened    time.Time     // when it began
	length    time.Duration // how long the one before lasted
	reset     time.Time     // when it ends; zero if we do not know
	room      float64       // how many more requests it allows, those in flight included
	quota     float64       // how many a whole window allows
	stated    bool          // room and quota come from headers, and are not our estimate
	probing   bool          // the estimate is used up, and each success now raises room a little
	successes int           // in this window; the estimate for the next
	span      time.Duration // how long the headers say that a window lasts; zero if they do not
	toldAt    time.Time     // when headers last stated the limit
	counted   int           // answers since headers were last read

	// queue and turn are locks that a context can interrupt. A new caller takes
	// both, in that order, and the holder of turn is the next to go. A retry takes
	// only turn, so that the same call is not the one refused in every window.
	// Prompt callers have a lock of their own, and nobody else goes while one of them waits.
	queue, turn, promptTurn chan struct{}
	changed                 chan struct{} // closed when a request ends

	waiting    int       // callers in wait
	missed     time.Time // when one of them last ran out of time, or was passed over
	served     time.Time // when the last of them went
	servedUpTo time.Time // the deadline of the last that went from the back of the line

	attached sync.Map // see Attached
}

// admit waits for room and returns the request's window, to pass to done. If the
// window ends later than longest, the request goes now and gets the server's own refusal.
func (p *pacer) admit(ctx context.Context, o *Options, isRetry bool, longest time.Duration) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.urgent = p.urgent || o.Urgent || o.Harmless // acquiring a lease is Harmless, and heartbeats follow it
	// A burst of claims could spend a limit that is not known yet, and leave nothing for their heartbeats.
	paced := p.limited || o.Harmless && !p.heard
	if paced && !o.Urgent && (p.isQueuedBefore(o.Prompt) || !p.hasRoom(o.Prompt)) {
		if err := p.wait(ctx, o.Prompt, isRetry, longest); err != nil {
			return 0, err
		}
	}
	p.alone = p.inFlight == 0
	p.inFlight++
	return p.window, nil
}

func (p *pacer) isQueuedBefore(prompt bool) bool {
	return len(p.promptTurn) > 0 || !prompt && len(p.queue)+len(p.turn) > 0
}

// kept is how much of the window's room a caller must leave for more pressing requests.
func (p *pacer) kept(prompt bool) float64 {
	kept := 0.0
	if p.reserved > 0 {
		left := max(time.Until(p.reset), 0)
		kept = min(math.Ceil(p.reserved*left.Seconds())+1, math.Floor(p.quota/2))
	}
	if p.urgent && !prompt {
		kept += math.Floor(p.quota / 20)
	}
	return kept
}

// hasRoom reports whether one more request may go. It first opens a new window if the last has ended.
func (p *pacer) hasRoom(prompt bool) bool {
	if !p.heard {
		return p.inFlight == 0
	}
	if !p.reset.IsZero() && !time.Now().Before(p.reset) {
		p.window++
		p.opened, p.length = p.reset, min(p.reset.Sub(p.opened), forgetAfter)
		p.reset, p.probing, p.successes = time.Time{}, false, 0
		// A stated limit may refill only in part, so its room is left for the next answer to set.
		if !p.stated {
			p.room = p.quota
		}
	}
	if !p.stated && p.reset.IsZero() && time.Since(p.opened) > forgetAfter {
		return true
	}
	// Heartbeats that the last window refused come back about now, before probing spends this one.
	if !p.stated && p.reserved > 0 && p.reset.IsZero() && p.quota > 0 && time.Since(p.opened) < headStart {
		return float64(p.successes+p.inFlight+1) <= p.quota-p.kept(prompt)
	}
	room := p.room
	if p.stated {
		room -= p.kept(prompt)
	}
	// If we do not know when the window ends, one request at a time goes to find out.
	return float64(p.inFlight+1) <= room || p.reset.IsZero() && p.inFlight == 0
}

// wait blocks until it is the caller's turn and there is room. It is called
// with p.mu held, releases it while it blocks, and returns with it held.
func (p *pacer) wait(ctx context.Context, prompt, isRetry bool, longest time.Duration) error {
	if p.turn == nil {
		p.queue, p.turn, p.promptTurn = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	}
	gates := []chan struct{}{p.queue, p.turn}
	patience := PatienceOf(ctx)
	underWay := isRetry || p.isUnderWay(patience)
	p.waiting++
	defer func() { p.waiting-- }()
	p.mu.Unlock()
	if prompt {
		gates = []chan struct{}{p.promptTurn}
		defer p.announce() // runs with p.mu held again, after the gate is free
	} else if underWay {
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
	for ctx.Err() == nil {
		free, slot := p.hasRoom(prompt) && (prompt || len(p.promptTurn) == 0), p.untilSlot()
		if free && (prompt || slot <= 0) {
			break
		}
		resetUnknown, pause := p.reset.IsZero(), time.Until(p.reset)
		if free {
			pause = min(slot, overloadLasts)
		} else if resetUnknown {
			pause = stuckProbe
		} else if pause > longest {
			break
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		timedOut := false
		select {
		case <-changed:
		case <-ctx.Done():
		case <-time.After(pause):
			timedOut = true
		}
		p.mu.Lock()
		if timedOut && resetUnknown {
			break
		}
	}
	err := ContextError(ctx)
	if err == nil && !prompt && !isRetry && p.waiting > 1 && p.isOverloaded() && patience.HalfSpent() {
		err = errPassedOver
	}
	switch {
	case err == nil && (underWay || patience.deadline.IsZero()):
		p.served = time.Now()
	case err == nil:
		p.served, p.servedUpTo = time.Now(), patience.deadline
	case patience.HalfSpent():
		p.missed = time.Now()
	}
	return err
}

// announce wakes the callers that wait for room.
func (p *pacer) announce() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// done learns from the answer, if any, to a request that admit let through.
func (p *pacer) done(window int, reply Reply, verdict Verdict, longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight--
	if !p.heard && reply.Status != 0 {
		p.heard, p.opened = true, time.Now()
	}
	p.announce()
	// Parsing the headers is an eighth of a small call's cost, so while there is
	// plenty of room most successes are only subtracted from it.
	ample := p.stated && !p.reset.IsZero() && p.room > max(p.quota/2, float64(2*p.inFlight+readEvery))
	p.counted++
	if ample && p.counted < readEvery && reply.Status/100 == 2 && time.Since(p.toldAt) < readAfter {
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
	case window != p.window: // the answer describes a window that has ended
	case reply.Status == http.StatusTooManyRequests && verdict.Resend && verdict.RetryAfter <= longest:
		p.refused(verdict.RetryAfter, limit, stated)
	case stated:
		p.told(limit)
	case reply.Status == 0, reply.Status == http.StatusTooManyRequests: // no answer, or a 429 that waiting will not cure
	case p.stated && !p.reset.IsZero():
		p.room--
	default:
		p.stated = false // some servers state the limit only when they refuse
		p.succeeded()
	}
}

// told takes the room, the quota and the end of the window from an answer's headers.
func (p *pacer) told(limit header.RateLimit) {
	// Answers to overlapping requests arrive in any order, so the lowest count is the newest.
	if left := float64(limit.Remaining); !p.stated || p.reset.IsZero() || p.alone {
		p.room = left
	} else {
		p.room = min(p.room, left)
	}
	// Servers round the reset up to whole seconds, so the earliest is the most exact.
	if p.reset.IsZero() || limit.Reset.Before(p.reset) {
		p.reset = limit.Reset
	}
	p.limited, p.stated = true, true
	p.quota, p.span, p.toldAt = float64(max(limit.Limit, 0)), limit.Window, time.Now()
}

// refused handles a 429: it leaves no room, and sets when callers may go on.
func (p *pacer) refused(retryAfter time.Duration, limit header.RateLimit, stated bool) {
	if stated {
		p.told(limit)
	}
	// If the stated limit still has room, another limit refused the request. Callers
	// then wait for Retry-After only, and not for the stated limit's reset.
	otherLimit := p.stated && p.room > float64(p.inFlight+1)
	p.limited, p.room = true, 0
	if !p.stated {
		p.quota = float64(p.successes)
	}
	if retryAfter == 0 && (otherLimit || !stated) {
		retryAfter = blindPause
	}
	// Retry-After is rounded up, so it moves a known reset only if it is over a second later.
	if otherLimit || p.reset.IsZero() || time.Until(p.reset) < retryAfter-time.Second {
		p.reset = time.Now().Add(retryAfter)
	}
}

// succeeded counts a success under a limit that no header states. Once as many have
// succeeded as in the last window, room grows slowly until the next 429 shows the limit.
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
