package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var initialisms = []string{"API", "CSS", "HTML", "HTTP", "HTTPS", "ID", "IP", "JSON", "SKU", "SQL", "TTL", "UI", "URI", "URL", "UUID", "XML"}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// pascal turns "owner_id" and "ownerId" into "OwnerID". The result may be empty.
func pascal(name string) string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsMark(r) {
			continue // an identifier cannot hold a combining accent, and it ends no word
		}
		if unicode.IsUpper(r) && !unicode.IsUpper(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		last = r
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !isAlphanumeric(r) })
	for i, word := range words {
		words[i] = strings.ToUpper(word)
		if !slices.Contains(initialisms, words[i]) {
			first, size := utf8.DecodeRuneInString(word)
			words[i] = string(unicode.ToUpper(first)) + word[size:]
		}
	}
	return strings.Join(words, "")
}

// exported is pascal, with an X in front of what has no capital to start with.
func exported(name string) string {
	name = pascal(name)
	if first, _ := utf8.DecodeRuneInString(name); !unicode.IsUpper(first) {
		return "X" + name
	}
	return name
}

// spelled keeps name as it is, with a hex code for what an identifier cannot hold.
func spelled(name string) string {
	var b strings.Builder
	for _, r := range name {
		if isAlphanumeric(r) || r == '_' {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "x%x", r)
		}
	}
	return b.String()
}

// A request asks for a Go name for one thing in the schema.
type request struct {
	dst             *string
	plain, fallback string
	what            string
}

// A scope maps each Go name in use to what it stands for.
type scope map[string]string

// grant gives each request its plain name. When several want one name all get their fallback, so
// that a new field breaks the build and cannot take over another's name in silence.
func (s scope) grant(requests []request) error {
	wanted := map[string]int{}
	for _, r := range requests {
		wanted[r.plain]++
	}
	for _, r := range requests {
		name := r.plain
		if wanted[name] > 1 || s[name] != "" {
			name = r.fallback
		}
		if other := s[name]; other != "" {
			return fmt.Errorf("%s and %s would both be named %s: leave one out with -skip", other, r.what, name)
		}
		s[name], *r.dst = r.what, name
	}
	return nil
}

// assignNames names structs, then constructors, enum types and constants, since later names are built on earlier ones.
func assignNames(models []*model) error {
	pkg := scope{}
	for _, rank := range []func(*model) []request{structName, constructorName, enumNames, constantNames, fieldSetName} {
		var requests []request
		for _, m := range models {
			requests = append(requests, rank(m)...)
		}
		if err := pkg.grant(requests); err != nil {
			return err
		}
	}
	for _, m := range models {
		if err := (scope{"ID": "the row id"}).grant(memberNames(m)); err != nil {
			return err
		}
	}
	return nil
}

func structName(m *model) []request {
	name := exported(m.typename)
	return []request{{&m.Name, name, name + "_" + spelled(m.Key), m.what}}
}

func constructorName(m *model) []request {
	return []request{{&m.Constructor, "New" + m.Name + "Model", "New_" + m.Name, "the constructor of " + m.what}}
}

func fieldSetName(m *model) []request {
	return []request{{&m.FieldSet, m.Name + "Fields", m.Name + "_Fields", "the typed fields of " + m.what}}
}

func memberNames(m *model) (requests []request) {
	for _, f := range m.Fields {
		if f.Key != idKey {
			name := exported(f.Key)
			requests = append(requests, request{&f.Name, name, name + "_" + spelled(f.Key), f.what})
		}
	}
	return requests
}

func enumNames(m *model) (requests []request) {
	for _, f := range m.Fields {
		if f.EnumOf != "" {
			requests = append(requests, under(m.Name, f.Key, &f.Type, "the type of "+f.what))
		}
	}
	return requests
}

func constantNames(m *model) (requests []request) {
	for _, f := range m.Fields {
		requests = append(requests, under(m.Name+"Field", f.Key, &f.Constant, f.what))
		for _, v := range f.Values {
			requests = append(requests, under(f.Type, v.Text, &v.Name, fmt.Sprintf("value %q of %s", v.Text, f.what)))
		}
	}
	return requests
}

func under(owner, name string, dst *string, what string) request {
	return request{dst, owner + pascal(name), owner + "_" + spelled(name), what}
}
