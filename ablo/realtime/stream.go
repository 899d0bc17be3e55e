package realtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/bridge"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const minReconnectWait, maxReconnectWait = time.Second, 30 * time.Second

type link = bridge.Link[ablo.Start, ablo.Change]

// stream is a place in the log that moves as changes are yielded, over any number of sockets.
type stream struct {
	settings
	link     link
	err      error // a bad option
	start    ablo.Start
	located  bool
	position int64 // nothing at or below it is yielded
	// last is the latest change seen, or just the start's position. Only an adopted head lies beyond it.
	last        ablo.Change
	acksRefused bool // the server has closed a socket over an ack, so no more are sent

	expired  string // the last token that the server called so
	expiry   error  // how it said that
	heard    bool   // some socket has had a reply
	answered bool   // the latest one has
}

func newStream(source any, start ablo.Start, opts []Option) *stream {
	s := &stream{link: bridge.Open(source).(link), start: start}
	s.err = pipeline.Apply(&s.settings, opts)
	return s
}

func (s *stream) all(ctx context.Context) iter.Seq2[ablo.Change, error] {
	return func(yield func(ablo.Change, error) bool) {
		err := s.run(ctx, func(change ablo.Change) bool { return yield(change, nil) })
		if !errors.Is(err, errLeft) {
			yield(ablo.Change{}, err)
		}
	}
}

// run connects again and again, until the loop is left or a failure is final.
func (s *stream) run(ctx context.Context, yield func(ablo.Change) bool) (err error) {
	if s.err != nil {
		return prefixed(s.err)
	}
	if !s.located {
		if s.position, s.last, err = s.link.Locate(ctx, s.start); err != nil {
			return err
		}
		s.located = true
	}
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(minReconnectWait), backoff.WithMaxInterval(maxReconnectWait),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.15), backoff.WithMaxElapsedTime(0),
	)
	hurried := false // a renewal went without a wait, and no socket has lasted since
	for {
		s.answered = false
		began := time.Now()
		err := s.connect(ctx, yield)
		if large, ok := errors.AsType[tooLargeError](err); ok {
			err = s.checkHistory(ctx)
			if err == nil {
				err = s.catchUp(ctx, large.Error(), yield)
			}
			if err == nil {
				err = prefixed(large)
			}
		}
		if errors.Is(err, errLeft) {
			return err
		}
		if ended := pipeline.ContextError(ctx); ended != nil {
			return prefixed(ended)
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		// A server may accept a socket and then close it, or call every new token expired at once.
		renewing := errors.Is(err, errRenewed) || errors.Is(err, s.expiry)
		if s.answered && (!renewing || time.Since(began) >= minReconnectWait) {
			waits.Reset()
			hurried = false
		}
		if renewing && s.answered && !hurried {
			hurried = true
			continue
		}
		asked, passing := s.link.Outage(err, s.heard)
		if !passing && !renewing {
			return err
		}
		wait := asked + waits.NextBackOff()
		s.link.Pipeline().LogOutage(ctx, wait, err)
		if ended := pipeline.Sleep(ctx, wait); ended != nil {
			return fmt.Errorf("%w; then: %w", err, ended)
		}
	}
}

// connect follows one socket to its end.
func (s *stream) connect(ctx context.Context, yield func(ablo.Change) bool) error {
	token, err := s.link.Token(ctx, s.expired)
	if err != nil {
		return err
	}
	if token == s.expired {
		return finalError{s.expiry} // there is no fresher key
	}
	k, err := s.dial(ctx, token)
	if err == nil {
		defer k.close()
		err = s.follow(ctx, k, yield)
	}
	s.acksRefused = s.acksRefused || errors.Is(err, errInvalidAck)
	if isExpiry(err) {
		s.expired, s.expiry = token, err
	}
	return err
}
