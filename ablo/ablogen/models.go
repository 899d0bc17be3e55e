package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

const (
	idKey = "id"

	// tagPunctuation is what encoding/json takes in a name besides letters and
	// digits. It ignores any other name in silence.
	tagPunctuation = "!#$%&()*+-./:;<=>?@[]^_{|}~ "
)

// model feeds the template. Key is spelled as in the schema. The field named
// what is how error messages refer to the model.
type model struct {
	Key, Name, Constructor, FieldSet string
	Fields                           []*field
	Undeclared                       bool // the schema lists no fields
	typename, what                   string
}

// A plan gathers what the flags ask for, and the packages that the fields need.
type plan struct {
	skipped, defaulted nameList
	// unusedTypes loses each choice as its field is met.
	unusedTypes typeChoices
	imports     imports
}

// nameList holds the names given to a flag, and whether each has matched.
type nameList map[string]bool

func listOf(names []string) nameList {
	list := nameList{}
	for _, name := range names {
		list[name] = false
	}
	return list
}

func (s nameList) take(name string) bool {
	_, listed := s[name]
	if listed {
		s[name] = true
	}
	return listed
}

// planModels puts the models in a fixed order and reports every one that Go cannot express.
func planModels(declared []api.SchemaModel, c config, used imports) ([]*model, error) {
	p := plan{listOf(c.skip), listOf(c.defaulted), maps.Clone(c.types), used}
	declared = slices.SortedFunc(slices.Values(declared), func(a, b api.SchemaModel) int { return cmp.Compare(a.Key, b.Key) })
	var models []*model
	var faults []error
	for i, d := range declared {
		switch {
		case p.skipped.take(d.Key):
		case d.Key == "":
			faults = append(faults, fmt.Errorf(`a model has the key "" (typename %q)`, d.Typename))
		case i > 0 && d.Key == declared[i-1].Key:
			faults = append(faults, fmt.Errorf("model %q is listed twice", d.Key))
		default:
			m, err := p.model(d)
			models, faults = append(models, m), append(faults, err)
		}
	}
	for _, name := range c.skip {
		if !p.skipped[name] {
			faults = append(faults, fmt.Errorf("-skip %q matches no model key and no field of a kept model", name))
		}
	}
	for _, name := range c.defaulted {
		if !p.defaulted[name] {
			faults = append(faults, fmt.Errorf("-has-default %q matches no kept field other than an id: write it as model.field", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.unusedTypes)) {
		faults = append(faults, fmt.Errorf("-type %q matches no kept field other than an id", name))
	}
	return models, errors.Join(faults...)
}

func (p plan) model(d api.SchemaModel) (*model, error) {
	m := &model{Key: d.Key, Undeclared: len(d.Fields) == 0, typename: cmp.Or(d.Typename, d.Key), what: fmt.Sprintf("model %q", d.Key)}
	describe := func(key string) string { return fmt.Sprintf("field %q of %s", key, m.what) }
	m.Fields = []*field{{Key: idKey, Name: "ID", Type: "string", Kind: "IDField", OmitZero: true, what: describe(idKey)}}
	var faults []error
	var leftOut []string
	for _, key := range slices.Sorted(maps.Keys(d.Fields)) {
		switch path := d.Key + "." + key; {
		case key == idKey:
		case p.skipped.take(path):
			leftOut = append(leftOut, key)
		case !fitsTag(key):
			faults = append(faults, fmt.Errorf("%s: a json tag cannot hold this name; leave it out with -skip %q", describe(key), path))
		case d.Fields[key].Type == "":
			faults = append(faults, fmt.Errorf("%s has no type", describe(key)))
		default:
			f, err := p.field(path, key, d.Fields[key], describe(key))
			if err != nil {
				faults = append(faults, err)
				continue
			}
			m.Fields = append(m.Fields, f)
		}
	}
	for _, key := range leftOut {
		if i := slices.IndexFunc(m.Fields, func(f *field) bool { return strings.EqualFold(f.Key, key) }); i >= 0 {
			faults = append(faults, fmt.Errorf("%s cannot be skipped: decoding ignores case and would read it into %q", describe(key), m.Fields[i].Key))
		}
	}
	return m, errors.Join(faults...)
}

// field plans a field as the flags ask. The schema does not report a default, and calls such a field required.
func (p plan) field(path, key string, d api.SchemaField, what string) (*field, error) {
	if p.defaulted.take(path) {
		if d.Merge == api.FieldMergeText || d.Merge == api.FieldMergeCounter {
			return nil, fmt.Errorf("%s merges edits, so a create must give its first value: leave out -has-default", what)
		}
		// Guess: the server lets a create omit it. If not, the create is refused.
		// A pointer tells a value that is unset from a zero that is meant.
		d.IsOptional = true
	}
	return planField(key, d, what, p.takeType(path), p.imports)
}

func fitsTag(key string) bool {
	return key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune(tagPunctuation, r)
	})
}

func (p plan) takeType(path string) *typeChoice {
	choice, chosen := p.unusedTypes[path]
	if !chosen {
		return nil
	}
	delete(p.unusedTypes, path)
	return &choice
}
