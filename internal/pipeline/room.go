package pipeline

import (
	"context"
	"math"
	"time"
)

// Spacing returns the time between requests at which the key's rate limit would
// last out its window. That is zero with no known limit, and the longest
// duration if there is no room or no telling. heard is false until the server has answered once.
func (p *Pipeline) Spacing() (spacing time.Duration, heard bool) {
	pace := p.pacer
	pace.mu.Lock()
	defer pace.mu.Unlock()
	if !pace.limited || !pace.stated && pace.reset.IsZero() && time.Since(pace.opened) > forgetAfter {
		return 0, pace.heard
	}
	left, room := time.Until(pace.reset), pace.room-float64(pace.inFlight)
	if left <= 0 || room < 1 {
		return math.MaxInt64, true
	}
	return time.Duration(float64(left) / room), true
}

// slowPoll is the pause of a poll that gives way. Twenty of them take a fifth of Ablo's rate limit.
const slowPoll = 2 * time.Second

// PollPause returns the least pause before a background poll, which has the lowest priority under a stated
// rate limit. Every process on a key sees the same allowance, so they all give way together.
//
// Any poll waits while the key spends faster than its allowance lasts, and longer the shorter that runs.
// An idle poll, which has found nothing for a while, waits once the key spends a sixth as fast.
func (p *Pipeline) PollPause(idle bool) time.Duration {
	pace := p.pacer
	pace.mu.Lock()
	defer pace.mu.Unlock()
	left := time.Until(pace.reset)
	if !pace.stated || pace.span <= 0 || pace.quota <= 0 || left <= 0 {
		return 0
	}
	// The slack keeps a few requests at the start of a window from counting as a high rate.
	const slack = time.Second
	roomShare := max(pace.room, 1) / pace.quota
	shortfall := float64(left-slack)/float64(pace.span)/roomShare - 1
	pause := min(time.Duration(max(shortfall, 0)*float64(2*slowPoll)), left)
	elapsedShare := float64(pace.span-left+2*slack) / float64(pace.span)
	if idle && 1-roomShare > elapsedShare/6 {
		return max(pause, slowPoll)
	}
	return pause
}

// AwaitRoom waits as a request would for the rate limit, or until ctx ends, and takes no room.
func (p *Pipeline) AwaitRoom(ctx context.Context) {
	window, err := p.pacer.admit(ctx, &Options{}, false, p.config.retry.MaxWait)
	if err == nil {
		p.pacer.done(window, Reply{}, Verdict{}, 0)
	}
}

// Attached returns the V that all pipelines of p's caller share, as they do its rate limit.
func Attached[V any](p *Pipeline) *V {
	value, ok := p.pacer.attached.Load((*V)(nil))
	if !ok {
		value, _ = p.pacer.attached.LoadOrStore((*V)(nil), new(V))
	}
	return value.(*V)
}
