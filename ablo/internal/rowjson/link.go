package rowjson

import (
	"bytes"
	"slices"
	"strconv"
)

// storage ties a node of the value before the edit to the stored row.
type storage struct {
	// stored is the node that this one was decoded from, if there was one.
	// seenAs is the reverse, and is nil for a stored member that the type lacks.
	stored, seenAs *node
	// unseen says that this node has stored members that its type lacks, and
	// holdsUnseen that it or anything in it has.
	unseen, holdsUnseen bool
	// frozen says why no change to this node can be written faithfully.
	frozen string
}

// link records that before was decoded from stored.
func link(before, stored *node) {
	before.stored, stored.seenAs = stored, before
	switch {
	case before.isObject() && stored.isObject():
		linkMembers(before, stored)
	case before.isList() && stored.isList():
		linkElements(before, stored)
	}
	before.holdsUnseen = before.unseen
	for _, child := range before.children {
		before.holdsUnseen = before.holdsUnseen || child.holdsUnseen
		// A list or a map has no key, so the nearest record counts what they leave out as its own.
		before.unseen = before.unseen || child.unseen && !child.isRecord()
	}
}

func linkMembers(before, stored *node) {
	var folded map[string]*node
	for _, storedMember := range stored.children {
		seen := before.member(storedMember.name)
		if seen == nil {
			if folded == nil {
				folded = before.foldedMembers()
			}
			seen = folded[foldCase(storedMember.name)]
		}
		switch {
		case seen == nil:
			before.unseen = true
		case seen.stored != nil:
			storedMember.seenAs = seen
			seen.frozen = "the row has it as both " + strconv.Quote(seen.stored.name) + " and " + strconv.Quote(storedMember.name)
		default:
			link(seen, storedMember)
		}
	}
	if before.unseen && before.isGoMap() {
		before.frozen = "its keys are stored in another spelling than their Go type gives them"
	}
}

func linkElements(before, stored *node) {
	// The caller's own decoder may have sorted or filtered the list.
	inOrder := !before.custom || slices.EqualFunc(before.children, stored.children, agree)
	if inOrder {
		for i := range min(len(before.children), len(stored.children)) {
			link(before.children[i], stored.children[i])
		}
	}
	if len(stored.children) > len(before.children) && !before.custom || !inOrder && hasOtherNames(stored, before) {
		before.unseen = true
		before.frozen = "its Go type keeps only a part of the stored list"
	}
}

// agree reports whether before can be what a decoder made of stored.
func agree(before, stored *node) bool {
	switch {
	case stored.isNull() || bytes.Equal(before.raw, stored.raw):
		return true
	case before.isObject() && stored.isObject():
		return !slices.ContainsFunc(stored.children, func(storedMember *node) bool {
			seen := before.member(storedMember.name)
			return seen != nil && !agree(seen, storedMember)
		})
	case before.isList() && stored.isList():
		return slices.EqualFunc(before.children, stored.children, agree)
	case before.isString() && stored.isString():
		a, b := unquote(before.raw), unquote(stored.raw)
		return a == b || sameInstant(a, b)
	}
	a, errA := strconv.ParseFloat(string(before.raw), 64)
	b, errB := strconv.ParseFloat(string(bytes.Trim(stored.raw, `"`)), 64) // a number may be stored as text
	return errA == nil && errB == nil && a == b
}

// hasOtherNames reports whether stored has a member, at any depth, whose name occurs nowhere in before.
func hasOtherNames(stored, before *node) bool {
	seen := map[string]bool{stored.name: true, "": true}
	for n := range before.all() {
		seen[n.name] = true
	}
	for n := range stored.all() {
		if !seen[n.name] {
			return true
		}
	}
	return false
}
