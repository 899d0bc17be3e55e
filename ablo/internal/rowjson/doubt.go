package rowjson

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// inDoubt refuses an edit that might part a value from its unseen members.
func inDoubt(before *node, why string) error {
	return &FieldError{before.path(), fmt.Errorf(
		"it has stored members that %v lacks (%s), and %s: tag a field that identifies it with `ablo:\"key\"`, "+
			"add the members to the type, or replace the whole field with Update",
		before.goType, strings.Join(unseenNames(before), ", "), why)}
}

// unseenNames lists the first few members in before that its type lacks.
func unseenNames(before *node) (names []string) {
	const most = 5
	for n := range before.stored.all() {
		if n.seenAs == nil && n.name != "" && len(names) < most && !slices.Contains(names, fmt.Sprintf("%.40q", n.name)) {
			names = append(names, fmt.Sprintf("%.40q", n.name))
		}
	}
	return names
}

// checkOrderOfTwins refuses to reorder a list in which only unseen members tell two elements apart.
func checkOrderOfTwins(before, after *node) error {
	var origins []*node
	for _, element := range after.children {
		if element.origin != nil && element.origin.parent == before && element.pointer == nil {
			origins = append(origins, element.origin)
		}
	}
	if !before.holdsUnseen || slices.IsSortedFunc(origins, func(a, b *node) int { return a.index - b.index }) {
		return nil
	}
	for _, twins := range groupBy(nil, origins, (*node).spelling) {
		if owner := firstOwner(twins.after); owner != nil && differInStorage(twins.after) {
			return inDoubt(owner, "nothing that the type sees tells it from another element")
		}
	}
	return nil
}

// checkTakenKeys refuses an edit in which a record kept its place or its pointer,
// but took the key that another gave up. The caller may have moved that one here.
func checkTakenKeys(before, _ *node) error {
	if !before.holdsUnseen {
		return nil
	}
	var gaveUp, took []*node
	for n := range before.inner() {
		if !n.isRecord() || n.heir != nil && (n.equals(n.heir) || n.looks() == n.heir.looks()) {
			continue
		}
		gaveUp = append(gaveUp, n)
		if n.heir != nil {
			took = append(took, n.heir)
		}
	}
	for _, g := range groupBy(gaveUp, took, (*node).looks) {
		if len(g.before) == 0 {
			continue
		}
		owner := firstOwner(g.before)
		for _, taker := range g.after {
			other := g.before[0]
			// Counting up makes one record take the numbers of the next, so only an exchange of numbers is suspect.
			if taker.key().text == "" && other.heir != nil && !other.heir.equals(taker.origin) {
				continue
			}
			if suspect := firstOwner([]*node{taker.origin, cmp.Or(owner, other)}); suspect != nil {
				return inDoubt(suspect, "the edit moved values between it and another")
			}
		}
	}
	return nil
}

// looks returns a record's key, or its whole value if it has no key.
func (n *node) looks() key {
	k := n.key()
	if k.text == "" {
		k.text = n.spelling()
	}
	return k
}

// stray is a value that has no counterpart on the other side of the edit.
type stray struct {
	*node
	// enclosed says that it lies in a stray whose pointer or declared key shows that it was removed or added whole.
	enclosed bool
}

func appendStrays(found []stray, n *node, enclosed bool) []stray {
	if n.origin == nil && n.heir == nil && !n.isScalar() {
		found = append(found, stray{n, enclosed})
		enclosed = enclosed || n.pointer != nil || n.key().declared
	}
	for _, child := range n.children {
		found = appendStrays(found, child, enclosed)
	}
	return found
}

// checkLost refuses an edit in which a value with unseen members is gone and
// one of its type is new, since the caller may have edited one into the other.
func checkLost(before, after *node) error {
	if !before.holdsUnseen {
		return nil
	}
	added, addedAlone, copies := map[reflect.Type]bool{}, map[reflect.Type]bool{}, map[key]bool{}
	for _, n := range appendStrays(nil, after, false) {
		if n.pointer != nil {
			copies[key{goType: n.goType, text: n.spelling()}] = true
		} else if !n.omitted {
			added[n.goType] = true
			addedAlone[n.goType] = addedAlone[n.goType] || !n.enclosed
		}
	}
	for _, n := range appendStrays(nil, before, false) {
		switch {
		case !n.unseen || !n.isRecord() && n.frozen == "":
		case copies[key{goType: n.goType, text: n.spelling()}]:
			return inDoubt(n.node, "the edit put an equal copy behind a new pointer, which would drop them (keep the pointer)")
		case n.pointer != nil || n.key().declared:
		case addedAlone[n.goType] || added[n.goType] && !n.enclosed:
			return inDoubt(n.node, "there is no telling whether the edit changed it or replaced it")
		}
	}
	return nil
}
