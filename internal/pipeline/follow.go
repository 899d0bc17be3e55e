package pipeline

import (
	"context"
	"time"
)

// Follow asks once, through pipe, how far an accepted write has come. That is cheaper than sending the write again.
type Follow func(ctx context.Context, pipe *Pipeline) Progress

// Progress is what a [Follow] has found.
type Progress int

// The findings of a [Follow].
const (
	// Unfollowable means that only the write itself can tell.
	Unfollowable Progress = iota
	// Unseen means that there was no answer, or no sign of the write.
	Unseen
	// Pending means that the write is known, and not confirmed yet.
	Pending
	// Confirmed ends the call in success.
	Confirmed
)

// followWaits are the pauses before each look. The last one repeats.
var followWaits = []time.Duration{
	25 * time.Millisecond, 75 * time.Millisecond, 175 * time.Millisecond,
	250 * time.Millisecond, 250 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
}

// firstResend is how long a write may stay unseen before it is sent again, in case this server shows nothing.
const firstResend = 2 * time.Second

// follow looks at an accepted write until it is confirmed, or until it is time to send it again.
// It returns Unfollowable if it cannot be of use.
func (r *run) follow(ctx context.Context) Progress {
	if r.call.Follow == nil || r.unfollowable {
		return Unfollowable
	}
	began := time.Now()
	r.unseenFor = max(2*r.unseenFor, firstResend)
	for {
		wait := followWaits[min(r.follows, len(followWaits)-1)]
		r.follows++
		if Sleep(ctx, min(wait, time.Until(r.confirmBy))) != nil || time.Until(r.confirmBy) <= 0 {
			return Pending
		}
		progress := r.call.Follow(ctx, r.Once(min(r.config.retry.AttemptTimeout, r.call.ConfirmWithin)))
		r.unfollowable = progress == Unfollowable
		if progress == Unfollowable || progress == Confirmed || progress == Unseen && time.Since(began) >= r.unseenFor {
			return progress
		}
	}
}
