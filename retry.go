package surewrite

import "time"

// RetryPolicy bounds the attempts of one call. A zero field means its default.
// To bound a whole call, as a web handler should, give its context a deadline.
type RetryPolicy struct {
	// MaxAttempts counts the first attempt too. The default is 14, whose
	// waits add up to about 39 s; 1 turns retries off.
	MaxAttempts int
	// MinWait (100 ms) is the first wait, and each later one is half as long
	// again, up to MaxWait (1 minute). A Retry-After above MaxWait ends the
	// call, and the error carries it.
	MinWait, MaxWait time.Duration
	// AttemptTimeout (30 s) bounds one attempt, reply body included.
	AttemptTimeout time.Duration
}
