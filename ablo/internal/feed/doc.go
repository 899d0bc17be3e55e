// Package feed reads Ablo's log of changes, each once and in order. It waits out outages, and
// notices when the server's database was restored to an earlier point.
//
//	ablo.Log, Model.Watch ──► Log ────────┐
//	ablo/realtime ──────────► Stream ─────┼──► reader ──► GET /v1/logs
//	ablo/mirror, worker ────► Checkpoint ─┘      ├─ restore.go checks each page
//	                                             ├─ backlog.go finds where commits end while it is behind
//	                                             └─ outage.go waits after a failure
//
// A position is a change's number in the log. A restore undoes the newest changes, and
// the log then gives their positions to others. A fingerprint is a digest of a change, which
// tells it from another at the same position. A cursor is the text that a user saves to
// go on later: a position and a fingerprint (cursor.go). An outage is a failure that may pass.
//
// To change how a restore is noticed, start at checkHistory in restore.go. The reader asks for
// each page from just before the last change that it has seen, and that change must come back
// with the same fingerprint. [Stream] and [Checkpoint] choose when to run that check, and a
// checkpoint also fails if a change appears behind a listing. Package realtime adds what only a
// socket can show, in its own restore.go, and a mirror's WaitFor refuses a position past the log's end.
package feed
