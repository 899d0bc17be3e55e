package ablo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

// sourceTimeout frees a client from a stuck source, which callers who overlap would otherwise wait on for good.
const sourceTimeout = time.Minute

// sourceError marks a failure as the credential source's, and not the server's.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// WithCredentialSource takes keys from source in place of a fixed one. source
// returns a key and when it expires on the local clock; a zero time means
// never. It is asked on first use, after two thirds of a key's life, and once
// in a call whose key the server finds expired. One renewal serves every
// goroutine. source must honour its context, which lasts a minute at most, and
// must not call the client that it serves. If it panics, so do the calls that
// wait for it, or else the next call. Clients that are given the same Option
// value share its keys.
//
// Ablo scopes idempotency keys and claims to the participant, so every key
// from one source must be for the same participant: mint with a fixed
// ParticipantID or UserID. Otherwise a repeat under [IdempotencyKey] applies again.
//
// The client cannot check that, so a write that may have been applied is
// resent, and resumed by [Resume], only under the API key that first carried
// it. If that key ends first, the outcome is unknown.
func WithCredentialSource(source func(ctx context.Context) (key string, expires time.Time, err error)) Option {
	// Made once, so that every client that is given this option is the same caller.
	credential := pipeline.Renewing(supervised(source)).OfAnyCaller()
	return func(s *settings) error {
		if source == nil {
			return errors.New("the credential source is nil")
		}
		s.Credential = credential
		return nil
	}
}

// supervised bounds each call of source, and marks its failures.
func supervised(source pipeline.Source) pipeline.Source {
	return func(ctx context.Context) (string, time.Time, error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		key, expires, err := source(ctx)
		if err == nil {
			_, err = pipeline.FixedKey(key)
		} else if ctx.Err() != nil {
			err = fmt.Errorf("no key within %v: %w", sourceTimeout, err)
		}
		if err != nil {
			return "", time.Time{}, sourceError{err}
		}
		return key, expires, nil
	}
}
