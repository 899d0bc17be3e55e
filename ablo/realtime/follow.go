package realtime

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// The stream polls to find changes whose push was lost: often after a change, and seldom
	// in a lull, because on the server each request takes a lock that writes need.
	minPollWait, maxPollWait = 250 * time.Millisecond, 5 * time.Second
	// Requests are paced to spare that lock, except after a reply of backlogSize changes or more.
	requestsPerSecond, requestBurst = 50, 10
	backlogSize                     = 100
	// logReadsPerSecond paces the reads of the log that look for hidden rows, which count against the rate limit.
	logReadsPerSecond = 10
)

// follow asks for the changes after the position, one request at a time.
func (s *stream) follow(ctx context.Context, k *socket, yield func(feed.Change) bool) error {
	pollWaits := pipeline.Backoff{Min: minPollWait, Max: maxPollWait}
	pace := rate.NewLimiter(requestsPerSecond, requestBurst)
	logReads := rate.NewLimiter(logReadsPerSecond, requestBurst)
	if err := k.prepare(); err != nil {
		return err
	}
	k.mayBeRestored.Store(true) // the log may have been restored while no socket was open
	for {
		before, askedAt := s.position, time.Now()
		reply, err := k.ask(before)
		if err != nil {
			return err
		}
		s.everAnswered, s.answered = true, true
		if reply.head < before && len(reply.deltas) == 0 {
			return pastTheEnd(before, reply.head)
		}
		if k.mayBeRestored.Load() {
			k.mayBeRestored.Store(false)
			if err := s.checkHistory(ctx); err != nil {
				return err
			}
			if err := s.checkLastSent(k); err != nil {
				return err
			}
		}
		if reply.behind { // it has no deltas
			if err := s.catchUp(ctx, "the server keeps too little for the socket", yield); err != nil {
				return err
			}
		}
		if err := s.checkHidden(ctx, k, reply, logReads); err != nil {
			return err
		}
		for _, d := range reply.deltas {
			if d.position > s.position {
				s.lastSent = fingerprintOf(d)
			}
			if err := s.deliver(ctx, d.change(), yield); err != nil {
				return err
			}
		}
		// After a reply that says "behind", the log has been read to its end.
		if reply.behind || len(reply.deltas) == 0 || reply.head != anyPosition && reply.head <= s.position {
			ablo.FeedTraceFrom(ctx).CaughtUp(askedAt)
		}
		if s.position > before { // the reply may have been one page of several
			// The server refuses an ack of a position that this socket did not deliver.
			if !reply.behind && !s.acksRefused {
				k.send(ackFrame(s.position))
			}
			pollWaits.Reset()
		} else {
			// Skip to the server's head, because asking from behind it takes the write lock. A server
			// too old to send a greeting may still have changes to send below its head.
			if len(reply.deltas) == 0 && reply.head != anyPosition && k.greeted.Load() {
				s.position = reply.head
			}
			k.awaitPush(s.position, pollWaits.Next())
		}
		if len(reply.deltas) < backlogSize || s.position == before {
			k.idle(pace.Reserve().Delay())
		}
		if k.ctx.Err() != nil {
			return context.Cause(k.ctx)
		}
		// A renewed token needs a new socket. A failed renewal is reported when the current token expires.
		token, err := s.feed.Token(k.ctx, s.expired)
		if err == nil && token != k.token {
			return errRenewed
		}
	}
}

// checkHidden reads the log before the stream passes a position that a reply left out.
func (s *stream) checkHidden(ctx context.Context, k *socket, reply *syncReply, logReads *rate.Limiter) error {
	if reply.behind || !s.feed.MayHide() {
		return nil
	}
	through, sent := s.position, map[int64]bool{}
	for _, d := range reply.deltas {
		if d.position > s.position {
			through, sent[d.position] = max(through, d.position), true
		}
	}
	if len(reply.deltas) == 0 && reply.head != anyPosition {
		through = reply.head
	}
	if through-s.position <= int64(len(sent)) {
		return nil
	}
	if len(sent) < backlogSize {
		k.idle(logReads.Reserve().Delay())
	}
	if k.ctx.Err() != nil {
		return context.Cause(k.ctx)
	}
	err := s.feed.CheckHidden(ctx, s.position, through, sent)
	if err == nil {
		return nil
	}
	// A restored log differs from the socket too.
	return cmp.Or[error](s.checkHistory(ctx), finalError{err})
}

// catchUp reads over HTTP what the socket cannot supply.
// Guess: the log holds the same changes as a socket with all of the key's groups.
func (s *stream) catchUp(ctx context.Context, why string, yield func(feed.Change) bool) (err error) {
	if s.feed.Narrow() {
		return finalError{&ablo.Error{Code: CodeTooFarBehind, Message: fmt.Sprintf(
			"cannot go on from position %d: %s, and the log cannot select by sync group; list the rows again and start after that list's stamp",
			s.position, why)}}
	}
	s.feed.CatchUp(ctx, s.position, func(change feed.Change, failure error) bool {
		if failure != nil {
			err = finalError{failure}
		} else {
			err = s.deliver(ctx, change, yield)
		}
		return err == nil
	})
	return err
}

func (s *stream) deliver(ctx context.Context, change feed.Change, yield func(feed.Change) bool) error {
	if change.Position <= s.position {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	wanted, err := s.feed.Selects(ctx, change)
	if err != nil {
		return err
	}
	s.position, s.last = change.Position, change
	if wanted && !yield(change) {
		return errLeft
	}
	return nil
}
