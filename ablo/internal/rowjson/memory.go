package rowjson

import "slices"

// memory finds the node before the edit that pointed to an address. The node is nil if several did.
type memory map[address]*node

func remember(before *node) memory {
	m := memory{}
	for n := range before.all() {
		if n.address == (address{}) {
			continue
		}
		if _, shared := m[n.address]; shared {
			m[n.address] = nil
		} else {
			m[n.address] = n
		}
	}
	return m
}

// sources returns the records before the edit that a record after it shares memory with.
// Slices, maps and pointers in it count only where there is no text to go by,
// since decoding into a value fills them anew without moving them.
func (m memory) sources(record *node) []*node {
	if byText := m.sharing(record, (*node).isString); len(byText) > 0 {
		return byText
	}
	return slices.DeleteFunc(m.sharing(record, func(*node) bool { return true }), hasText)
}

// sharing returns the records that had record's own pointer, or the memory of one of the members that count.
func (m memory) sharing(record *node, counts func(member *node) bool) (sources []*node) {
	add := func(source *node) {
		// The row itself has no parent. It is its own origin, and nothing else's.
		if source.isObject() && source.parent != nil && source.goType == record.goType && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	add(m[record.address])
	for _, member := range record.children {
		var olds []*node
		if member.isRecord() && !member.byPointer { // a struct in a struct is copied with it
			olds = m.sharing(member, counts)
		} else if counts(member) {
			olds = []*node{m[member.address]}
		}
		for _, old := range olds {
			if old != nil && old.name == member.name {
				add(old.parent)
			}
		}
	}
	return sources
}

// pairRecords gives an origin to each record that shares memory with one from before the edit.
func (m memory) pairRecords(after *node) error {
	var records []*node
	sources, taken := map[*node][]*node{}, map[*node]bool{}
	for n := range after.all() {
		if n == after || !n.isRecord() {
			continue
		}
		if found := m.sources(n); len(found) > 0 {
			records = append(records, n)
			sources[n] = found
			taken[found[0]] = taken[found[0]] || len(found) == 1
		}
	}

	// A record that was given a field of another has two sources, and the other accounts for one of them.
	chosen, heirs := map[*node]*node{}, map[*node]int{}
	for _, n := range records {
		left := sources[n]
		if len(left) > 1 {
			left = slices.DeleteFunc(slices.Clone(left), func(source *node) bool { return taken[source] })
		}
		if len(left) == 1 {
			chosen[n] = left[0]
			heirs[left[0]]++
		}
	}

	for _, n := range records {
		if origin := chosen[n]; origin != nil && heirs[origin] == 1 {
			pair(origin, n)
		} else if i := slices.IndexFunc(sources[n], func(source *node) bool { return source.holdsUnseen }); i >= 0 {
			return cannotFollow(sources[n][i], "the edit copied it, or mixed it with another")
		}
	}
	return nil
}

// checkSiblings refuses an edit after which a record in n has the origin of one
// record and the looks of another. Decoding into a value does that, for it reuses pointers.
func checkSiblings(n *node) error {
	if n.origin == nil || !n.origin.holdsUnseen {
		return nil
	}
	var owners map[key]*node
	for _, record := range n.children {
		if record.intact || record.origin == nil || !record.isRecord() {
			continue
		}
		if owners == nil {
			owners = indexLooks(n.origin)
		}
		other := lookAlike(record, owners)
		if other == nil || other.goType != record.goType {
			continue
		}
		for _, suspect := range []*node{record.origin, other} {
			if suspect.holdsUnseen {
				return cannotFollow(suspect, "the edit mixed its values with another's")
			}
		}
	}
	return nil
}

// indexLooks finds a container's records by their whole value, their id and each of their texts.
func indexLooks(container *node) map[key]*node {
	owners := map[key]*node{}
	for _, record := range container.children {
		owners[key{"", string(record.raw)}] = record
		for _, member := range record.children {
			if isID(member) || member.isString() && len(member.raw) > len(`""`) {
				owners[key{member.name, string(member.raw)}] = record
			}
		}
	}
	return owners
}

// lookAlike returns the record, if any, whose identity an edited record has taken on.
func lookAlike(record *node, owners map[key]*node) *node {
	origin := record.origin
	was := textsIn(origin)
	keptText := slices.ContainsFunc(textsIn(record), func(text string) bool { return slices.Contains(was, text) })
	// An edit may well arrive at a value that another record has. It is suspect only if that one has let go of it.
	vacated := func(other *node) bool {
		return other != nil && other != origin && (other.heir == nil || !other.heir.intact)
	}

	for _, member := range record.children {
		old := origin.member(member.name)
		if old != nil && old.equals(member) || !isID(member) && keptText {
			continue
		}
		if other := owners[key{member.name, string(member.raw)}]; vacated(other) && (isID(member) || record.byPointer || other.heir == nil) {
			return other
		}
	}
	if other := owners[key{"", string(record.raw)}]; !keptText && vacated(other) && (other.heir == nil || other.heir.equals(origin)) {
		return other
	}
	return nil
}
