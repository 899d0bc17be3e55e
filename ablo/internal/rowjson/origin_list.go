package rowjson

import (
	"bytes"
	"slices"
	"strings"
)

// pairElements finds origins for the elements of a list that memory did not explain.
func (m memory) pairElements(before, after *node) error {
	if err := pairEqualElements(before, after); err != nil {
		return err
	}
	var keys *keyIndex
	for i, element := range after.children {
		switch {
		case element.origin != nil || element.isScalar():
		case element.isRecord():
			if keys == nil {
				keys = &keyIndex{indexKeys(before), indexKeys(after)}
			}
			keys.pair(element)
		// A list or a map owns no unseen members. Its origin only says where to look for its records.
		case m[element.address] != nil:
			pair(m[element.address], element)
		case i < len(before.children) && len(before.children) == len(after.children) && element.isList():
			pair(before.children[i], element)
		}
	}
	return nil
}

// twins are the elements of a list, before and after the edit, that have one value and no pair yet.
type twins struct{ before, after []*node }

func pairEqualElements(before, after *node) error {
	var groups []*twins
	byValue := map[string]*twins{}
	for _, element := range after.children {
		if element.origin != nil {
			continue
		}
		group := byValue[string(element.raw)]
		if group == nil {
			group = new(twins)
			byValue[string(element.raw)] = group
			groups = append(groups, group)
		}
		group.after = append(group.after, element)
	}
	for _, element := range before.children {
		if group := byValue[string(element.raw)]; group != nil && element.heir == nil {
			group.before = append(group.before, element)
		}
	}

	var hidden *node // an element that only unseen members tell from its twin
	for _, group := range groups {
		i := slices.IndexFunc(group.before, func(n *node) bool { return n.holdsUnseen })
		switch {
		case i < 0:
		case len(group.after) > len(group.before), len(group.after) < len(group.before) && group.differInStorage():
			return cannotFollow(group.before[i], "nothing that the type sees tells it from another element")
		case group.differInStorage():
			hidden = group.before[i]
		}
		group.pair()
	}
	if hidden != nil && isReordered(before, after) {
		return cannotFollow(hidden, "nothing that the type sees tells it from another element")
	}
	return nil
}

func (t *twins) differInStorage() bool {
	first := t.before[0].stored
	return slices.ContainsFunc(t.before, func(n *node) bool {
		return n.stored == nil || first == nil || !bytes.Equal(n.stored.raw, first.raw)
	})
}

// pair keeps twins in their order. If their number changed, those that stayed in place go first.
func (t *twins) pair() {
	left := t.before
	if len(t.before) != len(t.after) {
		left = nil
		for _, before := range t.before {
			i, stayed := slices.BinarySearchFunc(t.after, before.index, func(n *node, index int) int { return n.index - index })
			if stayed {
				pair(before, t.after[i])
			} else {
				left = append(left, before)
			}
		}
	}
	for _, after := range t.after {
		if after.origin == nil && len(left) > 0 {
			pair(left[0], after)
			left = left[1:]
		}
	}
}

// isReordered reports whether any two elements of the list have changed places.
func isReordered(before, after *node) bool {
	last := -1
	for _, element := range after.children {
		if element.origin == nil || element.origin.parent != before {
			continue
		}
		if element.origin.index < last {
			return true
		}
		last = element.origin.index
	}
	return false
}

// key is a member's name and value, where that value could identify a record.
type key struct{ name, value string }

// keyIndex finds the element that has a key, before and after the edit. The element is nil if several have.
type keyIndex struct{ before, after map[key]*node }

func indexKeys(list *node) map[key]*node {
	index := map[key]*node{}
	for _, element := range list.children {
		for _, member := range element.children {
			k, ok := keyOf(member)
			if _, repeated := index[k]; ok && repeated {
				index[k] = nil
			} else if ok {
				index[k] = element
			}
		}
	}
	return index
}

// keyOf leaves out values with an address, which memory has already judged,
// and values too common to identify anything.
func keyOf(member *node) (key, bool) {
	k := key{member.name, string(member.raw)}
	common := slices.Contains([]string{"null", "true", "false", `""`}, k.value) || k.value == "0" && !isID(member)
	return k, member.isScalar() && member.address == (address{}) && !common
}

func isID(member *node) bool { return strings.EqualFold(member.name, "id") }

// pair follows an edited record by a key that it alone has kept.
func (keys *keyIndex) pair(after *node) {
	if after.byPointer {
		return // an edit would have kept the pointer
	}
	hasID := slices.ContainsFunc(after.children, isID)
	for _, member := range after.children {
		k, ok := keyOf(member)
		before := keys.before[k]
		if !ok || before == nil || before.heir != nil || keys.after[k] != after {
			continue
		}
		if isID(member) || !hasID && identifies(member, before) {
			pair(before, after)
			return
		}
	}
}

// identifies reports whether a member that a record has kept outweighs what it has lost.
// Text names a thing, while a number only measures it.
func identifies(kept, before *node) bool {
	if kept.isString() {
		lostText := func(member *node) bool { return member.isString() && member.address != (address{}) }
		return !slices.ContainsFunc(before.children, lostText)
	}
	return !hasText(before) && before.index == kept.parent.index
}

func hasText(record *node) bool { return len(textsIn(record)) > 0 }

// textsIn returns the strings in a record and in the records that it holds, dates aside.
func textsIn(record *node) (texts []string) {
	for _, member := range record.children {
		switch {
		case member.isRecord():
			texts = append(texts, textsIn(member)...)
		case member.isString() && len(member.raw) > len(`""`) && member.goType != timeType:
			texts = append(texts, string(member.raw))
		}
	}
	return texts
}
