package check

import "context"

// probe tests one guess. If the guess holds, run returns what it saw.
type probe struct {
	name, guess, affects string
	writes               bool
	// safety marks a guess that the SDK cannot make fail safe: if it is wrong, a call may report a false result.
	safety bool
	run    func(*session, context.Context) (seen string, err error)
}

// probes are in the order in which they run. Those that only read come late, so that a scratch branch has rows by then.
var probes = []probe{
	{
		name: "stamp", run: (*session).stamp, writes: true, safety: true,
		guess:   "A receipt's log position is the row's new stamp",
		affects: "Modify, Claim",
	},
	{
		name: "guard-row", run: (*session).guardRow, writes: true, safety: true,
		guess:   "A premise on a whole row is stale once any field changes",
		affects: "Modify, Transact, ReadAt",
	},
	{
		name: "guard-fields", run: (*session).guardFields, writes: true, safety: true,
		guess:   "A premise with fields, and a write's own readAt, ignore other fields",
		affects: "Modify, Premise",
	},
	{
		name: "guard-create", run: (*session).guardCreate, writes: true, safety: true,
		guess:   "A create guarded at 0 is stale for an id that was ever used",
		affects: "Create and Import, on servers before 0.57",
	},
	{
		name: "guard-missing", run: (*session).guardMissing, writes: true, safety: true,
		guess:   "A read of a missing row guards its absence",
		affects: "Transact, Premise",
	},
	{
		name: "guard-queued", run: (*session).guardQueued, writes: true, safety: true,
		guess:   "A write's readAt sees a write that is still queued",
		affects: "Modify, Claim, ReadAt",
	},
	{
		name: "premise-queued", run: (*session).premiseQueued, writes: true, safety: true,
		guess:   "A commit's reads see a write that is still queued",
		affects: "Modify, Transact, Premise",
	},
	{
		name: "read-stamp", run: (*session).readStamp, writes: true, safety: true,
		guess:   "A read's stamp is never ahead of its data",
		affects: "Modify, Transact, ReadAt",
	},
	{
		name: "page-stamp", run: (*session).pageStamp, writes: true, safety: true,
		guess:   "A list's stamp is never ahead of its data",
		affects: "ReadAt, mirror, worker",
	},
	{
		name: "confirmed-read", run: (*session).confirmedRead, writes: true, safety: true,
		guess:   "A write whose receipt says confirmed shows in reads at once",
		affects: "every write, Claim.Refresh",
	},
	{
		name: "confirmed-record", run: (*session).confirmedRecord, writes: true, safety: true,
		guess:   "A commit record says confirmed only once reads show the write",
		affects: "every queued write, Settle",
	},
	{
		name: "commit-atomic", run: (*session).commitAtomic, writes: true, safety: true,
		guess:   "A refused commit applies none of its operations",
		affects: "Commit, Transact, BulkWriter, Import",
	},
	{
		name: "replay", run: (*session).replay, writes: true, safety: true,
		guess:   "A repeat of an applied write is replayed before its guard is checked",
		affects: "every retried write",
	},
	{
		name: "key-reuse", run: (*session).keyReuse, writes: true, safety: true,
		guess:   "A request with another body under a spent key is refused",
		affects: "IdempotencyKey, Modify, Transact",
	},
	{
		name: "commit-record", run: (*session).commitRecord, writes: true,
		guess:   "A commit record keeps its reads, and each operation's readAt and transactionId",
		affects: "Resume, Import, Commits",
	},
	{
		name: "refusal-record", run: (*session).refusalRecord, writes: true,
		guess:   "A refused commit leaves a record under its key, with its transactionIds and its time",
		affects: "a keyed Modify or Transact that changes nothing",
	},
	{
		name: "like-escape", run: (*session).likeEscape, writes: true,
		guess:   "Backslash is the escape character in a pattern",
		affects: "Like, EscapeLike",
	},
	{
		name: "null-filter", run: (*session).nullFilter, writes: true,
		guess:   "Null satisfies no comparison, and is not outside a list",
		affects: "Query, mirror, worker",
	},
	{
		name: "null-order", run: (*session).nullOrder, writes: true,
		guess:   "Nulls sort last",
		affects: "OrderBy, worker",
	},
	{
		name: "text-order", run: (*session).textOrder, writes: true,
		guess:   "A string field is ordered as text even when it holds a number",
		affects: "OrderBy, typed fields",
	},
	{
		name: "date", run: (*session).date, writes: true,
		guess:   "A date field keeps the instant, to the millisecond",
		affects: "time.Time fields, ablogen",
	},
	{
		name: "json-list", run: (*session).jsonList, writes: true,
		guess:   "A JSON field keeps a list or a string",
		affects: "slices and strings in JSON fields",
	},
	{
		name: "participant", run: (*session).participant, writes: true,
		guess:   "A secret key may mint a wideScope agent, which keeps its sync groups",
		affects: "Claim, WithParticipant, realtime",
	},
	{
		name: "participant-key", run: (*session).participantKey, writes: true,
		guess:   "A new key for the same participant keeps its claims",
		affects: "Claim, Lease",
	},
	{
		name: "claim-repeat", run: (*session).claimRepeat, writes: true,
		guess:   "An acquire that is repeated under its claim id takes no second lease",
		affects: "Claim, Lease",
	},
	{
		name: "claim-exclusion", run: (*session).claimExclusion, writes: true, safety: true,
		guess:   "A claim keeps out other participants' claims and writes",
		affects: "Claim, Lease, worker",
	},
	{
		name: "claim-heartbeat", run: (*session).claimHeartbeat, writes: true,
		guess:   "A batch heartbeat lists the leases that are held, and no others",
		affects: "Claim, Lease",
	},
	{
		name: "claim-write", run: (*session).claimWrite, writes: true,
		guess:   "A write does not release its claim",
		affects: "Claim.Update, Claim.Modify",
	},
	{
		name: "claim-lost", run: (*session).claimLost, writes: true, safety: true,
		guess:   "A lost claim's id on one operation refuses the whole commit",
		affects: "Claim, Lease, worker",
	},
	{
		name: "fencing", run: (*session).fencing, writes: true, safety: true,
		guess:   "A write with an overtaken fence token is refused",
		affects: "Claim, FenceToken",
	},
	{
		name: "log-order", run: (*session).logOrder, writes: true, safety: true,
		guess:   "The log has no change below a position already served",
		affects: "Watch, mirror, worker",
	},
	{
		name: "stream", run: (*session).stream, writes: true,
		guess:   "A socket has the same changes as the log, at the same positions",
		affects: "realtime",
	},
	{
		name: "identity", run: (*session).identity,
		guess:   "The identity route gives a key's participant and kind",
		affects: "Identity, realtime",
	},
	{
		name: "list-cursor", run: (*session).listCursor,
		guess:   "A list's cursor leads to the rows that follow",
		affects: "All, Pages",
	},
	{
		name: "list-stamp", run: (*session).listStamp,
		guess:   "A list's stamp is at or past every log position served",
		affects: "mirror, worker, AfterPosition",
	},
	{
		name: "log-cursor", run: (*session).logCursor,
		guess:   "A cursor can be built from a position, and an entry reads the same each time",
		affects: "Watch, Log, mirror",
	},
	{
		name: "log-filter", run: (*session).logFilter,
		guess:   "The log's model filter takes the key in lower case",
		affects: "Model.Watch, mirror, worker",
	},
	// This one is last because a number that the server cannot read back may break every list.
	{
		name: "large-float", run: (*session).largeFloat, writes: true,
		guess:   "A number field keeps any finite double",
		affects: "float64 fields",
	},
}
