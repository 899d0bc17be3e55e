package ablotest

import (
	"cmp"
	"strconv"
	"time"
)

// maxReplaysKept bounds a record that is polled for a long time.
const maxReplaysKept = 100

// record is a finished commit: a success to replay, or a rejection to show.
type record struct {
	*commit
	key       scopedKey
	request   fingerprint
	serverID  string
	serial    int64 // rises with each record kept
	createdAt time.Time
	clock     clock // the server's, as it then was
	rejection *refusal
	replays   []time.Time
}

func (s *Server) newRecord(key scopedKey, request fingerprint, work *commit, now time.Time, rejection *refusal) *record {
	r := &record{commit: work, key: key, request: request, serverID: s.newID("tx_"), createdAt: now, clock: s.clock, rejection: rejection}
	for i := range work.operations {
		op := &work.operations[i]
		op.Data, op.Where, op.edit = nil, nil, nil
	}
	return r
}

func (r *record) noteReplay() {
	if len(r.replays) < maxReplaysKept {
		r.replays = append(r.replays, time.Now())
	}
}

// progress is what receipts and commit records both say about a commit.
type progress struct {
	Status        string    `json:"status"`
	StatusAt      string    `json:"statusAt"`
	CreatedAt     string    `json:"createdAt"`
	LastSyncID    int64     `json:"lastSyncId"`
	CorrelationID string    `json:"correlationId,omitempty"`
	Authority     authority `json:"authority"`
}

func (r *record) status() string {
	switch {
	case r.rejection != nil:
		return "rejected"
	case time.Since(r.createdAt) < r.lag:
		return "queued"
	}
	return "confirmed"
}

func (r *record) progress() progress {
	created := r.clock.iso(r.createdAt)
	p := progress{Status: r.status(), StatusAt: created, CreatedAt: created, Authority: r.caller.authority()}
	switch {
	case p.Status == "rejected":
	case r.lag <= 0:
		p.LastSyncID = r.lastPosition
	case p.Status == "queued":
		p.CorrelationID = "corr_" + r.serverID
	default:
		p.LastSyncID, p.CorrelationID, p.StatusAt = r.lastPosition, "corr_"+r.serverID, r.clock.iso(r.createdAt.Add(r.lag))
	}
	return p
}

// outcome is the part of a receipt that a commit record keeps.
type outcome struct {
	ClientTxID    string   `json:"clientTxId"`
	ServerTxID    string   `json:"serverTxId"`
	Ops           int      `json:"ops"`
	Notifications []object `json:"notifications,omitempty"`
	MissingIDs    []string `json:"missingIds,omitempty"`
	Error         object   `json:"error,omitempty"`
}

func (r *record) outcome() outcome {
	o := outcome{ClientTxID: r.key.key, ServerTxID: r.serverID}
	if r.rejection != nil {
		o.Error = object{"code": r.rejection.code, "message": r.rejection.message}
		return o
	}
	// Guess: ops counts the operations sent, even those held back.
	o.Ops, o.Notifications, o.MissingIDs = len(r.operations), r.notifications, r.missingIDs
	return o
}

type receipt struct {
	Object  string `json:"object"`
	Success bool   `json:"success"`
	progress
	outcome
	OperationResults []operationResult `json:"operationResults,omitempty"`
}

func (r *record) receipt() receipt {
	return receipt{Object: "commit_receipt", Success: true, progress: r.progress(), outcome: r.outcome()}
}

type commitRecord struct {
	ID string `json:"id"`
	progress
	Actor      actor               `json:"actor"`
	Attempts   []object            `json:"attempts"`
	Claims     []object            `json:"claims"`
	Operations []redactedOperation `json:"operations"`
	Receipt    outcome             `json:"receipt"`
	ReadSet    []object            `json:"readSet,omitzero"` // 0.55
	Reads      []premise           `json:"reads,omitzero"`   // newest
}

type redactedOperation struct {
	operation
	Data object `json:"data"`
}

// Guess: an id is looked up among the caller's own keys.
func (s *Server) getCommit(c *call) (any, *refusal) {
	r := s.ledger().records[scopedKey{c.caller.actor, c.PathValue("id")}]
	if r == nil {
		return nil, nil
	}
	return s.showRecord(r), nil
}

func (s *Server) showRecord(r *record) commitRecord {
	shown := commitRecord{
		ID: r.key.key, progress: r.progress(), Actor: r.key.actor, Receipt: r.outcome(),
		Claims: append([]object{}, r.claims...), Operations: []redactedOperation{},
	}
	kind := "execution"
	for i, at := range append([]time.Time{r.createdAt}, r.replays...) {
		id := r.serverID + "_" + strconv.Itoa(i)
		shown.Attempts = append(shown.Attempts, object{"id": id, "observedAt": r.clock.iso(at), "transport": "http", "kind": kind})
		kind = "replay"
	}
	for _, op := range r.operations {
		if !s.legacy() {
			op.OnStale = ""
		}
		shown.Operations = append(shown.Operations, redactedOperation{op, object{"retention": "redacted"}})
	}
	if s.legacy() {
		shown.ReadSet = []object{}
		for _, p := range r.reads {
			shown.ReadSet = append(shown.ReadSet, p.readSetEntry("commit"))
		}
		for _, p := range r.track {
			shown.ReadSet = append(shown.ReadSet, p.readSetEntry("persisted"))
		}
		return shown
	}
	shown.Reads = []premise{}
	for _, p := range r.reads {
		p.OnStale = ""
		shown.Reads = append(shown.Reads, p)
	}
	return shown
}

func (p premise) readSetEntry(lifetime string) object {
	target := object{"scope": "row", "model": p.Model, "id": p.ID}
	if len(p.Fields) > 0 {
		target["fields"] = p.Fields
	}
	if p.Group != "" {
		target = object{"scope": "group", "group": p.Group}
	}
	return object{"target": target, "watermark": cmp.Or(p.ReadAt, new(int64)), "lifetime": lifetime, "onStale": cmp.Or(p.OnStale, staleReject)}
}
