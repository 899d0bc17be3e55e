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
	if err := k.prepare(); err != nil {
		return err
	}
	k.doubt.Store(true) // anything may have happened since the last socket
	for {
		before := s.position
		reply, err := k.ask(before)
		if err != nil {
			return err
		}
		s.heard, s.answered = true, true
		if reply.head < before && len(reply.deltas) == 0 {
			return pastTheEnd(before, reply.head)
		}
		if k.doubt.Swap(false) {
			if err := s.checkHistory(ctx); err != nil {
				return err
			}
		}
		if err := s.take(ctx, reply, yield); err != nil {
			return err
		}
		if s.position > before { // the reply may have been one page of several
			// The server refuses an ack of a position that this socket did not deliver.
			if !reply.behind && !s.acksRefused {
				k.send(ackFrame(s.position))
			}
			quiet.Reset()
		} else {
			// Asking from behind the head takes the lock that writes need. A server
			// too old to greet does not promise that nothing is owed up to its head.
			if len(reply.deltas) == 0 && reply.head != anyPosition && k.greeted.Load() {
				s.position = reply.head
			}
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

// checkHistory finds a log that was restored and has grown past the position again, which no reply shows.
func (s *stream) checkHistory(ctx context.Context) error {
	through := s.position
	if s.groups != nil {
		through = s.last.Position // the log has the changes of other groups after it
	}
	if err := s.link.CheckHistory(ctx, s.last, through); err != nil {
		return finalError{err}
	}
	return nil
}

// take delivers a reply.
func (s *stream) take(ctx context.Context, reply *syncReply, yield func(ablo.Change) bool) error {
	if reply.behind {
		return s.catchUp(ctx, "the server keeps too little for the socket", yield)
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
	s.position, s.last = change.Position, change
	if wanted && !yield(change) {
		return errLeft
	}
	return nil
}
