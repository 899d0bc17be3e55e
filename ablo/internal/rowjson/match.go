package rowjson

import (
	"bytes"
	"slices"
)

// match finds the origin of each value in the row after an edit, or refuses the edit.
func match(before, after *node) error {
	for _, step := range []func(before, after *node) error{pair, pairPointers, pairMoved, checkTakenKeys, checkLost, pairRest} {
		if err := step(before, after); err != nil {
			return err
		}
	}
	markIntact(after)
	return nil
}

// pair makes before the origin of after, and goes on to what they hold.
func pair(before, after *node) error {
	if before.heir != nil && before.holdsUnseen {
		return inDoubt(before, "the edit copied it")
	}
	before.heir, after.origin = after, before
	if before.isList() && after.isList() {
		return pairElements(before, after)
	}
	for _, member := range after.children {
		if was := before.member(member.name); after.isObject() && staysInPlace(was, member) {
			if err := pair(was, member); err != nil {
				return err
			}
		}
	}
	return nil
}

// staysInPlace reports whether a struct's field or a map's entry still holds the value that it held.
func staysInPlace(before, after *node) bool {
	if before == nil || after.origin != nil || after.pointer != nil || before.isRecord() != after.isRecord() {
		return false
	}
	if !after.isRecord() {
		return true
	}
	was, is := before.key(), after.key()
	return was == is || !was.declared || !is.declared
}

// pairPointers pairs the records whose pointer the caller kept, wherever it is now.
func pairPointers(before, after *node) error {
	byPointer := map[any]*node{}
	for n := range before.inner() {
		if n.pointer != nil {
			byPointer[n.pointer] = n
		}
	}
	for n := range after.inner() {
		if was := byPointer[n.pointer]; was != nil {
			if err := pair(was, n); err != nil {
				return err
			}
		}
	}
	return nil
}

func pairElements(before, after *node) error {
	isPointer := func(n *node) bool { return n.pointer != nil }
	was := slices.DeleteFunc(slices.Clone(before.children), isPointer)
	is := slices.DeleteFunc(unpaired(after.children), isPointer)
	if err := pairByKey(was, is); err != nil {
		return err
	}
	return checkOrderOfTwins(before, after)
}

// pairMoved pairs the records that left one place with those that turned up in
// another. It starts with the outermost, which bring their contents with them.
func pairMoved(before, after *node) error {
	gone := map[key][]*node{}
	for n := range before.inner() {
		if n.heir == nil && n.isRecord() {
			gone[n.key()] = append(gone[n.key()], n)
		}
	}
	for level := after.children; len(level) > 0 && len(gone) > 0; {
		var arrived, next []*node
		for _, n := range level {
			if n.origin == nil && n.isRecord() && n.pointer == nil && !n.omitted {
				arrived = append(arrived, n)
			}
			next = append(next, n.children...)
		}
		for _, g := range groupBy(nil, arrived, (*node).key) {
			if err := pairByKey(gone[g.after[0].key()], g.after); err != nil {
				return err
			}
		}
		level = next
	}
	return nil
}

// pairByKey pairs the values that have the same key. Those that share a key, or have none, must be equal as well.
func pairByKey(before, after []*node) error {
	for _, g := range groupBy(before, after, (*node).key) {
		var err error
		if len(g.before) == 1 && len(g.after) == 1 && g.after[0].key().text != "" {
			err = pair(g.before[0], g.after[0])
		} else {
			err = pairEqual(g)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pairEqual pairs those values of one key that the edit left as they were.
func pairEqual(sameKey *group) error {
	for _, twins := range groupBy(sameKey.before, sameKey.after, (*node).spelling) {
		added, removed := len(twins.after) > len(twins.before), len(twins.after) < len(twins.before)
		if owner := firstOwner(twins.before); owner != nil && (added || removed && differInStorage(twins.before)) {
			return inDoubt(owner, "nothing that the type sees tells it from another element")
		}
		for i := range min(len(twins.before), len(twins.after)) {
			if err := pair(twins.before[i], twins.after[i]); err != nil {
				return err
			}
		}
	}
	// If one of them changed, another may have changed into its old value.
	changed := len(unpaired(sameKey.before)) > 0 && len(unpaired(sameKey.after)) > 0
	if owner := firstOwner(sameKey.before); changed && owner.isRecord() {
		return inDoubt(owner, "it has no key of its own")
	}
	return nil
}

// pairRest pairs the remaining elements of each list in order, where no unseen member is at stake.
// An element whose key was edited thereby keeps its nulls and the stored spelling of its other members.
func pairRest(_, after *node) error {
	for list := range after.inner() {
		if !list.isList() || !list.origin.isList() {
			continue
		}
		was, is := unpaired(list.origin.children), unpaired(list.children)
		if len(was) != len(is) {
			continue
		}
		for i := range was {
			if was[i].holdsUnseen || is[i].pointer != nil || is[i].isScalar() || dropsMember(was[i], is[i]) {
				continue
			}
			if err := pair(was[i], is[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropsMember reports whether omitempty leaves out of after a member that before has.
// Pairing the two would write that member as zero, which is wrong if after is a new value.
func dropsMember(before, after *node) bool {
	return slices.ContainsFunc(after.children, func(member *node) bool {
		was := before.member(member.name)
		return was != nil && (member.omitted && !was.omitted || dropsMember(was, member))
	})
}

func markIntact(n *node) {
	for _, child := range n.children {
		markIntact(child)
	}
	n.intact = n.origin != nil && n.equals(n.origin) &&
		slices.EqualFunc(n.origin.children, n.children, func(before, after *node) bool { return after.isStill(before) })
}

// isStill reports whether n is what before was, untouched.
func (n *node) isStill(before *node) bool { return n != nil && n.intact && n.origin == before }

func unpaired(nodes []*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.origin != nil || n.heir != nil })
}

// firstOwner returns the first value that holds unseen members, or nil.
func firstOwner(nodes []*node) *node {
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.holdsUnseen }); i >= 0 {
		return nodes[i]
	}
	return nil
}

func differInStorage(twins []*node) bool {
	first := twins[0].stored
	return slices.ContainsFunc(twins, func(n *node) bool {
		return n.stored == nil || first == nil || !bytes.Equal(n.stored.raw, first.raw)
	})
}
