package rowjson

import "slices"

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
