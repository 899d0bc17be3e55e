package ablotest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Model is one model of a schema, for [WithSchema].
type Model struct {
	Key       string              `json:"key"`
	Typename  string              `json:"typename"`        // the key if empty
	Fields    map[string]Field    `json:"fields,omitzero"` // without "id"; if there are none, any field is accepted
	Relations map[string]Relation `json:"relations,omitempty"`
	Subject   *Subject            `json:"subject,omitempty"` // the schema route does not show it
	// UUID makes the id column a uuid. A read or write of any id but a lower-case, hyphenated UUID is refused.
	UUID bool `json:"-"`
	// Identity makes the id column an integer that the database counts up for a create without an id. Any other id is refused.
	Identity bool `json:"-"`
}

// Field describes a field of a [Model]. Writes and clauses are checked against its
// type and its enum. Unless it is Optional, it is never null, and a create must give it if it has no Default.
type Field struct {
	// Type is "string", "number", "boolean", "date", "enum" or "json". If it is
	// empty it follows from Enum, from Merge, or else from the values written.
	Type     string   `json:"type"`
	Optional bool     `json:"isOptional"`
	Indexed  bool     `json:"isIndexed"`
	Column   string   `json:"column,omitempty"`
	Enum     []string `json:"enumValues,omitempty"`
	// NumberEnum lists the members of an enum that are numbers.
	NumberEnum []float64 `json:"-"`
	// Merge is "text" for a field that takes $text edits, or "counter" for one
	// that takes $increment. Such a field is required even if Optional. [V055] takes no edits.
	Merge string `json:"merge,omitempty"`
	// Unique refuses a value, other than null, that another row has. A create gets 409
	// entity_already_exists, and an update 409 unique_violation. The schema route does not show it.
	Unique bool `json:"-"`
	// Default is the JSON value that the database gives the field when a create leaves it out.
	// The schema route shows such a field as required, and does not show the default.
	Default any `json:"-"`
}

// Relation links a [Model] to another.
type Relation struct {
	Type       string `json:"type"` // "belongsTo", "hasMany" or "hasOne"
	Target     string `json:"target"`
	ForeignKey string `json:"foreignKey"`
}

// WithSchema declares models in full; once one is declared, other models are
// refused. Every route knows a model by its key and by its typename.
// [ReadSchema] gives the models of a saved schema.
// It panics on a model without a key, or on an unknown type or merge kind.
func WithSchema(models ...Model) Option {
	if err := checkModels(models); err != nil {
		panic("ablotest: WithSchema: " + err.Error())
	}
	models = slices.Clone(models)
	for i, m := range models {
		models[i].Fields, models[i].Relations = maps.Clone(m.Fields), maps.Clone(m.Relations)
		for name, f := range m.Fields {
			f.Optional = f.Optional && f.Merge == "" // Ablo requires every text and counter field
			models[i].Fields[name] = f
		}
	}
	return func(c *config) { c.models = append(c.models, models...) }
}

func checkModels(models []Model) error {
	for _, m := range models {
		if m.Key == "" {
			return errors.New("a model has no Key")
		}
		if m.Subject != nil && (m.Subject.Field == "" || m.Subject.Group == "") {
			return fmt.Errorf("the subject of %s needs a Field and a Group", m.Key)
		}
		for name, f := range m.Fields {
			if !slices.Contains([]string{"", "string", "number", "boolean", "date", "enum", "json"}, f.Type) ||
				(f.Merge != "" && mergeKinds[f.Merge].marker == "") {
				return fmt.Errorf("field %q of %s has an unknown Type %q or Merge %q", name, m.Key, f.Type, f.Merge)
			}
			if _, err := json.Marshal(f.Default); err != nil {
				return fmt.Errorf("field %q of %s has a Default that is not JSON: %w", name, m.Key, err)
			}
			if slices.ContainsFunc(f.NumberEnum, func(n float64) bool { return math.IsNaN(n) || math.IsInf(n, 0) }) {
				return fmt.Errorf("field %q of %s has an enum member that is not finite", name, m.Key)
			}
		}
	}
	return nil
}

// noteType widens a column's type to hold a value.
func (c *column) noteType(raw json.RawMessage) {
	seen := "number"
	switch raw[0] {
	case 'n':
		return
	case '"':
		seen = "string"
	case 't', 'f':
		seen = "boolean"
	case '{', '[':
		seen = "json"
	}
	if c.seenType != "" && c.seenType != seen {
		seen = "json"
	}
	c.seenType = seen
}

// describe returns a table's model, with what was not declared filled in from its rows.
func (s *Server) describe(t *table) Model {
	m := t.model
	m.Subject = nil // Guess: the route is not known to name subjects.
	m.Fields = map[string]Field{}
	for name, c := range t.columns {
		f, declared := t.model.Fields[name]
		if !declared && (t.closed || name == "id") {
			continue
		}
		f.Type, f.Optional = cmp.Or(f.declaredType(), c.seenType, "json"), f.Optional && f.Default == nil || !declared
		if s.legacy() {
			f.Merge = ""
		}
		m.Fields[name] = f
	}
	return m
}

// inheritSchema gives a new branch the models that its parent has learned from rows. Every branch has the declared ones.
func (s *Server) inheritSchema(parent *Server) {
	if len(s.config.models) > 0 {
		return
	}
	for _, theirs := range parent.tables {
		if !theirs.inUse() {
			continue
		}
		ours := s.addTable(theirs.model)
		ours.inherited = true
		for name, c := range theirs.columns {
			ours.column(name).seenType = c.seenType
		}
	}
}

// inUse reports whether a model that was not declared belongs in the schema.
func (t *table) inUse() bool { return t.inherited || len(t.visible)+len(t.queued) > 0 }

type shownModel struct {
	Model
	Hash     string          `json:"hash"`
	Conflict json.RawMessage `json:"conflict,omitempty"` // 0.55
}

func contentHash[T Model | []shownModel](content T) string {
	encoded, _ := json.Marshal(content) // it holds only text, booleans and finite numbers
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

// With no declared models, the schema is that of the rows written so far.
func (s *Server) getSchema(*call) (any, *refusal) {
	models := []shownModel{}
	for name, t := range s.tables {
		unused := len(s.config.models) == 0 && !t.inUse()
		if unused || name != strings.ToLower(t.model.Key) {
			continue
		}
		shown := shownModel{Model: s.describe(t)}
		shown.Hash = contentHash(shown.Model)
		if s.legacy() {
			shown.Conflict = json.RawMessage("null")
		}
		models = append(models, shown)
	}
	slices.SortFunc(models, func(a, b shownModel) int { return strings.Compare(a.Key, b.Key) })
	reply := object{"active": len(models) > 0, "environment": "sandbox", "project": "proj_ablotest", "models": models}
	if len(models) > 0 {
		reply["schemaId"], reply["version"] = "schema_ablotest", 1
		reply["hash"], reply["pushedAt"] = contentHash(models), s.clock.iso(s.clock.origin)
	}
	return reply, nil
}
