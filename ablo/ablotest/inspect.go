package ablotest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/claimbook"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/jsonvalue"
)

var seeder = &participant{actor: actor{Kind: "system", ID: "ablotest"}}

// Seed stores rows in a model, and reads see them at once. Each argument is a
// struct or map that encodes as a JSON object, or a slice of them. A row
// without an "id" is given one; a row whose id exists replaces it. Seeding is
// not metered, and makes earlier reads of those rows stale.
//
// Seed panics on a model or field that the schema lacks. It does not check types,
// enums or required fields, so a fixture can be partial or hold old data.
func (s *Server) Seed(model string, rows ...any) {
	for _, r := range rows {
		decoded, err := decodeSeed(r)
		if err != nil {
			panic(fmt.Sprintf("ablotest: Seed(%q): a %T is not a row or a slice of rows: %v", model, r, err))
		}
		for _, data := range decoded {
			if refused := s.seedRow(model, data, false); refused != nil {
				panic(fmt.Sprintf("ablotest: Seed(%q): %s", model, refused.message))
			}
		}
	}
}

func decodeSeed(rows any) ([]fields, error) {
	encoded, err := json.Marshal(rows)
	if err != nil {
		return nil, err
	}
	if encoded[0] != '[' && encoded[0] != 'n' {
		encoded = slices.Concat([]byte("["), encoded, []byte("]"))
	}
	var decoded []fields
	err = json.Unmarshal(encoded, &decoded)
	return decoded, err
}

// SeedJSON stores one JSON object as [Server.Seed] does, for rows that come from
// a file. It also checks types and enums, and returns an error where Seed panics.
// It takes a row as a connected database returns it, with numbers as text and the usual undeclared columns.
func (s *Server) SeedJSON(model string, row []byte) error {
	var data fields
	if err := json.Unmarshal(row, &data); err != nil || data == nil {
		return errors.New("the row is not a JSON object")
	}
	if refused := s.seedRow(model, data, true); refused != nil {
		return errors.New(refused.message)
	}
	return nil
}

func (s *Server) seedRow(model string, data fields, fromFile bool) *refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[strings.ToLower(model)]; t != nil && fromFile {
		t.undoReturnedForm(data)
	}
	create := operation{Action: actionCreate, Model: model, Data: data}
	if refused := s.resolve(seeder, &create); refused != nil {
		return refused
	}
	if fromFile {
		for name, raw := range data {
			if refused := create.table.checkValue(name, jsonvalue.Parse(string(raw))); refused != nil {
				return refused
			}
		}
	}
	now := time.Now()
	seeded := create.nextVersion(create.table.latest(create.ID), s.log.next(s.log.head()), &seeder.actor)
	seeded.createdAt = s.clock.reads(now)
	s.log.append(now, change{action: actionCreate, table: create.table, row: seeded})
	s.log.publishUntil(now.Add(s.longestLag())) // the log is ordered, so queued writes show too
	return nil
}

// Row returns a row as it is stored, even if its last write is still queued.
// Numbers are float64, as from [json.Unmarshal].
func (s *Server) Row(model, id string) (map[string]any, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[strings.ToLower(model)]; t != nil && t.latest(id).exists() {
		return t.latest(id).decoded(), true
	}
	return nil, false
}

// Rows returns all of a model's rows in id order, each as from [Server.Row].
func (s *Server) Rows(model string) []map[string]any {
	stored := map[string]*row{}
	s.mu.Lock()
	if t := s.tables[strings.ToLower(model)]; t != nil {
		stored = maps.Clone(t.visible)
		maps.Copy(stored, t.queued)
	}
	s.mu.Unlock()
	var rows []map[string]any
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if stored[id].exists() {
			rows = append(rows, stored[id].decoded())
		}
	}
	return rows
}

func (r *row) decoded() map[string]any {
	var decoded map[string]any
	_ = json.Unmarshal(r.stored(), &decoded) // stored JSON is valid
	return decoded
}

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
	return s.inspectClaims(func() []*claim { return s.lineByName(model, id).Holders })
}

// Waiters returns the line for a row, head first.
func (s *Server) Waiters(model, id string) []Claim {
	return s.inspectClaims(func() []*claim { return s.lineByName(model, id).Waiters })
}

// AllHolders returns the leases on every row, by model and row id.
func (s *Server) AllHolders() []Claim {
	return s.allClaims(func(l *line) []*claim { return l.Holders })
}

// AllWaiters returns the lines for every row, by model and row id.
func (s *Server) AllWaiters() []Claim {
	return s.allClaims(func(l *line) []*claim { return l.Waiters })
}

// ExpireClaim preempts every lease on a row and promotes from its line. It
// reports whether the row was held.
func (s *Server) ExpireClaim(model, id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.claims.CatchUp()
	holders := slices.Clone(s.lineByName(model, id).Holders)
	for _, c := range holders {
		c.Preempted = true
		s.claims.End(c, claimbook.Expired)
	}
	return len(holders) > 0
}

func (s *Server) lineByName(model, id string) *line {
	return s.claims.Line(s.tables[strings.ToLower(model)], id)
}

func (s *Server) allClaims(pick func(*line) []*claim) []Claim {
	all := s.inspectClaims(func() (claims []*claim) {
		for _, l := range s.claims.Lines {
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
	s.claims.CatchUp()
	var shown []Claim
	for _, c := range pick() {
		shown = append(shown, Claim{
			ID: c.ID, Model: c.Line.Table.name, RowID: c.Line.ID, Fields: slices.Clone(c.Fields),
			Participant: c.Owner.String(), Token: c.Token, GrantedAt: c.GrantedAt, ExpiresAt: c.Deadline,
		})
	}
	return shown
}
