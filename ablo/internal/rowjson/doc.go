// Package rowjson turns Go values into rows and back, and refuses whatever
// would be stored as something else than the caller wrote. It does no I/O.
//
// [Shape] encodes new rows and updates, [Decode] reads a row, and [Shape.Edit]
// finds the patch that an edit of a decoded row makes.
//
// # Members that a type does not see
//
// An update replaces a top-level field whole, so a patch must bring along the
// nested members that the caller's type lacks. Edit compares three trees: the
// row as stored, and the Go value as it encodes before and after the edit.
//
//	stored <--- link --- before <--- origin --- after
//
// Linking is easy, since decoding keeps names and order. The work is to find
// each object's origin after the caller has sorted, removed and replaced.
// Position proves nothing, so the evidence is, in this order:
//
//  1. Memory. Copying a struct keeps the addresses of its strings, pointers,
//     slices and maps, and a new value has others (memory.go).
//  2. The name of the member that holds the object (origin.go).
//  3. In a list, an equal value or an unchanged key (origin_list.go).
//
// If unseen members are left without an heir while an object of their type has
// no origin, the two may be one, and the edit is refused (orphans.go).
package rowjson
