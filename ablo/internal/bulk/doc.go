// Package bulk sends many independent operations in few commits. A [Writer] gives each
// operation its own outcome, and an [Import] sends chunks that a later run can recognise.
//
//	Add ──► queue ──► commit ──► applied: each operation gets its result   send.go
//	                  │  ▲  └──► unknown: kept until Settle                settle.go
//	                  ▼  │
//	               refused: split, and send the parts                      split.go
//
// Its terms are:
//
//   - The queue keeps each row's operations in the order in which they were added.
//   - A batch is what one goroutine delivers: one commit, unless that is refused. packing.go sets its size.
//   - A part is some operations of a refused commit, sent again under a new key.
//   - A chunk is one commit of an import. Its key comes from the import's key and its index, and
//     its mark, which the commit record keeps, says which rows it held (import_chunk.go).
//   - A piece is some rows of a chunk that was refused as too large, in a commit of their own (import_send.go).
//
// A commit that Ablo answers with "queued" no longer counts as in flight, so the next is sent. Its results
// are given out once it is confirmed, and memory bounds how many may wait (unconfirmed.go).
package bulk
