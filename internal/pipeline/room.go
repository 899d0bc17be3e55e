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
