package ablotest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"
)

// Guess: an ended claim is shown for "a few minutes".
const endedClaimRetention = 5 * time.Minute

type claimStatus string

const (
	claimActive   claimStatus = "active"
	claimQueued   claimStatus = "queued"
	claimExpired  claimStatus = "expired"
	claimCanceled claimStatus = "canceled"
)

// fieldSet is the part of a row that a claim covers. Empty is the whole row.
type fieldSet []string

func (f fieldSet) has(name string) bool {
	return slices.ContainsFunc(f, func(own string) bool { return strings.EqualFold(own, name) })
}

func (f fieldSet) overlaps(other fieldSet) bool {
	return len(f) == 0 || len(other) == 0 || slices.ContainsFunc(other, f.has)
}

// claim is a lease, a place in line, or the memory of either. Its times are on the local clock.
type claim struct {
	id          string
	owner       *participant
	line        *line
	fields      fieldSet
	description string
	meta        fields        // replaced, never changed, as replies share it
	ttl         time.Duration // as requested and capped

	status     claimStatus
	preempted  bool
	token      int64
	declaredAt time.Time
	grantedAt  time.Time
	deadline   time.Time // when it expires or, once ended, is forgotten
	serial     int64     // breaks ties between deadlines

	inTransitUntil time.Time // its owner cannot find it before this
	looks          int       // GETs while in transit
}

func (c *claim) live() bool { return c.status == claimActive || c.status == claimQueued }

// line is the claims on one row. It has a holder whenever it has a waiter.
type line struct {
	rowKey
	holders, waiters []*claim
	highWater        int64
}

// of returns a participant's one claim on the row, or nil.
func (l *line) of(who actor) *claim {
	for _, claims := range [][]*claim{l.holders, l.waiters} {
		if i := slices.IndexFunc(claims, func(c *claim) bool { return c.owner.actor == who }); i >= 0 {
			return claims[i]
		}
	}
	return nil
}

// rival returns the first of another participant's claims that overlaps wanted, or nil.
func rival(claims []*claim, who actor, wanted fieldSet) *claim {
	for _, c := range claims {
		if c.owner.actor != who && c.fields.overlaps(wanted) {
			return c
		}
	}
	return nil
}

// claimBook holds every claim. Nothing runs between requests: each request first
// replays the deadlines that have passed, in order and at their own instants.
type claimBook struct {
	now       time.Time // what the book is up to date with
	transit   time.Duration
	lines     map[rowKey]*line
	byID      map[scopedKey]*claim
	leases    map[actor]map[*claim]bool
	deadlines *btree.BTreeG[*claim]
	grants    []*line // grants[i] got token i+1
	serial    int64
}

func newClaimBook(transit time.Duration) claimBook {
	return claimBook{
		transit: transit, lines: map[rowKey]*line{}, byID: map[scopedKey]*claim{}, leases: map[actor]map[*claim]bool{},
		deadlines: btree.NewG(32, func(a, b *claim) bool {
			return cmp.Or(a.deadline.Compare(b.deadline), cmp.Compare(a.serial, b.serial)) < 0
		}),
	}
}

// catchUp ends what is due. It runs whenever s.mu is taken to use the book.
func (b *claimBook) catchUp() {
	now := time.Now()
	for {
		due, ok := b.deadlines.Min()
		if !ok || due.deadline.After(now) {
			b.now = now
			return
		}
		b.now = due.deadline
		if due.live() {
			b.end(due, claimExpired)
			continue
		}
		b.deadlines.Delete(due)
		if key := (scopedKey{due.owner.actor, due.id}); b.byID[key] == due {
			delete(b.byID, key)
		}
	}
}

// line returns a row's line, which is stored only once it has had a claim.
func (b *claimBook) line(t *table, id string) *line {
	if l := b.lines[rowKey{t, id}]; l != nil {
		return l
	}
	return &line{rowKey: rowKey{t, id}}
}

func (b *claimBook) setDeadline(c *claim, at time.Time) {
	b.deadlines.Delete(c)
	c.deadline = at
	b.deadlines.ReplaceOrInsert(c)
}

// extend never shortens.
func (b *claimBook) extend(c *claim, ttl time.Duration) {
	if until := b.now.Add(ttl); until.After(c.deadline) {
		b.setDeadline(c, until)
	}
}

// enter records a claim that is about to be granted or queued.
func (b *claimBook) enter(c *claim) {
	b.serial++
	c.serial, c.declaredAt, c.status = b.serial, b.now, claimQueued
	b.lines[c.line.rowKey], b.byID[scopedKey{c.owner.actor, c.id}] = c.line, c
	b.setDeadline(c, b.now.Add(c.ttl))
}

// Guess: a promoted claim gets the ttl that it asked for, from the moment of promotion.
func (b *claimBook) grant(c *claim) {
	b.grants = append(b.grants, c.line)
	c.status, c.token, c.grantedAt = claimActive, int64(len(b.grants)), b.now
	c.line.holders = append(c.line.holders, c)
	if b.leases[c.owner.actor] == nil {
		b.leases[c.owner.actor] = map[*claim]bool{}
	}
	b.leases[c.owner.actor][c] = true
	b.setDeadline(c, b.now.Add(c.ttl))
}

// remove takes a claim off its row and promotes nobody.
func (b *claimBook) remove(c *claim, status claimStatus) {
	same := func(other *claim) bool { return other == c }
	c.line.holders, c.line.waiters = slices.DeleteFunc(c.line.holders, same), slices.DeleteFunc(c.line.waiters, same)
	delete(b.leases[c.owner.actor], c)
	if len(b.leases[c.owner.actor]) == 0 {
		delete(b.leases, c.owner.actor)
	}
	c.status, c.inTransitUntil = status, time.Time{}
	b.setDeadline(c, b.now.Add(endedClaimRetention))
}

func (b *claimBook) end(c *claim, status claimStatus) {
	b.remove(c, status)
	b.promote(c.line)
}

// promote grants each waiter that overlaps no holder and no waiter ahead of it.
func (b *claimBook) promote(l *line) {
	staying := l.waiters[:0]
	for _, c := range l.waiters {
		lapsing := !c.deadline.After(b.now) // its expiry is due at this same instant
		if lapsing || rival(l.holders, c.owner.actor, c.fields) != nil || rival(staying, c.owner.actor, c.fields) != nil {
			staying = append(staying, c)
			continue
		}
		b.grant(c)
		c.inTransitUntil = b.now.Add(b.transit)
	}
	clear(l.waiters[len(staying):])
	l.waiters = staying
}

func (b *claimBook) inTransit(c *claim) bool { return b.now.Before(c.inTransitUntil) }

// reachable reports whether a claim's owner can renew it, release it or write under it.
func (b *claimBook) reachable(c *claim) bool { return c != nil && c.live() && !b.inTransit(c) }

// acquire enters a claim and returns the one that then stands for its owner, or
// else the claim that keeps it out.
//
// Guess: a newcomer does not pass a waiter that it overlaps. A repeat under the
// same id keeps the token or the place. Under another id it cancels the earlier
// claim, and takes over its place or gets a new token. A holder is never queued.
func (b *claimBook) acquire(c *claim, queue bool) (standing, obstacle *claim) {
	l, who := c.line, c.owner.actor
	earlier := l.of(who)
	holding := earlier != nil && earlier.status == claimActive
	place := slices.Index(l.waiters, earlier)
	if place < 0 {
		place = len(l.waiters)
	}
	obstacle = rival(l.holders, who, c.fields)
	if !holding && obstacle == nil && rival(l.waiters[:place], who, c.fields) != nil {
		obstacle = l.holders[0]
	}
	if obstacle != nil && (holding || !queue) {
		return nil, obstacle
	}
	if earlier != nil && earlier.id == c.id {
		earlier.owner, earlier.fields, earlier.description, earlier.meta, earlier.ttl = c.owner, c.fields, c.description, c.meta, c.ttl
		b.extend(earlier, c.ttl)
		c = earlier
	} else {
		if earlier != nil {
			b.remove(earlier, claimCanceled)
		}
		b.enter(c)
		if holding {
			b.grant(c)
		} else {
			l.waiters = slices.Insert(l.waiters, place, c)
		}
	}
	b.promote(l)
	c.inTransitUntil = time.Time{}
	return c, obstacle
}

// leasesOf returns a participant's leases in the order granted.
func (b *claimBook) leasesOf(who actor) []*claim {
	leases := make([]*claim, 0, len(b.leases[who]))
	for c := range b.leases[who] {
		leases = append(leases, c)
	}
	slices.SortFunc(leases, byToken)
	return leases
}

func byToken(a, b *claim) int { return cmp.Compare(a.token, b.token) }
