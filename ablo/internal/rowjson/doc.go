// Package rowjson turns Go values into rows and back, and refuses whatever
// would be stored as something else than the caller wrote. It does no I/O.
//
// [Shape] encodes new rows and updates, [Decode] reads a row, and [Shape.Edit]
// finds the patch that an edit of a decoded row makes.
//
// # Unseen members
//
// A stored object may have members that the caller's struct lacks, which this
// package calls unseen. An update replaces a top-level field whole, so a patch
// must bring them along, each in the object that it belongs to.
//
// An edit is worked out from three trees of JSON: the row as stored, and the Go
// value as it encodes before and after the edit. The steps are these:
//
//  1. describe.go notes the Go type behind each part of the JSON.
//  2. link.go ties the value before the edit to the stored row, and so finds the unseen members.
//  3. match.go ties the value after the edit to the one before, by the keys that key.go defines.
//  4. doubt.go refuses the edit if the owner of an unseen member is unclear.
//  5. render.go writes the changed fields, with stored bytes for all that was not touched.
//
// Throughout, a record is an object that was decoded into a struct. A Go map is
// no record, because it sees all of its members.
package rowjson
