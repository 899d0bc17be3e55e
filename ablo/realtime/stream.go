package realtime

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// stream is a place in the log that moves as changes are yielded, over any number of sockets.
type stream struct {
	settings
	log      feed.Log
	feed     *feed.Stream
	err      error // a bad option
	start    feed.Start
	located  bool
	position int64 // nothing at or below it is yielded
	// last is the latest change seen, or only the start's position. position is ahead of it after an empty reply.
	last        feed.Change
	lastSent    fingerprint // of the latest change that came over a socket
	acksRefused bool        // the server has closed a socket over an ack, so no more are sent

	expired      string // the last token that the server said had expired
	expiry       error  // the error that said so
	everAnswered bool   // some socket has had a reply
	answered     bool   // the current socket has had a reply
}

// changesOf returns the iterator over a new stream of one model, or of all if model is empty.
func changesOf(ctx context.Context, client *ablo.Client, model string, start feed.Start, opts []Option) iter.Seq2[ablo.Change, error] {
	s := &stream{log: feed.Log(client.Log), start: start}
	s.err = pipeline.Apply(&s.settings, opts)
	s.feed = s.log.Stream(model, s.groups)
	return func(yield func(ablo.Change, error) bool) {
		err := s.run(ctx, func(change feed.Change) bool {
			s.log.Pipe().ObserveLag(ctx, change.Model, change.At)
			return yield(ablo.Change(change), nil)
		})
		if !errors.Is(err, errLeft) {
			yield(ablo.Change{}, err)
		}
	}
}

// run connects again and again, until the loop is left or a failure is final.
func (s *stream) run(ctx context.Context, yield func(feed.Change) bool) (err error) {
	if s.err != nil {
		return prefixed(pipeline.Invalid(s.err))
	}
	if !s.located {
		s.position, s.last, err = s.feed.Locate(ctx, s.start)
		if err != nil {
			return err
		}
		s.located = true
	}
	waits := feed.OutageWaits()
	skippedWait := false // the last token renewal skipped the wait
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
		if s.answered && (!renewing || time.Since(began) >= feed.MinWait) {
			waits, skippedWait = feed.OutageWaits(), false
		}
		if renewing && s.answered && !skippedWait {
			skippedWait = true
			continue
		}
		retryAfter, temporary := feed.Outage(err, s.everAnswered)
		if !temporary && !renewing {
			return err
		}
		if err := feed.WaitOut(ctx, s.log.Pipe(), err, retryAfter+waits.Next()); err != nil {
			return err
		}
	}
}

// connect follows one socket to its end.
func (s *stream) connect(ctx context.Context, yield func(feed.Change) bool) error {
	token, err := s.feed.Token(ctx, s.expired)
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
