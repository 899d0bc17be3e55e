package ablotest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const maxTransactionID = 255

type action string

const (
	actionCreate    action = "create"
	actionUpdate    action = "update"
	actionDelete    action = "delete"
	actionArchive   action = "archive"
	actionUnarchive action = "unarchive"
)

// verbs maps each action to the grant it needs.
var verbs = map[action]string{
	actionCreate: "create", actionUpdate: "update", actionDelete: "delete",
	actionArchive: "update", actionUnarchive: "update",
}

// operation is one write of a commit, in its wire form.
type operation struct {
	Action        action    `json:"action"`
	Model         string    `json:"model"`
	ID            string    `json:"id"`
	Data          fields    `json:"data,omitempty"`
	Where         fields    `json:"where,omitempty"`
	TransactionID string    `json:"transactionId,omitempty"`
	ReadAt        *int64    `json:"readAt,omitempty"`
	OnStale       staleMode `json:"onStale,omitempty"`
	ClaimID       string    `json:"claimId,omitempty"`
	FenceToken    *float64  `json:"fenceToken,omitempty"`

	table *table
	claim *claim // the one that ClaimID names
	held  bool   // kept back by a guard in notify mode

	edit        *fieldEdit // a $text or $increment among the data
	editedField string
}

// commit is a list of operations that apply together or not at all.
type commit struct {
	caller     *participant
	operations []operation
	reads      []premise
	track      []premise

	claims        []object
	notifications []object
	fired         []*track // those that notifications report
	missingIDs    []string
	results       []operationResult
	lastPosition  int64         // 0 if no row changed
	lag           time.Duration // how long it is queued
}

type rowKey struct {
	table *table
	id    string
}

type operationResult struct {
	TransactionID string `json:"transactionId"`
	Outcome       string `json:"outcome"`
	Row           *row   `json:"row"`
}

// withoutDroppedUpdates leaves out what Ablo discards before a commit runs:
// updates with no field, and all but the last update of each row.
func (s *Server) withoutDroppedUpdates(sent []operation) []operation {
	kept, updatedLater := make([]operation, 0, len(sent)), map[[2]string]bool{}
	for _, op := range slices.Backward(sent) {
		if op.Action == actionUpdate {
			model := strings.ToLower(op.Model)
			if t := s.tables[model]; t != nil {
				model = t.model.Key
			}
			target := [2]string{model, op.ID}
			if len(op.Data) == 0 || updatedLater[target] {
				continue
			}
			updatedLater[target] = true
		}
		kept = append(kept, op)
	}
	slices.Reverse(kept)
	return kept
}

// apply runs a commit. Reads see its changes once its lag has passed.
func (s *Server) apply(c *commit, now time.Time) *refusal {
	for i := range c.operations {
		if refused := s.resolve(c.caller, &c.operations[i]); refused != nil {
			return refused
		}
		if refused := c.operations[i].checkValues(); refused != nil {
			return refused
		}
	}
	if refused := s.checkClaims(c); refused != nil {
		return refused
	}
	if refused := s.checkStale(c); refused != nil {
		return refused
	}
	changes, refused := s.stage(c)
	if refused != nil {
		return refused
	}
	if len(changes) > 0 {
		c.lag = s.nextLag(now)
		s.log.append(now.Add(c.lag), changes...)
		c.lastPosition = s.log.head()
	}
	s.log.publishDue()
	s.settleClaims(c)
	s.settleTracks(c)
	return nil
}

// resolve validates an operation and fills in its table, id, implied data and edit.
func (s *Server) resolve(caller *participant, op *operation) (refused *refusal) {
	verb, ok := verbs[op.Action]
	switch {
	case op.Action == "":
		return invalid("commit_operation_action_required", "action", "An operation takes an action.")
	case op.Model == "":
		return invalid("commit_operation_model_required", "model", "An operation takes a model.")
	case utf8.RuneCountInString(op.TransactionID) > maxTransactionID: // Guess: published for connected databases only, with no code.
		return invalid("invalid_body", "transactionId", "A transactionId has at most %d characters.", maxTransactionID)
	case !ok:
		return invalid("commit_operation_unsupported", "action", "There is no action %q.", op.Action)
	}
	op.table, refused = s.table(op.Model, "server_execute_unknown_model")
	if refused != nil {
		return refused
	}
	for name := range op.Data {
		if !op.table.allows(name) { // Guess: the code is not published.
			return invalid("invalid_body", name, "Model %q has no field %q.", op.Model, name)
		}
	}
	switch op.Action {
	case actionCreate:
		// Guess: with no id beside the data, the data's own is used, or else a new one.
		if raw, ok := op.Data["id"]; ok && op.ID == "" && json.Unmarshal(raw, &op.ID) != nil {
			return invalid("invalid_id", "id", "The id %s is not a string.", raw)
		}
		if op.ID == "" && op.table.model.Identity {
			op.ID = op.table.nextIdentity()
		}
		if op.ID == "" {
			op.ID = s.newID("")
		}
		op.fillDefaults()
	case actionArchive:
		op.Data = fields{"archivedAt": quote(s.clock.iso(time.Now()))}
	case actionUnarchive:
		op.Data = fields{"archivedAt": json.RawMessage("null")}
	}
	if op.ID == "" {
		return invalid("invalid_id", "id", "To %s a row takes its id.", op.Action)
	}
	refused = caller.authorize(op.table, verb)
	if refused != nil || s.legacy() {
		return refused
	}
	return op.takeEdit()
}

// stage works out a commit's changes without making them. Each operation sees the earlier ones.
func (s *Server) stage(c *commit) ([]change, *refusal) {
	changes, position := make([]change, 0, len(c.operations)), s.log.head()
	staged, stagedOwners := make(map[rowKey]*row, len(c.operations)), owners{}
	for i := range c.operations {
		op := &c.operations[i]
		if op.held {
			continue
		}
		before, ok := staged[rowKey{op.table, op.ID}]
		if !ok {
			before = op.table.latest(op.ID)
		}
		if refused := c.caller.checkSubject(op, before); refused != nil {
			return nil, refused
		}
		switch creates := op.Action == actionCreate; {
		case ok && (op.edit != nil || before.lastEdit() != nil):
			return nil, invalid("invalid_input", "operations", "Row %q of %s has an edit and another operation.", op.ID, op.Model)
		case creates && before.exists() && s.legacy():
			continue
		case creates && before.exists():
			return nil, op.refuseExisting()
		case len(op.Where) > 0 && !holds(before, op.Where):
			return nil, refuse(http.StatusConflict, "precondition_failed", "Row %q of %s has other values.", op.ID, op.Model)
		case !creates && !before.exists() && s.connected:
			return nil, op.refuseMissing()
		case !creates && !before.exists() && s.config.missingIs404:
			return nil, refuse(http.StatusNotFound, "mutate_update_entity_not_found", "%s has no row %q.", op.Model, op.ID).
				with("missingIds", []string{op.ID})
		case !creates && !before.exists():
			c.missingIDs = append(c.missingIDs, op.ID)
			continue
		}
		position = s.log.next(position)
		after := op.nextVersion(before, position, &c.caller.actor)
		if op.Action == actionCreate {
			after.createdAt = s.clock.reads(time.Now())
		}
		if op.edit != nil {
			if refused := op.applyEdit(after); refused != nil {
				return nil, refused
			}
		}
		if refused := op.checkUnique(after, stagedOwners); refused != nil {
			return nil, refused
		}
		stagedOwners.note(after)
		staged[rowKey{op.table, op.ID}] = after
		changes = append(changes, change{action: op.logged(), table: op.table, row: after})
		// Guess: only an operation with a transactionId gets a result, so model routes give none.
		if op.TransactionID != "" {
			result := operationResult{op.TransactionID, string(op.Action) + "d", after}
			if after.deleted {
				result.Row = before
			}
			c.results = append(c.results, result)
		}
	}
	return changes, nil
}

func (op *operation) nextVersion(before *row, position int64, writer *actor) *row {
	after := &row{table: op.table, id: op.ID, stamp: position, born: position, lifecycleStamp: position, writer: writer, previous: before}
	switch op.Action {
	case actionDelete:
		after.deleted = true
	case actionCreate:
		after.cells = op.table.patched(nil, op.Data, position)
	default:
		after.born, after.createdAt, after.histories = before.born, before.createdAt, before.histories
		if op.logged() == actionUpdate {
			after.lifecycleStamp = before.lifecycleStamp
		}
		after.cells = op.table.patched(before.cells, op.Data, position)
	}
	return after
}

// holds reports whether a row has the expected values. In SQL, null equals nothing.
func holds(r *row, expected fields) bool {
	if !r.exists() {
		return false
	}
	for name, raw := range expected {
		current := r.raw(name)
		if name == "id" {
			current = string(quote(r.id))
		}
		if r.table.connected && current == "null" || r.table.canonical(name, current) != r.table.canonical(name, string(raw)) {
			return false
		}
	}
	return true
}
