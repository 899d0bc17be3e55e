// Package turns lets the calls of one client that change one row take turns,
// and share a read and a write if they ask to. It knows no row type, and does no I/O.
//
// Each call has a [Waiter]. The first in the queue holds the turn: it reads the
// row and edits it. If nobody else can share, it writes alone. Otherwise it
// starts a round, which invites the other waiters one by one to edit the row as
// the last left it, and then sends all their edits as one write.
//
//	            ┌──► holds the turn ──► writes alone
//	waiting ────┤          │
//	   ▲        └──► invited ──► in the round ──► has its verdict
//	   └───────────────────────────────┘ the write was stale
//
// An edit always runs on its caller's goroutine. One that takes too long loses
// its turn or its invitation, so that it cannot hold up the others, and is given
// twice as long the next time, so that it does not starve.
package turns
