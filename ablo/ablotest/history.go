package ablotest

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/merge"
)

const maxEditsKept = 256

// mergeKind is how a field takes edits. Values and operations are JSON.
type mergeKind struct {
	marker    string
	fieldType string
	check     func(value json.RawMessage) error
	// merge applies an operation made at basis to current, which the edits in between led to.
	merge func(operation, basis, current json.RawMessage, between []json.RawMessage) (accepted, value json.RawMessage, err error)
}

var mergeKinds = map[string]mergeKind{
	"text":    {"$text", "string", merge.CheckText, merge.Text},
	"counter": {"$increment", "number", merge.CheckCounter, merge.Increment},
}

type fieldEdit struct {
	ID          string          `json:"id"`
	Epoch       string          `json:"epoch"`
	BaseVersion *int64          `json:"baseVersion"`
	Operation   json.RawMessage `json:"operation"`
}

type acceptedEdit struct {
	ID        string          `json:"id"`
	Epoch     string          `json:"epoch"`
	Version   int64           `json:"version"`
	Operation json.RawMessage `json:"operation"`

	value json.RawMessage // after the edit
}

type checkpoint struct {
	Epoch   string          `json:"epoch"`
	Version int64           `json:"version"`
	Value   json.RawMessage `json:"value"`
}

// history is a field's latest edits. It never changes once made.
type history struct {
	Base  checkpoint     `json:"base"`
	Edits []acceptedEdit `json:"edits"`

	kind  string
	stamp int64 // position of the last edit
}

type editReference struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Field   string `json:"field"`
	Epoch   string `json:"epoch"`
	Version int64  `json:"version"`
}

// history returns a field's edits since its last plain write, which began its epoch.
func (r *row) history(field string) history {
	written := r.born
	if i, ok := findCell(r.cells, field); ok {
		written = r.cells[i].stamp
	}
	if h := r.histories[field]; h != nil && h.stamp == written {
		return *h
	}
	return history{Base: checkpoint{"epoch_" + strconv.FormatInt(written, 10), 0, json.RawMessage(r.raw(field))}, Edits: []acceptedEdit{}}
}

// lastEdit returns the edit that made this version, or nil.
func (r *row) lastEdit() *editReference {
	for field, h := range r.histories {
		if last := h.Edits[len(h.Edits)-1]; h.stamp == r.stamp {
			return &editReference{last.ID, h.kind, field, last.Epoch, last.Version}
		}
	}
	return nil
}

// Guess: a missing row is a 404, and a field of another kind is invalid_input.
func getHistory(kind string) handler {
	return func(s *Server, c *call) (any, *refusal) {
		t, refused := s.readableTable(c)
		if refused != nil {
			return nil, refused
		}
		id, field := c.PathValue("id"), c.PathValue("field")
		if t.connected {
			return nil, refuseEdits(field)
		}
		if t.model.Fields[field].Merge != kind {
			return nil, invalid("invalid_input", "field", "The schema does not declare %q of %s as a %s field.", field, t.name, kind)
		}
		if !t.visible[id].exists() || !c.caller.sees(t, t.visible[id]) {
			return nil, refuse(http.StatusNotFound, "entity_not_found", "%s has no row %q.", t.name, id)
		}
		return t.visible[id].history(field), nil
	}
}

// takeEdit checks an operation's fields against their merge kinds, and notes its edit.
// Guess: each fault is invalid_input.
func (op *operation) takeEdit() *refusal {
	for name, raw := range op.Data {
		declared, edits := op.table.model.Fields[name].Merge, false
		if declared == "" && !bytes.Contains(raw, []byte(`"$`)) {
			continue
		}
		var members fields
		_ = json.Unmarshal(raw, &members) // anything but an object is no edit
		for kindName, kind := range mergeKinds {
			sent := members[kind.marker]
			if sent == nil {
				continue
			}
			if kindName != declared || op.Action != actionUpdate || op.edit != nil {
				return invalid("invalid_input", name, "%s is for one field of an update, which the schema declares as a %s field.", kind.marker, kindName)
			}
			edit := &fieldEdit{}
			if json.Unmarshal(sent, edit) != nil || len(members) > 1 || edit.ID == "" || edit.Epoch == "" || edit.BaseVersion == nil || edit.Operation == nil {
				return invalid("invalid_input", name, "An edit is an id, an epoch, a baseVersion and an operation.")
			}
			op.edit, op.editedField, edits = edit, name, true
		}
		if declared == "" || edits {
			continue
		}
		if declared == "text" && op.Action == actionUpdate {
			return invalid("invalid_input", name, "Field %q is updated with $text.", name)
		}
		if err := mergeKinds[declared].check(raw); err != nil {
			return invalid("invalid_input", name, "Field %q: %v.", name, err)
		}
	}
	return nil
}

// applyEdit writes the result of the operation's edit into a version that is being staged.
func (op *operation) applyEdit(after *row) *refusal {
	field, edit := op.editedField, op.edit
	h := after.previous.history(field)
	h.kind, h.stamp = op.table.model.Fields[field].Merge, after.stamp
	known := *edit.BaseVersion - h.Base.Version
	if edit.Epoch != h.Base.Epoch || known < 0 || known > int64(len(h.Edits)) {
		return refuse(http.StatusConflict, "stale_context", "The history of %q does not have the edit's basis.", field)
	}
	if slices.ContainsFunc(h.Edits, func(e acceptedEdit) bool { return e.ID == edit.ID }) {
		return invalid("invalid_input", field, "Edit %q has been accepted already.", edit.ID)
	}
	basis := h.Base.Value
	if known > 0 {
		basis = h.Edits[known-1].value
	}
	var between []json.RawMessage
	for _, earlier := range h.Edits[known:] {
		between = append(between, earlier.Operation)
	}
	accepted, value, err := mergeKinds[h.kind].merge(edit.Operation, basis, json.RawMessage(after.previous.raw(field)), between)
	if err != nil {
		return invalid("invalid_input", field, "Field %q: %v.", field, err)
	}
	// Older versions share this array, and see only their own part of it. A
	// staged edit that was then refused is overwritten by the next.
	h.Edits = append(h.Edits, acceptedEdit{edit.ID, edit.Epoch, h.Base.Version + int64(len(h.Edits)) + 1, accepted, value})
	if oldest := h.Edits[0]; len(h.Edits) > maxEditsKept {
		h.Base, h.Edits = checkpoint{oldest.Epoch, oldest.Version, oldest.value}, h.Edits[1:]
	}
	i, _ := findCell(after.cells, field)
	after.cells[i].raw = string(value)
	after.histories = map[string]*history{}
	maps.Copy(after.histories, after.previous.histories)
	after.histories[field] = &h
	return nil
}
