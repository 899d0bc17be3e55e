package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo"
)

// table is a model with what the schema says of it.
type table struct {
	*ablo.Model[json.RawMessage]
	fields map[string]ablo.SchemaField // always has id
	names  []string                    // id, then the rest in order
	// declared is false where the schema lists no fields, so that any field may be written.
	declared bool
	// spellings are the names by which the user and the schema call the model, the user's first.
	spellings []string
	// defaulted are the fields that the database fills. A row with no value for one leaves it out.
	defaulted []string
}

func openTable(ctx context.Context, name string) (*table, error) {
	client, err := ablo.NewClient()
	if err != nil {
		return nil, err
	}
	schema, err := client.Schema(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	t := &table{Model: ablo.NewModel[json.RawMessage](client, name), fields: map[string]ablo.SchemaField{}, spellings: []string{name}}
	at := slices.IndexFunc(schema.Models, func(m ablo.SchemaModel) bool { return strings.EqualFold(name, m.Key) })
	if at < 0 {
		at = slices.IndexFunc(schema.Models, func(m ablo.SchemaModel) bool { return strings.EqualFold(name, m.Typename) })
	}
	if at >= 0 {
		model := schema.Models[at]
		t.Model = ablo.NewModel[json.RawMessage](client, model.Key)
		t.spellings = append(t.spellings, model.Key, model.Typename)
		maps.Copy(t.fields, model.Fields)
	} else if _, err := t.List(ctx, ablo.Query{Limit: 1}); err != nil {
		// Only the server can tell a misspelt name from a model that needs no schema.
		return nil, err
	}
	delete(t.fields, "id")
	t.declared = len(t.fields) > 0
	t.names = append([]string{"id"}, slices.Sorted(maps.Keys(t.fields))...)
	t.fields["id"] = ablo.SchemaField{Type: "string", IsOptional: true}
	return t, nil
}

var wordBreaks = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "", "\r", "", "\n", "")

// fold makes "Due at", "due_at" and "dueAt" the same.
func fold(name string) string { return strings.ToLower(wordBreaks.Replace(strings.TrimSpace(name))) }

// fieldNamed returns the one field that a heading can mean.
func (t *table) fieldNamed(heading string) (name string, err error) {
	heading = strings.TrimSpace(heading)
	if _, exact := t.fields[heading]; exact {
		return heading, nil
	}
	alike := slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return fold(name) != fold(heading) })
	switch {
	case len(alike) == 1:
		return alike[0], nil
	case !t.declared && strings.Contains(heading, "\n"):
		return strings.Join(strings.Fields(heading), " "), nil
	case !t.declared:
		return heading, nil
	}
	return "", t.noSuchField(heading)
}

func (t *table) noSuchField(name string) error {
	return fmt.Errorf("%s has no field %.60q; it has %s", t.Name(), name, strings.Join(t.names, ", "))
}

// markDefaulted takes the values of --has-default. The schema does not report a default, and calls such a field required.
func (t *table) markDefaulted(headings []string) error {
	for _, heading := range headings {
		name, err := t.fieldNamed(heading)
		if err != nil {
			return fmt.Errorf("--has-default: %w", err)
		}
		if name == "id" {
			return errors.New("--has-default does not take id: a row without one is given one")
		}
		field := t.fields[name]
		field.IsOptional = true
		t.fields[name] = field
		t.defaulted = append(t.defaulted, name)
	}
	return nil
}

// required lists the fields that a new row must have.
func (t *table) required() []string {
	return slices.DeleteFunc(slices.Clone(t.names), func(name string) bool { return t.fields[name].IsOptional })
}
