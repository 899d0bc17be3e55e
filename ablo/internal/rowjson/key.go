package rowjson

import (
	"reflect"
	"strings"
)

// key is what a value is known by before and after an edit.
type key struct {
	goType reflect.Type
	// text spells the members that make up the key. It is empty if the value has none.
	text string
	// declared says that the key is a tagged field or an id, so that an edit of other text leaves it alone.
	declared bool
}

// key returns an object's fields that are tagged ablo:"key", else its id, else all its text together.
func (n *node) key() key {
	if !n.isObject() {
		return key{}
	}
	var k key
	if n.isRecord() {
		k.goType = n.goType
	}
	for _, f := range fieldsOf(n.goType) {
		if f.role == "key" {
			k.text += spellMember(n.member(f.name))
		}
	}
	for _, member := range n.children {
		if k.text == "" && strings.EqualFold(member.name, "id") {
			k.text = spellMember(member)
		}
	}
	k.declared = k.text != ""
	if !k.declared {
		k.text = string(appendText(nil, n))
	}
	return k
}

// spellMember returns nothing for a member that is not set, since that identifies nothing.
func spellMember(member *node) string {
	if member == nil || member.omitted || member.isNull() || string(member.raw) == `""` {
		return ""
	}
	return string(member.quotedName) + string(member.raw)
}

// appendText adds the strings of an object and of the structs that it holds by value. A time is not text.
func appendText(text []byte, object *node) []byte {
	for _, member := range object.children {
		switch {
		case member.isRecord() && member.pointer == nil:
			text = appendText(text, member)
		case member.isString() && member.goType != timeType:
			text = append(text, spellMember(member)...)
		}
	}
	return text
}

// group holds values from before and after an edit that have something in common.
type group struct{ before, after []*node }

// groupBy sorts values by a property. It leaves out the groups that have no value after the edit.
func groupBy[P comparable](before, after []*node, property func(*node) P) []*group {
	var groups []*group
	byProperty := make(map[P]*group, len(after))
	for _, n := range after {
		p := property(n)
		if byProperty[p] == nil {
			byProperty[p] = new(group)
			groups = append(groups, byProperty[p])
		}
		byProperty[p].after = append(byProperty[p].after, n)
	}
	for _, n := range before {
		if g := byProperty[property(n)]; g != nil {
			g.before = append(g.before, n)
		}
	}
	return groups
}
