package check

import "context"

// probe tests one guess. If the guess holds, run returns what it saw.
type probe struct {
	name, guess, affects string
	writes               bool
	run                  func(*session, context.Context) (seen string, err error)
}

// probes are in the order in which they run. Those that only read come late, so that a scratch branch has rows by then.
var probes = []probe{
	{"stamp", "A receipt's log position is the row's new stamp", "Modify, Claim", true, (*session).stamp},
	{"guard-row", "A premise on a whole row is stale once any field changes", "Modify, Transact, ReadAt", true, (*session).guardRow},
	{"guard-fields", "A premise with fields, and a write's own readAt, ignore other fields", "Modify, Premise", true, (*session).guardFields},
	{"guard-create", "A create guarded at 0 is stale for an id that was ever used", "Create, Import", true, (*session).guardCreate},
	{"replay", "A repeat of an applied write is replayed before its guard is checked", "every retried write", true, (*session).replay},
	{"key-reuse", "An empty update spends its key, and another request under that key is refused", "IdempotencyKey, Modify, Transact", true, (*session).keyReuse},
	{"commit-record", "A commit record keeps its reads, and each operation's readAt and transactionId", "Resume, Import, Commits", true, (*session).commitRecord},
	{"like-escape", "Backslash is the escape character in a pattern", "Like, EscapeLike", true, (*session).likeEscape},
	{"null-filter", "Null satisfies no comparison, and is not outside a list", "Query, mirror, worker", true, (*session).nullFilter},
	{"null-order", "Nulls sort last", "OrderBy, worker", true, (*session).nullOrder},
	{"text-order", "A string field is ordered as text even when it holds a number", "OrderBy, typed fields", true, (*session).textOrder},
	{"date", "A date field holds RFC 3339 text and keeps the instant", "time.Time fields, ablogen", true, (*session).date},
	{"participant", "A secret key may mint a wideScope agent, which keeps its sync groups", "Claim, WithParticipant, realtime", true, (*session).participant},
	{"participant-key", "A new key for the same participant keeps its claims", "Claim, Lease", true, (*session).participantKey},
	{"claim-repeat", "An acquire that is repeated under its claim id takes no second lease", "Claim, Lease", true, (*session).claimRepeat},
	{"claim-exclusion", "A claim keeps out other participants' claims and writes", "Claim, Lease, worker", true, (*session).claimExclusion},
	{"claim-heartbeat", "A batch heartbeat lists the leases that are held, and no others", "Claim, Lease", true, (*session).claimHeartbeat},
	{"claim-write", "A write does not release its claim", "Claim.Update, Claim.Modify", true, (*session).claimWrite},
	{"fencing", "A write with an overtaken fence token is refused", "Claim, FenceToken", true, (*session).fencing},
	{"stream", "A socket has the same changes as the log, at the same positions", "realtime", true, (*session).stream},
	{"identity", "The identity route gives a key's participant and kind", "Identity, realtime", false, (*session).identity},
	{"list-cursor", "A list's cursor leads to the rows that follow", "All, Pages", false, (*session).listCursor},
	{"list-stamp", "A list's stamp is at or past every log position served", "mirror, worker, AfterPosition", false, (*session).listStamp},
	{"log-cursor", "A cursor can be built from a position, and an entry reads the same each time", "Watch, Log, mirror", false, (*session).logCursor},
	{"log-filter", "The log's model filter takes the key in lower case", "Model.Watch, mirror, worker", false, (*session).logFilter},
	// This one is last because a number that the server cannot read back may break every list.
	{"large-float", "A number field keeps any finite double", "float64 fields", true, (*session).largeFloat},
}
