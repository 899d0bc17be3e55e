package realtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/bridge"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// A lost push is found by asking unprompted: soon after a change, when
	// more are likely, and seldom in a lull, since each request takes a lock that writes need.
	minQuiet, maxQuiet = 250 * time.Millisecond, 5 * time.Second
	// The same lock is why bursts of pushes share requests. A backlog is read without pause.
	requestsPerSecond, requestBurst = 50, 10
	backlogSize                     = 100

	minReconnectWait, maxReconnectWait = time.Second, 30 * time.Second
)

type link = bridge.Link[ablo.Start, ablo.Change]

// stream is a place in the log that moves as changes are yielded, over any number of sockets.
type stream struct {
	settings
	link     link
	err      error // a bad option
	start    ablo.Start
	located  bool
	position int64 // nothing at or below it is yielded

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
		if s.position, err = s.link.Locate(ctx, s.start); err != nil {
			return err
		}
		s.located = true
	}
	waits := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(minReconnectWait), backoff.WithMaxInterval(maxReconnectWait),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.15), backoff.WithMaxElapsedTime(0),
	)
	for {
		s.answered = false
		err := s.connect(ctx, yield)
		if large, ok := errors.AsType[tooLargeError](err); ok {
			if err = s.catchUp(ctx, large.Error(), yield); err == nil {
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
		if s.answered { // and not sooner: a server may accept a socket and then close it
			waits.Reset()
		}
		renewing := errors.Is(err, errRenewed) || errors.Is(err, s.expiry)
		if renewing && s.answered {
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
	if isExpiry(err) {
		s.expired, s.expiry = token, err
	}
	return err
}

// follow asks for the changes after the position, one request at a time.
func (s *stream) follow(ctx context.Context, k *socket, yield func(ablo.Change) bool) error {
	quiet := pipeline.Backoff{Min: minQuiet, Max: maxQuiet}
	pace := rate.NewLimiter(requestsPerSecond, requestBurst)
	for {
		before := s.position
		reply, err := k.ask(before)
		if err != nil {
			return err
		}
		s.heard, s.answered = true, true
		if err := s.take(ctx, reply, yield); err != nil {
			return err
		}
		if s.position > before { // the reply may have been one page of several
			k.send(ackFrame(s.position))
			quiet.Reset()
		} else {
			k.awaitPush(s.position, quiet.Next())
		}
		if len(reply.deltas) < backlogSize || s.position == before {
			k.idle(pace.Reserve().Delay())
		}
		if k.ctx.Err() != nil {
			return context.Cause(k.ctx)
		}
		// No frame swaps the token of an open socket. A failure to renew shows when this one expires.
		if token, err := s.link.Token(k.ctx, s.expired); err == nil && token != k.token {
			return errRenewed
		}
	}
}

// take delivers a reply. An empty one leaves the position where it is, since
// older servers do not promise that nothing is owed up to their head.
func (s *stream) take(ctx context.Context, reply *syncReply, yield func(ablo.Change) bool) error {
	if reply.behind {
		return s.catchUp(ctx, "the server keeps too little for the socket", yield)
	}
	if len(reply.deltas) == 0 && reply.head < s.position {
		return finalError{&ablo.Error{Code: CodeUnknownPosition, Message: fmt.Sprintf(
			"the log ends at %d, so position %d is not from this log", reply.head, s.position)}}
	}
	for _, d := range reply.deltas {
		if err := s.deliver(ctx, s.change(d), yield); err != nil {
			return err
		}
	}
	return nil
}

// catchUp reads over HTTP what the socket cannot supply.
// Guess: the log holds the same changes as a socket with all of the key's groups.
func (s *stream) catchUp(ctx context.Context, why string, yield func(ablo.Change) bool) (err error) {
	if s.groups != nil {
		return finalError{&ablo.Error{Code: CodeTooFarBehind, Message: fmt.Sprintf(
			"cannot go on from position %d: %s, and the log cannot select by sync group; list the rows again and start after that list's stamp",
			s.position, why)}}
	}
	s.link.CatchUp(ctx, s.position, func(change ablo.Change, failure error) bool {
		if failure != nil {
			err = finalError{failure}
		} else {
			err = s.deliver(ctx, change, yield)
		}
		return err == nil
	})
	return err
}

func (s *stream) deliver(ctx context.Context, change ablo.Change, yield func(ablo.Change) bool) error {
	if change.Position <= s.position {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	wanted, err := s.link.Selects(ctx, change)
	if err != nil {
		return err
	}
	if s.position = change.Position; wanted && !yield(change) {
		return errLeft
	}
	return nil
}
