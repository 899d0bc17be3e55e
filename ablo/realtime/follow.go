package realtime

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// A lost push is found by asking unprompted: soon after a change, when
	// more are likely, and seldom in a lull, since each request takes a lock that writes need.
	minQuiet, maxQuiet = 250 * time.Millisecond, 5 * time.Second
	// The same lock is why bursts of pushes share requests. A backlog is read without pause.
	requestsPerSecond, requestBurst = 50, 10
	backlogSize                     = 100
)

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
