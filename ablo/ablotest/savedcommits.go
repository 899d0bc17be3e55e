package ablotest

import (
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"time"
)

// savedCommit is an applied or rejected commit in a form that another Server can take over. It holds no row data and no API key.
type savedCommit struct {
	Key           string          `json:"key"`
	Request       []byte          `json:"request"`
	ServerID      string          `json:"serverId"`
	CreatedAt     time.Time       `json:"createdAt"`
	Models        []string        `json:"models"`
	Position      int64           `json:"position"`
	Authority     authority       `json:"authority"`
	Operations    []operation     `json:"operations"`
	Reads         []premise       `json:"reads,omitempty"`
	Track         []premise       `json:"track,omitempty"`
	Claims        []object        `json:"claims,omitempty"`
	Notifications []object        `json:"notifications,omitempty"`
	MissingIDs    []string        `json:"missingIds,omitempty"`
	Rejection     *savedRejection `json:"rejection,omitempty"`
}

type savedRejection struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Snapshot is a server's rows, and the commits that led to them, at one moment.
type Snapshot struct {
	Tables []Table
	// Commits are those applied or rejected since the mark that was asked for, oldest first. Each is JSON
	// for [Server.SeedCommit], whose "createdAt" and "models" say when and where it wrote.
	Commits []json.RawMessage
	// Mark asks the next snapshot for only the later commits.
	Mark int64
}

// Snapshot is [Server.Tables] with the commits since mark, which is 0 for all.
// Its tables include queued writes, so that no commit is saved without its rows.
func (s *Server) Snapshot(mark int64) Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	var commits []json.RawMessage
	l := s.ledger()
	first := sort.Search(len(l.byAge), func(i int) bool { return l.byAge[i].serial > mark })
	for _, r := range l.byAge[first:] {
		var rejection *savedRejection
		if r.rejection != nil {
			rejection = &savedRejection{r.rejection.code, r.rejection.message}
		}
		line, _ := json.Marshal(savedCommit{ // each part is also sent as JSON
			Key: r.key.key, Request: r.request[:], ServerID: r.serverID, CreatedAt: r.createdAt, Position: r.lastPosition,
			Authority: r.caller.authority(), Operations: r.operations, Reads: r.reads, Track: r.track,
			Models: r.models(), Claims: r.claims, Notifications: r.notifications, MissingIDs: r.missingIDs, Rejection: rejection,
		})
		commits = append(commits, line)
	}
	return Snapshot{s.tablesNow(true), commits, l.kept}
}

func (r *record) models() (keys []string) {
	for _, op := range r.operations {
		if op.table != nil && op.table.inUse() && !slices.Contains(keys, op.table.model.Key) {
			keys = append(keys, op.table.model.Key)
		}
	}
	return keys
}

// SeedCommit takes over a commit from another server's [Snapshot]: its record is
// shown and, unless it was rejected, its idempotency key is replayed. It changes no row.
func (s *Server) SeedCommit(commitJSON []byte) error {
	var saved savedCommit
	err := json.Unmarshal(commitJSON, &saved)
	if err != nil || saved.Key == "" || len(saved.Request) != len(fingerprint{}) {
		return errors.New("it is not a saved commit")
	}
	var rejection *refusal
	if saved.Rejection != nil {
		rejection = &refusal{code: saved.Rejection.Code, message: saved.Rejection.Message}
	}
	grant := saved.Authority
	caller := &participant{actor: actor{grant.ParticipantKind, grant.ParticipantID}, syncGroups: grant.SyncGroups, operations: grant.Operations}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger().keep(&record{
		commit: &commit{
			caller: caller, operations: saved.Operations, reads: saved.Reads, track: saved.Track, claims: saved.Claims,
			notifications: saved.Notifications, missingIDs: saved.MissingIDs, lastPosition: saved.Position,
		},
		key: scopedKey{caller.actor, saved.Key}, request: fingerprint(saved.Request),
		serverID: saved.ServerID, createdAt: saved.CreatedAt, clock: s.clock, rejection: rejection,
	})
	return nil
}
