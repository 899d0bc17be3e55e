package turns

import (
	"container/list"
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// An edit is waited for this long at first, and never longer than longestEditTimeout.
const firstEditTimeout, longestEditTimeout = time.Second, 30 * time.Second

// Queues holds a queue for each row that is being changed. The zero value is ready to use.
type Queues struct {
	mu    sync.Mutex // guards every queue, waiter and round
	byRow map[rowid.Row]*queue
	kept  int // about how many the last clean-up left
}

type queue struct {
	contention
	waiting  list.List // of *Waiter
	waiters  int       // that have not left
	arrivals int
	// At most one of these is set: the turn belongs to a waiter or to a round.
	holder *Waiter
	round  *round
	// turnBegan is when the present turn was given, or when its holder last started again.
	turnBegan time.Time
	lastTurn  time.Duration
}

// Waiter is one call's place at a row. Only that call's goroutine may use it.
type Waiter struct {
	all   *Queues
	row   rowid.Row
	queue *queue
	// settings is equal for waiters whose requests can stand in for each other's.
	settings    pipeline.Settings
	ctx         context.Context //nolint:containedctx // the queue chooses by its deadline
	arrival     int
	maxRound    int // the largest round that it may be in; 1 if it cannot share
	editTimeout time.Duration
	losses      int
	backedOff   bool

	place   *list.Element // set while it waits
	signals chan Signal
	readAt  int     // how many waiters had arrived when its read began
	invited *round  // set while a round waits for its edit
	member  *member // set while it waits for a round's verdict
}

// Signal is why a waiter's wait has ended. If both fields are nil, it holds the turn.
type Signal struct {
	// Invitation is the row for the waiter to edit, with [Waiter.Contribute].
	Invitation *Row
	// ReadErr is why another waiter's read failed. That read began after this waiter arrived, so the error is its own too.
	ReadErr error
}

// Row is the row as it was read at Stamp, with the edits of a round so far.
type Row struct {
	Data  json.RawMessage
	Stamp int64
}

// Join returns a waiter at the back of the row's queue. Call [Waiter.Leave] however the call ends.
func (all *Queues) Join(ctx context.Context, row rowid.Row, settings pipeline.Settings, canShare bool) *Waiter {
	s := &Waiter{ctx: ctx, all: all, row: row, settings: settings, maxRound: 1, editTimeout: firstEditTimeout, signals: make(chan Signal, 1)}
	if canShare {
		s.maxRound = math.MaxInt
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byRow == nil {
		all.byRow = map[rowid.Row]*queue{}
	}
	if all.byRow[row] == nil {
		all.forgetIdle()
		all.byRow[row] = new(queue)
	}
	s.queue = all.byRow[row]
	s.queue.waiters++
	s.queue.arrivals++
	s.arrival, s.place = s.queue.arrivals, s.queue.waiting.PushBack(s)
	return s
}

// Wait returns when the waiter holds the turn, which it may already, or has another signal.
func (s *Waiter) Wait(ctx context.Context) (Signal, error) {
	s.all.mu.Lock()
	q := s.queue
	if len(s.signals) == 0 && q.holder == s {
		s.signals <- Signal{}
		q.turnBegan = time.Now()
	}
	if len(s.signals) == 0 && s.place == nil { // it has had its turn before, and lost it
		s.place = q.waiting.PushFront(s)
	}
	q.passTurn()
	s.all.mu.Unlock()

	select {
	case signal := <-s.signals:
		s.all.mu.Lock()
		defer s.all.mu.Unlock()
		s.readAt = q.arrivals
		return signal, nil
	case <-ctx.Done():
		return Signal{}, pipeline.ContextError(ctx)
	}
}

// IsNext reports whether Wait would give the waiter the turn at once.
func (s *Waiter) IsNext() bool {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.queue.passTurn()
	return s.queue.holder == s
}

// passTurn gives a turn that nobody has to the first waiter that has time for two turns like
// the last or, if none has, to the one with most time. In strict order, the first of a long
// line is always about to run out of time, and no write would ever finish.
func (q *queue) passTurn() {
	if q.holder != nil || q.round != nil || q.waiting.Len() == 0 {
		return
	}
	for place := q.waiting.Front(); place != nil && (q.holder == nil || q.holder.timeLeft() < 2*q.lastTurn); place = place.Next() {
		if s := place.Value.(*Waiter); q.holder == nil || s.timeLeft() > q.holder.timeLeft() {
			q.holder = s
		}
	}
	q.turnBegan = time.Now()
	q.holder.send(Signal{})
}

// endTurn notes how long a turn took. One that was cut short shows only that a turn takes at least that long.
func (q *queue) endTurn(cutShort bool) {
	if took := time.Since(q.turnBegan); !cutShort || took > q.lastTurn {
		q.lastTurn = took
	}
}

func (s *Waiter) timeLeft() time.Duration {
	if deadline, ok := s.ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return math.MaxInt64
}

// send ends the wait of a waiter that is in the queue.
func (s *Waiter) send(signal Signal) {
	s.queue.waiting.Remove(s.place)
	s.place = nil
	s.signals <- signal
}

// giveUpTurn lets the next waiter go, if this one holds the turn.
func (s *Waiter) giveUpTurn() {
	if s.queue.holder == s {
		s.queue.holder = nil
		s.queue.endTurn(s.ctx.Err() != nil)
		s.queue.passTurn()
	}
}

// Leave ends the call's part. It is safe after a panic in an edit.
func (s *Waiter) Leave() {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if s.place != nil {
		s.queue.waiting.Remove(s.place)
	}
	if s.invited != nil {
		s.invited.moveOn()
	}
	s.giveUpTurn()
	s.queue.waiters--
	if s.queue.isIdle() {
		delete(s.all.byRow, s.row)
	}
}

// ShareReadError passes the failure of the holder's read to the waiters that would have shared it.
func (s *Waiter) ShareReadError(err error) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	for place := s.queue.waiting.Front(); place != nil; {
		other := place.Value.(*Waiter)
		place = place.Next()
		if s.maxRound > 1 && other.maxRound > 1 && other.arrival <= s.readAt && other.settings == s.settings {
			other.send(Signal{ReadErr: err})
		}
	}
}

// Edit runs the caller's function, for a waiter that holds the turn or an invitation.
func (s *Waiter) Edit(edit func()) {
	began := time.Now()
	overdue := time.AfterFunc(s.editTimeout, func() {
		s.all.mu.Lock()
		defer s.all.mu.Unlock()
		if s.invited != nil {
			s.invited.moveOn()
		}
		s.giveUpTurn()
	})
	defer func() {
		overdue.Stop()
		s.editTimeout = min(max(s.editTimeout, 2*time.Since(began)), longestEditTimeout)
	}()
	edit()
}

// Losses counts the shared writes with this waiter's edit that were stale.
func (s *Waiter) Losses() int { return s.losses }
