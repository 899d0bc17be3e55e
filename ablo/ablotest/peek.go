package ablotest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/internal/peek"
)

// pageOutlet lets Server embed the outlet for the page of "surewrite dev" under an unexported name.
type pageOutlet = peek.Outlet[peek.Ablo]

// pageView is the page's view of the root's Server, or of one branch's.
type pageView struct{ s *Server }

func (v pageView) Watch(ended func(peek.Request)) { v.s.network.Watch(ended) }

func (pageView) ParticipantOf(key string) string { return plainActor(key).String() }

func (v pageView) Branches() []peek.Branch {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	var all []peek.Branch
	for _, b := range v.s.branches().inOrder {
		data := cmp.Or(b.data, v.s)
		all = append(all, peek.Branch{ID: b.id, Slug: b.Slug, Deleted: b.gone(), Changes: len(data.log.changes), Data: pageView{data}})
	}
	all[0].ID = ""
	return all
}

func (v pageView) Snapshot() ([]peek.Table, peek.Log) {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	var tables []peek.Table
	for _, t := range v.s.tablesNow(false) {
		tables = append(tables, peek.Table{Model: t.Model, Rows: rowsView{t.byID}})
	}
	// The log's entries are never overwritten, so they can be shared.
	return tables, logView{&changeLog{changes: v.s.log.changes, shown: v.s.log.shown}}
}

func (v pageView) Model(name string) string {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	if t := v.s.tables[strings.ToLower(name)]; t != nil {
		return t.model.Key
	}
	return name
}

func (v pageView) Latest(model, id string) peek.Row {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	if t := v.s.tables[strings.ToLower(model)]; t != nil {
		return viewRow(t.latest(id))
	}
	return nil
}

// Claims starts from the leases, because the book keeps a line for every row that was ever claimed.
func (v pageView) Claims() []peek.Claim {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	v.s.claims.CatchUp()
	var all []peek.Claim
	for _, leases := range v.s.claims.Leases {
		for lease := range leases {
			l := lease.Line
			if lease != l.Holders[0] {
				continue // each line is listed once, with its first holder
			}
			for i, c := range slices.Concat(l.Holders, l.Waiters) {
				all = append(all, peek.Claim{
					Row: peek.RowName{Model: l.Table.model.Key, ID: l.ID}, Fields: c.Fields,
					Participant: c.Owner.String(), Description: c.Description,
					Since: cmp.Or(c.GrantedAt, c.DeclaredAt), TTL: c.TTL, Token: c.Token, Place: max(0, i+1-len(l.Holders)),
				})
			}
		}
	}
	return all
}
