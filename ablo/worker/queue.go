package worker

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// The pool knows only so many rows, and lists again for those that it had to forget.
const (
	maxReady   = 4096
	maxWaiting = 100_000
)

type state int

const (
	ready state = iota
	running
	waiting // for its notBefore
	held    // by another process
	givenUp // until it is revived
)

// candidate is a row that may match the query.
type candidate struct {
	id        string
	state     state
	rank      rank
	since     time.Time // when it entered its state
	notBefore time.Time
	history
	mine bool // by the fleet's division of the rows
	// values are the row's latest known. They include every change up to the position asOf.
	values values
	asOf   int64
	// missed has the changes that came while it ran.
	missed  []change
	revived bool // it is looked at again, since the log never showed that it left the query
	wake    *time.Timer
	// revivals counts the times that it came back after it was given up.
	revivals int
	// repeats counts the times that the report of its latest give-up was overdue.
	repeats int
}

// rank is near enough to the server's order to place a new row among those listed.
type rank struct {
	number float64
	text   string
}

func rankOf(value json.RawMessage) (r rank) {
	// A numeric column comes as text, which a json.Number reads too.
	var digits json.Number
	if json.Unmarshal(value, &digits) == nil && digits != "" {
		r.number, _ = digits.Float64() // out of range is infinite, which sorts as well
		return r
	}
	if string(value) == "null" || json.Unmarshal(value, &r.text) != nil {
		r.text = string(value)
	}
	if string(value) == "null" {
		r.number = 1e308 // Guess: nulls sort last.
	}
	return r
}

// queue holds the candidates, and keeps the ready ones in the query's order.
type queue struct {
	byID       map[string]*candidate
	ready      []*candidate
	held       map[string]*candidate
	waiting    int
	descending bool
	// unchecked has the ids of the given-up rows whose past is still to be read in the log.
	unchecked map[string]bool
	// due gets each waiting candidate when its time has come, and each given-up one when its report is overdue, until closed is.
	due    chan *candidate
	closed chan struct{}
	// forgottenUntil is the earliest time at which a forgotten row is due, or zero if there is none.
	forgottenUntil time.Time
}

// detach takes a candidate out of its state.
func (q *queue) detach(c *candidate) {
	if q.byID[c.id] != c {
		return
	}
	delete(q.byID, c.id)
	switch c.state {
	case ready:
		i := slices.Index(q.ready, c)
		q.ready = slices.Delete(q.ready, i, i+1)
	case waiting, givenUp:
		q.waiting--
		c.wake.Stop()
	case held:
		delete(q.held, c.id)
	case running:
	}
}

func (q *queue) enter(c *candidate, s state) {
	q.detach(c)
	q.byID[c.id], c.state, c.since = c, s, time.Now()
	if s == held {
		q.held[c.id] = c
	}
}

// schedule makes a candidate ready, now or at its notBefore, unless that is never.
func (q *queue) schedule(c *candidate) {
	q.detach(c)
	switch wait := time.Until(c.notBefore); {
	case wait <= 0:
		q.makeReady(c)
	case q.waiting >= maxWaiting:
		q.forget(c.notBefore)
	case c.notBefore.Equal(never):
		if c.state != givenUp {
			q.unchecked[c.id] = true
		}
		q.rest(c, givenUp, jittered(reportTime))
	default:
		q.rest(c, waiting, wait)
	}
}

// rest puts a candidate in a state, and sends it to due after wait.
func (q *queue) rest(c *candidate, s state, wait time.Duration) {
	q.enter(c, s)
	q.waiting++
	c.wake = time.AfterFunc(wait, func() {
		select {
		case q.due <- c:
		case <-q.closed:
		}
	})
}

func (q *queue) makeReady(c *candidate) {
	q.enter(c, ready)
	place, _ := slices.BinarySearchFunc(q.ready, c.rank, func(other *candidate, r rank) int {
		order := cmp.Or(cmp.Compare(other.rank.number, r.number), cmp.Compare(other.rank.text, r.text))
		if q.descending {
			order = -order
		}
		return cmp.Or(order, -1) // behind its equals
	})
	q.ready = slices.Insert(q.ready, place, c)
	if len(q.ready) > maxReady {
		q.detach(q.ready[maxReady])
		q.forget(time.Now())
	}
}

func (q *queue) forget(due time.Time) {
	if q.forgottenUntil.IsZero() || due.Before(q.forgottenUntil) {
		q.forgottenUntil = due
	}
}

// backlog counts the rows that are due, and says how long the oldest has been.
func (q *queue) backlog() (size int, oldest time.Duration) {
	for _, c := range q.ready {
		oldest = max(oldest, time.Since(c.since))
	}
	return len(q.ready), oldest
}

func (q *queue) uncheckGivenUp() {
	for id, c := range q.byID {
		if c.state == givenUp {
			q.unchecked[id] = true
		}
	}
}

func (q *queue) dropIdle() {
	for _, c := range q.byID {
		if c.state != running {
			q.detach(c)
		}
	}
}

func (q *queue) close() {
	close(q.closed)
	q.dropIdle()
}
