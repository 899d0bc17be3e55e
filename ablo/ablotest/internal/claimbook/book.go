// Package claimbook keeps who holds and who awaits each row, and ends claims at
// their deadlines. It knows no HTTP. T is the caller's handle for a table.
package claimbook

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/btree"
)

// Guess: an ended claim is shown for "a few minutes".
const endedClaimRetention = 5 * time.Minute

// Status is the state of a claim, as Ablo spells it.
type Status string

// A claim is active or queued until it ends in one of the other two.
const (
	Active   Status = "active"
	Queued   Status = "queued"
	Expired  Status = "expired"
	Canceled Status = "canceled"
)

// FieldSet is the part of a row that a claim covers. Empty is the whole row.
type FieldSet []string

// Has reports whether the set names a field, in any case.
func (f FieldSet) Has(name string) bool {
	return slices.ContainsFunc(f, func(own string) bool { return strings.EqualFold(own, name) })
}

// Overlaps reports whether two sets cover a common field.
func (f FieldSet) Overlaps(other FieldSet) bool {
	return len(f) == 0 || len(other) == 0 || slices.ContainsFunc(other, f.Has)
}

// Owner is the participant that made a claim.
type Owner struct{ Kind, ID string }

func (o Owner) String() string { return o.Kind + ":" + o.ID }

type ownedID struct {
	owner Owner
	id    string
}

// Row names the row that is claimed.
type Row[T comparable] struct {
	Table T
	ID    string
}

// Claim is a lease or a place in line, and is kept for a while after it ends. Its times are on the local clock.
type Claim[T comparable] struct {
	ID           string
	Owner        Owner
	CapabilityID string // of the key that made it
	Line         *Line[T]
	Fields       FieldSet
	Description  string
	Meta         map[string]json.RawMessage // replaced, never changed, as replies share it
	TTL          time.Duration              // as requested and capped

	Status     Status
	Preempted  bool
	Token      int64
	DeclaredAt time.Time
	GrantedAt  time.Time
	Deadline   time.Time // when it expires or, once ended, is forgotten
	serial     int64     // breaks ties between deadlines

	inTransitUntil time.Time // its owner cannot find it before this
	Looks          int       // GETs while in transit
}

// Live reports whether the claim has not ended.
func (c *Claim[T]) Live() bool { return c.Status == Active || c.Status == Queued }

// Line is the claims on one row. It has a holder whenever it has a waiter.
type Line[T comparable] struct {
	Row[T]
	Holders, Waiters []*Claim[T]
	HighWater        int64 // the highest token that a write has carried
}

// Of returns a participant's one claim on the row, or nil.
func (l *Line[T]) Of(who Owner) *Claim[T] {
	for _, claims := range [][]*Claim[T]{l.Holders, l.Waiters} {
		if i := slices.IndexFunc(claims, func(c *Claim[T]) bool { return c.Owner == who }); i >= 0 {
			return claims[i]
		}
	}
	return nil
}

// Rival returns the first of another participant's claims that overlaps wanted, or nil.
func Rival[T comparable](claims []*Claim[T], who Owner, wanted FieldSet) *Claim[T] {
	for _, c := range claims {
		if c.Owner != who && c.Fields.Overlaps(wanted) {
			return c
		}
	}
	return nil
}

// Book holds every claim. Nothing runs between requests: each request first
// replays the deadlines that have passed, in order and at their own instants.
type Book[T comparable] struct {
	now       time.Time // what the book is up to date with
	transit   time.Duration
	Lines     map[Row[T]]*Line[T]
	byID      map[ownedID]*Claim[T]
	Leases    map[Owner]map[*Claim[T]]bool
	deadlines *btree.BTreeG[*Claim[T]]
	grants    []*Line[T] // grants[i] got token i+1
	serial    int64
}

// New returns an empty Book. A promoted claim is hidden from its owner for transit.
func New[T comparable](transit time.Duration) Book[T] {
	return Book[T]{
		transit: transit, Lines: map[Row[T]]*Line[T]{}, byID: map[ownedID]*Claim[T]{}, Leases: map[Owner]map[*Claim[T]]bool{},
		deadlines: btree.NewG(32, func(a, b *Claim[T]) bool {
			return cmp.Or(a.Deadline.Compare(b.Deadline), cmp.Compare(a.serial, b.serial)) < 0
		}),
	}
}

// CatchUp ends the claims that are due. Call it before each use of the book.
func (b *Book[T]) CatchUp() {
	now := time.Now()
	for {
		due, ok := b.deadlines.Min()
		if !ok || due.Deadline.After(now) {
			b.now = now
			return
		}
		b.now = due.Deadline
		if due.Live() {
			b.End(due, Expired)
			continue
		}
		b.deadlines.Delete(due)
		if key := (ownedID{due.Owner, due.ID}); b.byID[key] == due {
			delete(b.byID, key)
		}
	}
}

// Line returns a row's line, which is stored only once it has had a claim.
func (b *Book[T]) Line(t T, id string) *Line[T] {
	if l := b.Lines[Row[T]{t, id}]; l != nil {
		return l
	}
	return &Line[T]{Row: Row[T]{t, id}}
}

func (b *Book[T]) setDeadline(c *Claim[T], at time.Time) {
	b.deadlines.Delete(c)
	c.Deadline = at
	b.deadlines.ReplaceOrInsert(c)
}

// Extend moves a claim's deadline to ttl from now, unless it is already later.
func (b *Book[T]) Extend(c *Claim[T], ttl time.Duration) {
	if until := b.now.Add(ttl); until.After(c.Deadline) {
		b.setDeadline(c, until)
	}
}

// enter records a claim that is about to be granted or queued.
func (b *Book[T]) enter(c *Claim[T]) {
	b.serial++
	c.serial, c.DeclaredAt, c.Status = b.serial, b.now, Queued
	b.Lines[c.Line.Row], b.byID[ownedID{c.Owner, c.ID}] = c.Line, c
	b.setDeadline(c, b.now.Add(c.TTL))
}

// Guess: a promoted claim gets the ttl that it asked for, from the moment of promotion.
func (b *Book[T]) grant(c *Claim[T]) {
	b.grants = append(b.grants, c.Line)
	c.Status, c.Token, c.GrantedAt = Active, int64(len(b.grants)), b.now
	c.Line.Holders = append(c.Line.Holders, c)
	if b.Leases[c.Owner] == nil {
		b.Leases[c.Owner] = map[*Claim[T]]bool{}
	}
	b.Leases[c.Owner][c] = true
	b.setDeadline(c, b.now.Add(c.TTL))
}

// remove takes a claim off its row and promotes nobody.
func (b *Book[T]) remove(c *Claim[T], status Status) {
	same := func(other *Claim[T]) bool { return other == c }
	c.Line.Holders, c.Line.Waiters = slices.DeleteFunc(c.Line.Holders, same), slices.DeleteFunc(c.Line.Waiters, same)
	delete(b.Leases[c.Owner], c)
	if len(b.Leases[c.Owner]) == 0 {
		delete(b.Leases, c.Owner)
	}
	c.Status, c.inTransitUntil = status, time.Time{}
	b.setDeadline(c, b.now.Add(endedClaimRetention))
}

// End takes a claim off its row and promotes the waiters that it kept out.
func (b *Book[T]) End(c *Claim[T], status Status) {
	b.remove(c, status)
	b.Promote(c.Line)
}

// Promote grants each waiter that overlaps no holder and no waiter ahead of it.
func (b *Book[T]) Promote(l *Line[T]) {
	staying := l.Waiters[:0]
	for _, c := range l.Waiters {
		lapsing := !c.Deadline.After(b.now) // its expiry is due at this same instant
		if lapsing || Rival(l.Holders, c.Owner, c.Fields) != nil || Rival(staying, c.Owner, c.Fields) != nil {
			staying = append(staying, c)
			continue
		}
		b.grant(c)
		c.inTransitUntil = b.now.Add(b.transit)
	}
	clear(l.Waiters[len(staying):])
	l.Waiters = staying
}

// InTransit reports whether a claim was promoted so recently that its owner cannot find it yet.
func (b *Book[T]) InTransit(c *Claim[T]) bool { return b.now.Before(c.inTransitUntil) }

// Find returns an owner's claim with an id, live or ended, or nil.
func (b *Book[T]) Find(who Owner, id string) *Claim[T] { return b.byID[ownedID{who, id}] }

// EndAll cancels an owner's leases and places in line, oldest first.
func (b *Book[T]) EndAll(who Owner) {
	var own []*Claim[T]
	for _, c := range b.byID {
		if c.Owner == who && c.Live() {
			own = append(own, c)
		}
	}
	slices.SortFunc(own, func(a, b *Claim[T]) int { return cmp.Compare(a.serial, b.serial) })
	for _, c := range own {
		b.End(c, Canceled)
	}
}

// Reachable reports whether a claim's owner can renew it, release it or write under it.
func (b *Book[T]) Reachable(c *Claim[T]) bool { return c != nil && c.Live() && !b.InTransit(c) }

// Acquire enters a claim and returns the one that then stands for its owner, or
// else the claim that keeps it out.
//
// Guess: a newcomer does not pass a waiter that it overlaps. A repeat under the
// same id keeps the token or the place. Under another id it cancels the earlier
// claim, and takes over its place or gets a new token. A holder is never queued.
func (b *Book[T]) Acquire(c *Claim[T], queue bool) (standing, obstacle *Claim[T]) {
	l, who := c.Line, c.Owner
	earlier := l.Of(who)
	holding := earlier != nil && earlier.Status == Active
	place := slices.Index(l.Waiters, earlier)
	if place < 0 {
		place = len(l.Waiters)
	}
	obstacle = Rival(l.Holders, who, c.Fields)
	if !holding && obstacle == nil && Rival(l.Waiters[:place], who, c.Fields) != nil {
		obstacle = l.Holders[0]
	}
	if obstacle != nil && (holding || !queue) {
		return nil, obstacle
	}
	if earlier != nil && earlier.ID == c.ID {
		earlier.CapabilityID, earlier.Fields, earlier.Description, earlier.Meta, earlier.TTL = c.CapabilityID, c.Fields, c.Description, c.Meta, c.TTL
		b.Extend(earlier, c.TTL)
		c = earlier
	} else {
		if earlier != nil {
			b.remove(earlier, Canceled)
		}
		b.enter(c)
		if holding {
			b.grant(c)
		} else {
			l.Waiters = slices.Insert(l.Waiters, place, c)
		}
	}
	b.Promote(l)
	c.inTransitUntil = time.Time{}
	return c, obstacle
}

// LeasesOf returns a participant's leases in the order granted.
func (b *Book[T]) LeasesOf(who Owner) []*Claim[T] {
	return slices.SortedFunc(maps.Keys(b.Leases[who]), ByToken)
}

// ByToken orders leases by when they were granted.
func ByToken[T comparable](a, b *Claim[T]) int { return cmp.Compare(a.Token, b.Token) }

// Named returns a participant's claim with an id, live or ended, if it is on this line.
func (b *Book[T]) Named(who Owner, id string, l *Line[T]) *Claim[T] {
	if c := b.byID[ownedID{who, id}]; c != nil && c.Line == l {
		return c
	}
	return nil
}

// Admits reports whether a token was granted on a row and is not below its high-water mark.
func (b *Book[T]) Admits(l *Line[T], token float64) bool {
	return token >= float64(max(1, l.HighWater)) && token <= float64(len(b.grants)) && b.grants[int(token)-1] == l
}

// Position is a waiter's place in line, from 0.
func (c *Claim[T]) Position() int { return slices.Index(c.Line.Waiters, c) }
