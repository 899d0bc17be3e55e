package feed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// MinWait is the first wait in an outage.
const MinWait = time.Second

// OutageWaits returns the waits between tries while the server is down. Each try has already used up the client's own retries.
func OutageWaits() pipeline.Backoff {
	return pipeline.Backoff{Min: MinWait, Max: 30 * time.Second, Factor: 2, Jitter: 0.15}
}

// WaitOut reports failure to the observer and the trace, and sleeps.
// If ctx ends first, the error holds both failure and the context's error.
func WaitOut(ctx context.Context, pipe *pipeline.Pipeline, failure error, wait time.Duration) error {
	pipe.ObserveOutage(ctx, wait, failure)
	TraceFrom(ctx).Failed(failure)
	if err := pipeline.Sleep(ctx, wait); err != nil {
		return fmt.Errorf("%w; then: %w", failure, err)
	}
	return nil
}

// CredentialError marks a failure as the credential source's, and not the server's.
type CredentialError struct{ Err error }

func (e CredentialError) Error() string { return e.Err.Error() }
func (e CredentialError) Unwrap() error { return e.Err }

// Outage reports whether a failure may pass by itself, and the wait that the server asked for. Until the server
// has answered once, a failing credential source or a reply that is not JSON is taken for a wrong setup.
func Outage(err error, answered bool) (retryAfter time.Duration, temporary bool) {
	failed, fromSource := errors.AsType[CredentialError](err)
	if fromSource {
		err = failed // judge the source's failure, and not the 401 that called for a new key
	}
	if e := refusal.Of(err); e != nil {
		retryAfter = e.RetryAfter
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err) // a gateway's error page, or a base URL that is not Ablo's
	_, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	permanent := notJSON && !answered || misshapen || errors.Is(err, pipeline.ErrMalformed) || errors.Is(err, mint.ErrOtherParticipant)
	if fromSource {
		permanent = !answered
	}
	return retryAfter, !permanent && !isFinalRefusal(err) && (refusal.Of(err) != nil || !pipeline.IsPermanent(err))
}

// isFinalRefusal reports whether the server refused a read, and would refuse it again.
func isFinalRefusal(err error) bool {
	e := refusal.Of(err)
	return e != nil && (!e.Retryable() || e.Code == refusal.CodeQuotaExceeded)
}
