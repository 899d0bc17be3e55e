package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// maxLentPerHandler bounds the rows that a pool holds beyond those that its handlers have.
const maxLentPerHandler = 3

// slots keeps the handlers busy while the pool's own writes wait to be confirmed. A pool has one
// job for each handler, and a job may lend its place to another while it has no need of it.
type slots struct {
	running chan struct{} // has a value for each handler that runs
	lent    atomic.Int64
	opened  chan struct{} // wakes the pool when a place is lent
	lastRun atomic.Int64  // how long the latest handler ran, or zero if none has returned
}

func newSlots(concurrency int) *slots {
	return &slots{running: make(chan struct{}, concurrency), opened: make(chan struct{}, 1)}
}

// places is how many jobs the pool may have now.
func (s *slots) places() int {
	return cap(s.running) + min(int(s.lent.Load()), maxLentPerHandler*cap(s.running))
}

// lend lets the pool have one more job until takeBack is first called.
func (s *slots) lend() (takeBack func()) {
	s.lent.Add(1)
	select {
	case s.opened <- struct{}{}:
	default:
	}
	return sync.OnceFunc(func() { s.lent.Add(-1) })
}

// take waits for a handler to be free, and reports whether one was before ctx or the limit ended.
func (s *slots) take(ctx context.Context, limit time.Duration) bool {
	select {
	case s.running <- struct{}{}:
		return true
	default:
	}
	select {
	case s.running <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return false
}

func (s *slots) free() { <-s.running }

// run calls handle. If the latest handler returned within soon, this one is expected
// to as well, and for that long the pool may get the next row ready.
func (s *slots) run(soon time.Duration, handle func() error) error {
	if last := time.Duration(s.lastRun.Load()); last > 0 && last < soon {
		takeBack := s.lend()
		defer takeBack()
		defer time.AfterFunc(soon, takeBack).Stop()
	}
	began := time.Now()
	err := handle()
	s.lastRun.Store(int64(max(time.Since(began), 1)))
	return err
}
