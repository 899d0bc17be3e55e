package realtime

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/bridge"
	"github.com/surewrite/surewrite/ablo/internal/outage"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// stream is a place in the log that moves as changes are yielded, over any number of sockets.
type stream struct {
	settings
	link     bridge.Link[ablo.Start, ablo.Change]
	err      error // a bad option
	start    ablo.Start
	located  bool
	position int64 // nothing at or below it is yielded
	// last is the latest change seen, or only the start's position. position is ahead of it after an empty reply.
	last        ablo.Change
	lastSent    fingerprint // of the latest change that came over a socket
	acksRefused bool        // the server has closed a socket over an ack, so no more are sent

	expired  string // the last token that the server said had expired
	expiry   error  // the error that said so
	heard    bool   // some socket has had a reply
	answered bool   // the current socket has had a reply
}

// changesOf returns the iterator over a new stream from source, an *ablo.Client or *ablo.Model.
func changesOf(ctx context.Context, source any, start ablo.Start, opts []Option) iter.Seq2[ablo.Change, error] {
	s := &stream{start: start}
	s.err = pipeline.Apply(&s.settings, opts)
	s.link = bridge.Open[ablo.Start, ablo.Change](source, s.groups)
	return func(yield func(ablo.Change, error) bool) {
		err := s.run(ctx, func(change ablo.Change) bool {
			s.link.Pipeline().ObserveLag(ctx, change.Model, change.At)
			return yield(change, nil)
		})
		if !errors.Is(err, errLeft) {
			yield(ablo.Change{}, err)
		}
	}
}

// run connects again and again, until the loop is left or a failure is final.
func (s *stream) run(ctx context.Context, yield func(ablo.Change) bool) (err error) {
	if s.err != nil {
		return prefixed(pipeline.Invalid(s.err))
	}
	if !s.located {
		s.position, s.last, err = s.link.Locate(ctx, s.start)
		if err != nil {
			return err
		}
		s.located = true
	}
	var waiter outage.Waiter
	hurried := false // the last token renewal skipped the wait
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
		// A socket that had a reply resets the backoff, and a new token reconnects at once. But a
		// server may reject each new token straight away, so quick renewals in a row must wait.
		renewing := errors.Is(err, errRenewed) || errors.Is(err, s.expiry)
		if s.answered && (!renewing || time.Since(began) >= outage.MinWait) {
			waiter, hurried = outage.Waiter{}, false
		}
		if renewing && s.answered && !hurried {
			hurried = true
			continue
		}
		asked, passing := s.link.Outage(err, s.heard)
		if !passing && !renewing {
			return err
		}
		if err := waiter.Wait(ctx, s.link.Pipeline(), err, asked); err != nil {
			return err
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
