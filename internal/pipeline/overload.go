package pipeline

import (
	"context"
	"fmt"
	"time"
)

// overloadLasts is how long a line counts as overloaded after a caller has run out of time in it.
const overloadLasts = time.Second

var errPassedOver = fmt.Errorf("more calls wait than can be sent in time, and this one has waited for half of its own: %w", context.DeadlineExceeded)

// Patience is the time that a caller had left when it joined a line. The zero value has no deadline.
//
// In a line that is served in order and more slowly than it fills, the first caller is always about
// to expire, so nothing gets done. Such a line passes over callers whose patience is half spent.
type Patience struct{ halfway, deadline time.Time }

// PatienceOf returns the patience of a caller that joins a line now.
func PatienceOf(ctx context.Context) Patience {
	deadline, ok := ctx.Deadline()
	if !ok {
		return Patience{}
	}
	return Patience{halfway: deadline.Add(-time.Until(deadline) / 2), deadline: deadline}
}

// HalfSpent reports whether the caller has waited for longer than it has left.
func (p Patience) HalfSpent() bool { return !p.halfway.IsZero() && time.Now().After(p.halfway) }

// Spent reports whether the caller's deadline has come.
func (p Patience) Spent() bool { return !p.deadline.IsZero() && !time.Now().Before(p.deadline) }

func (p *pacer) isOverloaded() bool { return time.Since(p.missed) < overloadLasts }

// isUnderWay reports whether an overloaded line has already served a later call than this one.
// The request is then most likely its call's second, and sending it saves the work of the first.
func (p *pacer) isUnderWay(caller Patience) bool {
	return p.isOverloaded() && !caller.deadline.IsZero() && !caller.deadline.After(p.servedUpTo)
}

// untilSlot spreads an overloaded window's room evenly over what is left of it. Spent
// at once, it would start many calls and leave nothing for the requests that finish them.
func (p *pacer) untilSlot() time.Duration {
	var spacing time.Duration
	switch room := p.room - float64(p.inFlight); {
	case !p.isOverloaded() || room < 1:
		return 0
	case !p.reset.IsZero():
		spacing = time.Duration(float64(p.reset.Sub(p.served)) / (room + 1))
	case !p.stated && p.quota > 0: // twice the last window's pace, so that a refusal shows the limit again
		spacing = time.Duration(float64(p.length) / (2 * p.quota))
	}
	return time.Until(p.served.Add(spacing))
}
