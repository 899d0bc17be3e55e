// Package outage spaces out the tries of a log reader or a realtime stream
// while the server is down. Each try has already used up the client's own retries.
package outage

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/surewrite/surewrite/ablo/internal/feedtrace"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// MinWait is the first wait, and maxWait is where the doubling stops.
const MinWait, maxWait = time.Second, 30 * time.Second

// Waiter waits longer after each failure. Its zero value starts at [MinWait].
type Waiter struct{ growth *backoff.ExponentialBackOff }

// Wait logs failure, and sleeps for the server's retryAfter plus the next backoff.
// If ctx ends first, the error holds both failure and the context's error.
func (w *Waiter) Wait(ctx context.Context, pipe *pipeline.Pipeline, failure error, retryAfter time.Duration) error {
	if w.growth == nil {
		w.growth = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(MinWait), backoff.WithMaxInterval(maxWait),
			backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.15), backoff.WithMaxElapsedTime(0),
		)
	}
	wait := retryAfter + w.growth.NextBackOff()
	pipe.ObserveOutage(ctx, wait, failure)
	feedtrace.From(ctx).Failed(failure)
	if err := pipeline.Sleep(ctx, wait); err != nil {
		return fmt.Errorf("%w; then: %w", failure, err)
	}
	return nil
}
