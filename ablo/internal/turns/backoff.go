package turns

import (
	"maps"
	"math/rand/v2"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

const (
	shortestBackoff = 4 * time.Millisecond
	// longestFirstBackoff keeps a round that waited for the rate limit from making one conflict costly.
	longestFirstBackoff = 100 * time.Millisecond
)

// contention is how hard other clients have lately fought over a row. It
// outlasts a call, or the winner of each race would rush into the next.
type contention struct {
	backoff   time.Duration
	lastStale time.Time
	// halfLife without a stale write halves the backoff.
	halfLife time.Duration
}

func (c contention) cooled() time.Duration {
	return c.backoff >> min(time.Since(c.lastStale)/max(c.halfLife, 1), 63)
}

// Backoff notes a stale write, and returns how long the holder of the turn is to wait before the next round.
func (s *Waiter) Backoff(longest time.Duration) time.Duration {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	backoff := s.queue.cooled()
	// Time that the last loser spent waiting, as for the rate limit, says nothing of the rivals.
	if s.backedOff {
		backoff = s.queue.backoff
	}
	// Rivals collide unless they are a round apart, and waits that grow slowly spend the rate limit on collisions.
	lostRound := min(max(time.Since(s.queue.turnBegan), s.queue.lastTurn), longestFirstBackoff)
	backoff, s.backedOff = min(max(4*backoff, 2*lostRound, shortestBackoff), longest), true
	s.queue.contention = contention{backoff, time.Now(), longest * 4 / 3}
	return rand.N(backoff) // rivals need to spread out, so the whole wait is random
}

// isIdle reports whether nothing is lost by forgetting the queue.
func (q *queue) isIdle() bool { return q.waiters == 0 && q.cooled() < shortestBackoff }

// forgetIdle drops the queues that have cooled since their last waiter left.
// It runs only when their number has doubled, which keeps the cost of a call constant.
func (all *Queues) forgetIdle() {
	if len(all.byRow) > 2*all.kept {
		maps.DeleteFunc(all.byRow, func(_ rowid.Row, q *queue) bool { return q.isIdle() })
		all.kept = len(all.byRow) + 8
	}
}
