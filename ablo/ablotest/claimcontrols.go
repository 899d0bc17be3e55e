package ablotest

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Claim is a lease or a place in line as it truly stands. Its times are on the
// local clock, whatever the server's clock shows.
type Claim struct {
	ID           string
	Model, RowID string
	Fields       []string // empty for the whole row
	Participant  string   // "<kind>:<id>"
	Token        int64    // 0 for a waiter
	GrantedAt    time.Time
	ExpiresAt    time.Time // of the lease, or of the place in line
}

// Holders returns the leases on a row, in the order granted.
func (s *Server) Holders(model, id string) []Claim {
	return s.inspectClaims(func() []*claim { return s.lineByName(model, id).holders })
}

// Waiters returns the line for a row, head first.
func (s *Server) Waiters(model, id string) []Claim {
	return s.inspectClaims(func() []*claim { return s.lineByName(model, id).waiters })
}

// AllHolders returns the leases on every row, by model and row id.
func (s *Server) AllHolders() []Claim {
	return s.allClaims(func(l *line) []*claim { return l.holders })
}

// AllWaiters returns the lines for every row, by model and row id.
func (s *Server) AllWaiters() []Claim {
	return s.allClaims(func(l *line) []*claim { return l.waiters })
}

// ExpireClaim preempts every lease on a row and promotes from its line. It
// reports whether the row was held.
func (s *Server) ExpireClaim(model, id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims.catchUp()
	holders := slices.Clone(s.lineByName(model, id).holders)
	for _, c := range holders {
		c.preempted = true
		s.claims.end(c, claimExpired)
	}
	return len(holders) > 0
}

func (s *Server) lineByName(model, id string) *line {
	return s.claims.line(s.tables[strings.ToLower(model)], id)
}

func (s *Server) allClaims(pick func(*line) []*claim) []Claim {
	all := s.inspectClaims(func() (claims []*claim) {
		for _, l := range s.claims.lines {
			claims = append(claims, pick(l)...)
		}
		return claims
	})
	slices.SortStableFunc(all, func(a, b Claim) int {
		return cmp.Or(strings.Compare(a.Model, b.Model), strings.Compare(a.RowID, b.RowID))
	})
	return all
}

func (s *Server) inspectClaims(pick func() []*claim) []Claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims.catchUp()
	var shown []Claim
	for _, c := range pick() {
		shown = append(shown, Claim{
			ID: c.id, Model: c.line.table.name, RowID: c.line.id, Fields: slices.Clone(c.fields),
			Participant: c.owner.String(), Token: c.token, GrantedAt: c.grantedAt, ExpiresAt: c.deadline,
		})
	}
	return shown
}
