package ablo

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// lateRequestLife is how long an unanswered request is taken to be on its way. Guess: no longer.
	lateRequestLife = 2 * time.Minute
	// briefDoubt stands in for it under an exclusive key, where doubt means waiting.
	briefDoubt    = 5 * time.Second
	maxIdentities = 32
)

// identity is one participant, whose leases are renewed together.
type identity struct {
	credential pipeline.Credential
	leases     keeper
	// unsure has the rows for which an acquire may still arrive, and until when.
	unsure map[rowKey]time.Time
}

// preferredIdentity is the context key of the identity that an enclosing claim
// is held under. One commit can write two claimed rows only if one participant holds both.
type preferredIdentity struct{ holder *holder }

// identities are the participants that a client has minted; nearly always one.
// A participant has one claim on a row, so an acquire that arrives late would
// displace its next claim there. That claim is made as another participant.
type identities struct {
	pipe *pipeline.Pipeline // mints them
	all  []*identity
	*keyIdentity
}

// keyIdentity is shared by all identities of one key, which its lock guards too.
type keyIdentity struct {
	mu sync.Mutex
	// own is an exclusive key's participant, which no other can stand in for.
	own identity
}

// forRows returns an identity that has no acquire on its way to any of the
// rows: preferred, which may be nil, or else the first.
func (ids *identities) forRows(preferred *identity, rows ...rowKey) *identity {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	now := time.Now()
	fits := func(id *identity) bool {
		return id != nil && !slices.ContainsFunc(rows, func(row rowKey) bool { return id.unsure[row].After(now) })
	}
	if fits(preferred) {
		return preferred
	}
	if i := slices.IndexFunc(ids.all, fits); i >= 0 {
		return ids.all[i]
	}
	if len(ids.all) == maxIdentities {
		return slices.MinFunc(ids.all, func(a, b *identity) int { return a.unsure[rows[0]].Compare(b.unsure[rows[0]]) })
	}
	id := &identity{credential: mint.Participant(ids.pipe, exclusionAdvice, func(api.Authority) {}), unsure: map[rowKey]time.Time{}}
	ids.all = append(ids.all, id)
	return id
}

// doubt notes that a request by id may reach the row for so long yet.
func (ids *identities) doubt(id *identity, row rowKey, life time.Duration) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	now := time.Now()
	if n := len(id.unsure); n&(n-1) == 0 { // at each doubling, which keeps the cost constant
		maps.DeleteFunc(id.unsure, func(_ rowKey, until time.Time) bool { return until.Before(now) })
	}
	id.unsure[row] = now.Add(life)
}

// ownUnsureFor returns how long an exclusive key should stay off the row.
func (ids *identities) ownUnsureFor(row rowKey) time.Duration {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	return time.Until(ids.own.unsure[row])
}

func (ids *identities) list() []*identity {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	return slices.Clone(ids.all)
}
