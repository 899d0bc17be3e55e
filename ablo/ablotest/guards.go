package ablotest

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
)

const (
	maxPremises       = 500
	organizationGroup = "org:" + organizationID
)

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

	table *table // nil for a group
}

// premise returns the guard on the operation itself.
// Guess: a patch is stale only if the fields that it writes have moved.
func (op *operation) premise() premise {
	p := premise{Model: op.Model, ID: op.ID, ReadAt: op.ReadAt, OnStale: op.OnStale, table: op.table}
	if op.Action != actionCreate && op.Action != actionDelete {
		p.Fields = slices.Collect(maps.Keys(op.Data))
	}
	return p
}

// staleness gathers the premises that reject a commit.
type staleness struct {
	readAt    int64
	conflicts []object
	seen      map[*row]bool
}

func (st *staleness) add(p premise, t *table, moved *row) {
	if !st.seen[moved] {
		st.seen[moved], st.readAt = true, *p.ReadAt
		st.conflicts = append(st.conflicts, object{"model": t.model.Typename, "id": moved.id, "observedSyncId": moved.stamp})
	}
}

func (s *Server) resolvePremise(p *premise, param string) (refused *refusal) {
	switch {
	case p.ReadAt == nil || (p.Group == "" && (p.Model == "" || p.ID == "")):
		return invalid("invalid_body", param, "A premise takes readAt, and a group or a model and an id.")
	case *p.ReadAt < 0:
		return invalid("invalid_body", "readAt", "readAt is negative.")
	case p.Group == "":
		p.table, refused = s.table(p.Model, "server_execute_unknown_model")
	default:
		refused = checkGroup(p.Group, param)
	}
	return refused
}

// checkStale enforces readAt, reads and tracks against the state before the commit.
func (s *Server) checkStale(c *commit) *refusal {
	if len(c.reads)+len(c.track) > maxPremises {
		return invalid("invalid_body", "reads", "A commit takes at most %d reads and tracks.", maxPremises)
	}
	stale := staleness{seen: map[*row]bool{}}
	judge := func(p premise, covered []operation) *refusal {
		if refused := s.resolvePremise(&p, "reads"); refused != nil {
			return refused
		}
		mode, refused := s.staleMode(p.OnStale)
		if refused != nil || mode == staleOverwrite {
			return refused
		}
		switch t, moved := s.movedPast(p); {
		case moved == nil:
		case mode == staleNotify:
			c.notifications = append(c.notifications, staleNotification(p, t, moved))
			for i := range covered {
				covered[i].held = true
			}
		default:
			stale.add(p, t, moved)
		}
		return nil
	}
	for _, p := range c.reads {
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
	for i := range c.track {
		if refused := s.resolveTrack(&c.track[i]); refused != nil {
			return refused
		}
	}
	s.checkTracks(c, &stale)
	if len(stale.conflicts) == 0 {
		return nil
	}
	return refuse(http.StatusConflict, "stale_context", "A row has changed since position %d.", stale.readAt).
		with("readAt", stale.readAt).with("conflicts", stale.conflicts)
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
// Guess: the organization's group holds every row.
func (s *Server) movedPast(p premise) (*table, *row) {
	if p.Group == organizationGroup && s.log.head() > *p.ReadAt {
		last := s.log.changes[len(s.log.changes)-1]
		return last.table, last.row
	}
	t, r := s.latestOf(p)
	if r == nil || r.stamp <= *p.ReadAt || (len(p.Fields) > 0 && r.lifecycleStamp <= *p.ReadAt && len(p.collisions(r)) == 0) {
		return nil, nil
	}
	return t, r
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

var groupPattern = regexp.MustCompile(`(?s)^[a-z][a-z0-9_]*:.+$`)

func checkGroup(group, param string) *refusal {
	if !groupPattern.MatchString(group) {
		return invalid("invalid_sync_group", param, "Group %q is not a lower-case kind, a colon and an id.", group)
	}
	return nil
}

// checkMintedGroups allows "default", which a premise may not name.
func checkMintedGroups(groups []string) *refusal {
	for _, group := range groups {
		if refused := checkGroup(group, "syncGroups"); refused != nil && group != "default" {
			return refused
		}
	}
	return nil
}
