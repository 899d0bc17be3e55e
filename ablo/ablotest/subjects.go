package ablotest

import (
	"net/http"
	"slices"
)

// Subject opens each row of a [Model] only to keys with the sync group
// "<Group>:<the row's Field>". Secret keys see every row on test
// storage, and none with [WithConnectedDatabase].
type Subject struct {
	Field string `json:"field"`
	Group string `json:"group"`
}

// subjectGroup returns the group of a row of a model with a subject. A tombstone has that of the row it replaced.
func (t *table) subjectGroup(r *row) string {
	if r.deleted {
		r = r.previous
	}
	return t.model.Subject.Group + ":" + r.value(t.model.Subject.Field).Text
}

// seesAll reports whether subjects do not bind the participant.
// Guess: on test storage a secret key sees every subject. A wide minted key does not.
func (p *participant) seesAll(t *table) bool { return p.keyPrefix == "sk" && !t.connected }

// sees reports whether a row, which may be nil, is open to the participant.
func (p *participant) sees(t *table, r *row) bool {
	return t.model.Subject == nil || r == nil || p.seesAll(t) || slices.Contains(p.syncGroups, t.subjectGroup(r))
}

// seesLine reports whether claims on an id are open to the participant. Guess: an id with no row is open to all.
func (p *participant) seesLine(l *line) bool {
	r := l.Table.latest(l.ID)
	return !r.exists() || p.sees(l.Table, r)
}

// checkSubject refuses a write to a hidden row, one that moves a row to another subject, and any but a create on a missing row.
func (p *participant) checkSubject(op *operation, before *row) *refusal {
	t := op.table
	if t.model.Subject == nil || p.seesAll(t) {
		return nil
	}
	allowed := op.Action == actionCreate
	if before.exists() {
		allowed = p.sees(t, before)
	}
	if allowed && op.Action != actionDelete {
		after := op.nextVersion(before, 0, &p.actor)
		allowed = p.sees(t, after) && (!before.exists() || t.subjectGroup(before) == t.subjectGroup(after))
	}
	if allowed {
		return nil
	}
	return denySubject()
}

func denySubject() *refusal {
	return refuse(http.StatusForbidden, "capability_scope_denied", "The key does not have the group of the row's subject.")
}
