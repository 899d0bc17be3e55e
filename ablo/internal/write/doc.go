// Package write holds the rules of a write to Ablo. It works on wire types and raw JSON.
//
// A call goes down these steps, and enters at the first that it needs:
//
//	Modify, Transact, EditField, Claim.*   read, and run the caller's function
//	   │  ▲ stale: the next round          rounds.go
//	   ▼  │
//	Row, Commit                            merge a row's updates      commit_merge.go
//	   │                                   guard creates, null tests  commit_null.go, create_guard.go
//	   ▼
//	submit ──► pipeline                    resend under one key       write.go, policy.go
//	   │
//	   ▼
//	queued ──► confirmed                   follow the commit record   confirm.go, lag.go
//
// Its terms are:
//
//   - A [Write] is one request with its idempotency key.
//   - A guard, or premise, refuses a write as stale if a row has changed since a read.
//   - A round is one read, decision and guarded write. A job repeats rounds until one is not stale.
//   - A record is what Ablo keeps of a commit under its key. It shows whether a queued write is
//     confirmed, and whether an earlier delivery of a job was applied (record.go, tx_record.go).
//   - A marker is the record that a job under the caller's own key leaves if it changes nothing (unchanged.go).
//   - A fence is an update that changes no value, and only carries a claim (claim_fence.go).
package write
