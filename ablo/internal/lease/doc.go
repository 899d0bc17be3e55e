// Package lease acquires, awaits, renews and releases Ablo's claims. It knows no row type.
//
// [Holder.Acquire] returns a [Lease], which has gone through these states:
//
//	local line ──► asked ──► server's line ──► held ──► released
//	                │ ▲           │             ▲ │
//	                │ └─place lost┘             │ └───► lost
//	                └────────── row free ───────┘
//
// A wait that ends early withdraws whatever the server may have of it. A held
// lease is trusted for nine tenths of its length, counted on the local clock
// from when the request that granted or renewed it was sent.
//
// The types are:
//
//   - [Holder]: what the clients of one API key and one HTTP client share.
//   - table: the lines and the lock, which all holders of one API key share.
//   - line: the goroutines that want one row. Only the first talks to the server.
//   - participant: one identity on the server. It renews its leases together.
//   - batch: one heartbeat for all of a participant's leases. Waiters also poll with it.
//   - orphan: a claim that the server may still hold although no caller wants it.
//   - [Lease]: one claim on one row, from the local line until it ends.
//   - [Group]: leases that are kept or lost together.
//
// Heartbeats come first under a rate limit, then releases and the polls that
// the budget allows, and then everything else. While nothing is held or
// awaited, nothing runs but the release of orphans.
package lease
