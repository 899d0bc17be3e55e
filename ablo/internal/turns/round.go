package turns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// invitingTime ends the invitations of a round, so that its first edits are not kept waiting by many slow ones.
const invitingTime = time.Second

// errWithdrawn stops a write that has the edit of a waiter that has left.
var errWithdrawn = errors.New("an edit was withdrawn")

// Edit is what a caller's function made of the row.
type Edit struct {
	// Patch is nil if the function changed nothing, or failed.
	Patch json.RawMessage
	// Seen are the fields that the function could see, or nil for all.
	Seen []string
}

// Write is the edits of a round together.
type Write struct {
	Edit
	Key    string
	ReadAt int64
	// BeforeAttempt is to be called before each attempt, with the outcome should no answer come. An error forbids it.
	BeforeAttempt func(ifLost *pipeline.UnknownOutcomeError) error
}

// Fate is what a round's waiters are to do after its write.
type Fate int

// The fates of a write.
const (
	// Final ends each call with the write's error, which may be nil.
	Final Fate = iota
	// Again says that the write was not applied, and that the edits should be made anew.
	Again
	// Split says that one of the edits may be why the write was refused.
	Split
)

// Verdict tells a waiter how its round ended.
type Verdict struct {
	Fate Fate // never Split
	Err  error
	// Position is the write's place in the log, if it was applied and no later edit in it changed the row.
	Position int64
}

// Send makes a round's write, and returns its position in the log.
type Send func(context.Context, Write) (position int64, fate Fate, err error)

// round is one read and one write that several waiters share.
type round struct {
	all      *Queues
	queue    *queue
	settings pipeline.Settings
	readAt   int // how many waiters had arrived when the row was read
	row      Row
	write    Write
	seesAll  bool
	members  []*member
	maxRound int // the most members that it may have
	editors  int // members with a patch that are still there

	invited  *Waiter
	answered chan struct{}
	cancel   context.CancelFunc
	// ifLost is set once the write has been sent. Until then a waiter that leaves takes its edit with it.
	ifLost    *pipeline.UnknownOutcomeError
	withdrawn bool
}

// member is a waiter's part in a round.
type member struct {
	waiter  *Waiter // nil once it has left
	round   *round
	key     string // empty if it changed nothing
	verdict chan Verdict
}

// Lead shares the holder's read and edit with the waiters that wait. It reports
// false if there are none, and the holder is then to write alone. Otherwise go on with [Waiter.Await].
func (s *Waiter) Lead(read Row, edit Edit, send Send) bool {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	q := s.queue
	if q.holder != s || s.maxRound < 2 || q.waiting.Len() == 0 || rowjson.HasOperation(edit.Patch) {
		return false
	}
	r := &round{all: s.all, queue: q, settings: s.settings, readAt: s.readAt, row: read, maxRound: s.maxRound, answered: make(chan struct{}, 1)}
	if r.nextWaiter(1) == nil {
		return false
	}
	r.write = Write{Key: sharedKeyPrefix + pipeline.NewKey(), ReadAt: read.Stamp, BeforeAttempt: r.beforeAttempt}
	r.add(s, edit)
	q.holder, q.round = nil, r
	// The round outlives any one caller, and ends when all that edited have left.
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel = cancel
	go r.run(ctx, send)
	return true
}

// Contribute answers an invitation. Go on with [Waiter.Await].
func (s *Waiter) Contribute(edit Edit) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	r := s.invited
	if r == nil || rowjson.HasOperation(edit.Patch) {
		// The round has gone on without it, or the edit is one that only the server can apply.
		s.member = &member{verdict: make(chan Verdict, 1)}
		s.member.verdict <- Verdict{Fate: Again}
	} else {
		r.add(s, edit)
	}
	if r != nil {
		r.moveOn()
	}
	if rowjson.HasOperation(edit.Patch) {
		s.maxRound = 1
	}
}

// add makes the waiter a member, unless its result already stands: it changed
// nothing, and saw a row that was read for it and that no edit has touched.
func (r *round) add(s *Waiter, edit Edit) {
	m := &member{waiter: s, round: r, verdict: make(chan Verdict, 1)}
	s.member = m
	if edit.Patch == nil && r.write.Patch == nil && s.arrival <= r.readAt {
		m.round = nil
		m.verdict <- Verdict{}
		return
	}
	r.members, r.maxRound = append(r.members, m), min(r.maxRound, s.maxRound)
	r.seesAll = r.seesAll || edit.Seen == nil
	for _, field := range edit.Seen {
		if !slices.Contains(r.write.Seen, field) {
			r.write.Seen = append(r.write.Seen, field)
		}
	}
	if edit.Patch != nil {
		m.key = r.write.Key + "." + strconv.Itoa(len(r.members))
		r.editors++
		r.row.Data, r.write.Patch = rowjson.Patched(r.row.Data, edit.Patch), rowjson.Patched(r.write.Patch, edit.Patch)
	}
}

// Await waits for the round's verdict. If ctx ends first, the waiter's edit is
// withdrawn or, if it has been sent, the verdict is an unknown outcome.
func (s *Waiter) Await(ctx context.Context) Verdict {
	m := s.member
	select {
	case verdict := <-m.verdict:
		return verdict
	case <-ctx.Done():
	}
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if len(m.verdict) > 0 {
		return <-m.verdict
	}
	m.waiter = nil
	r, err := m.round, fmt.Errorf("ablo: %w", pipeline.ContextError(ctx))
	if m.key == "" {
		return Verdict{Err: err}
	}
	r.editors--
	r.withdrawn = r.ifLost == nil
	if r.withdrawn || r.editors == 0 {
		r.cancel()
	}
	if r.withdrawn {
		return Verdict{Err: err}
	}
	unknown := m.ownOutcome(r.ifLost)
	unknown.Err = err
	return Verdict{Err: unknown}
}

// ownOutcome gives a member the write's unknown outcome under a key of its own.
func (m *member) ownOutcome(shared *pipeline.UnknownOutcomeError) *pipeline.UnknownOutcomeError {
	own := *shared
	own.IdempotencyKey = m.key
	return &own
}

// nextWaiter returns the first waiting waiter that may join so many members, and has time for the write.
func (r *round) nextWaiter(members int) *Waiter {
	for place := r.queue.waiting.Front(); place != nil && members < r.maxRound; place = place.Next() {
		if s := place.Value.(*Waiter); s.settings == r.settings && members < s.maxRound && s.timeLeft() >= r.queue.lastTurn/2 {
			return s
		}
	}
	return nil
}

// moveOn stops waiting for the waiter that is invited.
func (r *round) moveOn() {
	r.invited.invited, r.invited = nil, nil
	r.answered <- struct{}{}
}

// invite reports whether there was another waiter to invite.
func (r *round) invite() bool {
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	s := r.nextWaiter(max(len(r.members), 1))
	if s == nil || r.withdrawn {
		return false
	}
	r.invited, s.invited = s, r
	s.send(Signal{Invitation: new(r.row)})
	return true
}

func (r *round) run(ctx context.Context, send Send) {
	defer r.cancel()
	for began := time.Now(); time.Since(began) < invitingTime && r.invite(); {
		<-r.answered
	}
	write := r.write // nothing adds to it any more
	if r.seesAll {
		write.Seen = nil
	}
	position, fate, err := int64(0), Again, error(nil)
	if write.Patch != nil {
		err = relay.Catch(func() (err error) {
			position, fate, err = send(ctx, write)
			return err
		})
	}
	if relay.IsPanic(err) {
		fate = Final
	}
	r.finish(position, fate, err)
}

func (r *round) beforeAttempt(ifLost *pipeline.UnknownOutcomeError) error {
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	if r.withdrawn {
		return errWithdrawn
	}
	r.ifLost = ifLost
	return nil
}

// finish gives each member its verdict. Those that go again return to the front of the queue, in their order.
func (r *round) finish(position int64, fate Fate, err error) {
	r.all.mu.Lock()
	defer r.all.mu.Unlock()
	if r.withdrawn || r.editors == 0 && err != nil {
		fate, err = Again, nil
	}
	unknown, _ := errors.AsType[*pipeline.UnknownOutcomeError](err)
	for _, m := range slices.Backward(r.members) {
		verdict := Verdict{Fate: Again, Position: position}
		if m.key != "" {
			position = 0
		}
		switch {
		case m.waiter == nil:
			continue
		case fate == Again:
			verdict.Err = err
		case fate == Split:
			m.waiter.maxRound = max(len(r.members)/2, 1)
		case err == nil:
			verdict.Fate = Final
		case m.key == "": // it decided on edits that may never have been applied
		case unknown != nil:
			verdict.Fate, verdict.Err = Final, m.ownOutcome(unknown)
		default:
			verdict.Fate, verdict.Err = Final, err
		}
		if verdict.Fate == Again {
			m.waiter.place = r.queue.waiting.PushFront(m.waiter)
		}
		if verdict.Fate == Again && verdict.Err != nil {
			m.waiter.losses++
		}
		m.verdict <- verdict
	}
	r.queue.round = nil
	r.queue.endTurn(r.withdrawn || r.editors == 0 && r.ifLost != nil)
	r.queue.passTurn()
}
