package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

func checkRetry(p RetryPolicy) error {
	switch {
	case p.MaxAttempts < 0 || p.MinWait < 0 || p.MaxWait < 0 || p.AttemptTimeout < 0:
		return fmt.Errorf("the retry policy has a negative field: %+v", p)
	case p.MaxWait != 0 && p.MinWait > p.MaxWait:
		return fmt.Errorf("the retry policy's MinWait (%v) is above its MaxWait (%v)", p.MinWait, p.MaxWait)
	}
	return nil
}

func retryWithDefaults(p RetryPolicy) RetryPolicy {
	p.MaxAttempts = cmp.Or(p.MaxAttempts, 14)
	p.MaxWait = cmp.Or(p.MaxWait, max(time.Minute, p.MinWait))
	p.MinWait = cmp.Or(p.MinWait, min(100*time.Millisecond, p.MaxWait))
	p.AttemptTimeout = cmp.Or(p.AttemptTimeout, 30*time.Second)
	return p
}

// Backoff yields jittered waits that grow from Min to Max.
type Backoff struct {
	Min, Max time.Duration
	// Factor multiplies each wait to give the next one. The default is 1.5.
	Factor float64
	// Jitter is the share by which a wait may be longer or shorter. The default is 0.25.
	Jitter float64
	growth *backoff.ExponentialBackOff // made on first use: most calls never wait
}

// Next returns the next wait.
func (b *Backoff) Next() time.Duration {
	if b.growth == nil {
		b.growth = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(b.Min),
			backoff.WithMaxInterval(b.Max),
			backoff.WithMultiplier(cmp.Or(b.Factor, 1.5)),
			backoff.WithRandomizationFactor(cmp.Or(b.Jitter, 0.25)),
			backoff.WithMaxElapsedTime(0),
		)
	}
	// The library's jitter overshoots MaxInterval.
	return min(max(b.growth.NextBackOff(), b.Min), b.Max)
}

// Reset starts the waits again from Min.
func (b *Backoff) Reset() { b.growth = nil }

// Sleep waits for d, or until ctx ends and then returns [ContextError].
func Sleep(ctx context.Context, d time.Duration) error {
	// Timers that are due at once can crash Go's race detector inside testing/synctest.
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ContextError(ctx)
}
