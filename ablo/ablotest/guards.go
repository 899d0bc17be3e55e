package ablotest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func init() { commitChecks = append(commitChecks, (*Server).checkStale) }

const maxPremises = 500

type staleMode string

const (
	staleReject    staleMode = "reject"
	staleOverwrite staleMode = "overwrite"
	staleNotify    staleMode = "notify"
)

// premise is a row or a group that a commit relies on, as of a position.
type premise struct {
	Model   string    `json:"model,omitempty"`
	ID      string    `json:"id,omitempty"`
	Fields  []string  `json:"fields,omitempty"`
	Group   string    `json:"group,omitempty"`
	ReadAt  *int64    `json:"readAt"`
	OnStale staleMode `json:"onStale,omitempty"`
}

// premise returns the guard on the operation itself.
// Guess: a patch is stale only if the fields that it writes have moved.
func (op *operation) premise() premise {
	p := premise{Model: op.Model, ID: op.ID, ReadAt: op.ReadAt, OnStale: op.OnStale}
	if op.Action != actionCreate && op.Action != actionDelete {
		p.Fields = slices.Collect(maps.Keys(op.Data))
	}
	return p
}

// checkStale enforces readAt and reads against the state before the commit.
func (s *Server) checkStale(c *commit) *refusal {
	if len(c.reads) > maxPremises {
		return invalid("invalid_body", "reads", "A commit takes at most %d reads.", maxPremises)
	}
	var conflicts []object
	var readAt int64
	judge := func(p premise, covered []operation) *refusal {
		mode, refused := s.staleMode(p.OnStale)
		if refused != nil || mode == staleOverwrite {
			return refused
		}
		t, moved, refused := s.movedPast(p)
		switch {
		case moved == nil:
		case mode == staleNotify:
			c.notifications = append(c.notifications, staleNotification(p, t, moved))
			for i := range covered {
				covered[i].held = true
			}
		default:
			readAt = *p.ReadAt
			conflict := object{"model": t.name, "id": moved.id, "observedSyncId": moved.stamp}
			if !slices.ContainsFunc(conflicts, func(seen object) bool { return maps.Equal(seen, conflict) }) {
				conflicts = append(conflicts, conflict)
			}
		}
		return refused
	}
	for _, p := range c.reads {
		if p.ReadAt == nil || (p.Group == "" && (p.Model == "" || p.ID == "")) {
			return invalid("invalid_body", "reads", "Each read takes readAt, and a group or a model and an id.")
		}
		if refused := judge(p, c.operations); refused != nil {
			return refused
		}
	}
	for i := range c.operations {
		if op := &c.operations[i]; op.ReadAt != nil {
			if refused := judge(op.premise(), c.operations[i:i+1]); refused != nil {
				return refused
			}
		}
	}
	if len(conflicts) == 0 {
		return nil
	}
	return refuse(http.StatusConflict, "stale_context", "A row has changed since position %d.", readAt).
		with("readAt", readAt).with("conflicts", conflicts)
}

func (s *Server) staleMode(sent staleMode) (staleMode, *refusal) {
	if sent == "" || !s.legacy() {
		return staleReject, nil
	}
	if sent != staleReject && sent != staleOverwrite && sent != staleNotify {
		return "", invalid("invalid_body", "onStale", "There is no onStale mode %q.", sent)
	}
	return sent, nil
}

// movedPast returns the row version that makes a premise stale, or nil.
// Guess: the organization's group holds every row, and "<model>:<id>" holds that row.
func (s *Server) movedPast(p premise) (*table, *row, *refusal) {
	if *p.ReadAt < 0 {
		return nil, nil, invalid("invalid_body", "readAt", "readAt is negative.")
	}
	if p.Group == "org:"+organizationID && s.log.head() > *p.ReadAt {
		last := s.log.changes[s.log.head()-1]
		return last.table, last.row, nil
	}
	if p.Group != "" {
		p.Model, p.ID, _ = strings.Cut(p.Group, ":")
		if s.tables[strings.ToLower(p.Model)] == nil {
			return nil, nil, nil
		}
	}
	t, refused := s.table(p.Model, "server_execute_unknown_model")
	if refused != nil {
		return nil, nil, refused
	}
	r := t.latest(p.ID)
	if r == nil || r.stamp <= *p.ReadAt || (len(p.Fields) > 0 && r.born <= *p.ReadAt && len(p.collisions(r)) == 0) {
		return nil, nil, nil
	}
	return t, r, nil
}

// collisions lists the premise's fields that have moved in r.
func (p premise) collisions(r *row) []string {
	return slices.DeleteFunc(r.changedSince(*p.ReadAt), func(name string) bool {
		return len(p.Fields) > 0 && !slices.Contains(p.Fields, name)
	})
}

func staleNotification(p premise, t *table, moved *row) object {
	target := object{"model": t.name, "id": moved.id}
	notification := object{
		"object": "stale_notification", "target": target,
		"readAt": *p.ReadAt, "observedSyncId": moved.stamp, "writtenBy": moved.writer,
	}
	if p.Group != "" {
		notification["scope"], notification["group"] = "group", p.Group
		return notification
	}
	names, values := []string{}, fields{}
	if moved.born <= *p.ReadAt {
		names = append(names, p.collisions(moved)...)
	}
	for _, name := range names {
		values[name] = json.RawMessage(moved.raw(name))
	}
	target["fields"] = names
	notification["scope"], notification["currentValues"] = "row", values
	return notification
}
