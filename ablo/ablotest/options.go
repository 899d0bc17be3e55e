package ablotest

import (
	"fmt"
	"time"
)

// Generation is a version of Ablo's server.
type Generation int

const (
	// Newest is Ablo 0.67: onStale is ignored, a commit with track is refused,
	// and creating a row that exists is a conflict.
	Newest Generation = iota
	// V055 is Ablo 0.55: onStale and track are honoured, creating a row that exists
	// succeeds and changes nothing, and there are no batch reads or field histories.
	V055
)

// An Option configures a [Server].
type Option func(*config)

type config struct {
	generation      Generation
	seed            uint64
	keys            []string
	models          []Model
	typenameReplies bool
	logGaps         bool
	logStart        int64
	partialEntries  bool
	maxLogPage      int
	dropBodies      bool
	lag             time.Duration
	missingIs404    bool
	quota           int64
	rateLimit       int
	rateWindow      time.Duration
	writeTime       time.Duration
	inFlightWait    time.Duration
	permanentKeys   bool
	connected       bool
	databaseLag     time.Duration
	chosenLag       func() time.Duration

	clockRate       float64
	maxClaimTTL     time.Duration
	maxKeyLife      time.Duration
	provisioning    time.Duration
	promotionTime   time.Duration
	writesEndClaims bool
}

func defaultConfig() config {
	// Guess: the in-flight wait is published only as "short", and the caps on leases and keys not at all.
	return config{
		seed: 1, maxLogPage: maxPageSize, quota: 1_000_000_000, inFlightWait: 2 * time.Second,
		clockRate: 1, maxClaimTTL: 10 * time.Minute, maxKeyLife: 24 * time.Hour,
	}
}

// WithGeneration chooses the server version to play. The default is [Newest].
func WithGeneration(g Generation) Option { return func(c *config) { c.generation = g } }

// WithSeed seeds the server's ids and the faults that strike by chance. The default is 1.
func WithSeed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// WithKeys makes the server refuse API keys other than these, [APIKey], [ManagementKey]
// and those it mints. With or without it, each key that it did not mint is a participant of its own.
func WithKeys(keys ...string) Option {
	return func(c *config) { c.keys = append(append(c.keys, APIKey, ManagementKey), keys...) }
}

// WithModel declares a model; once one is declared, other models are refused.
// If fields are given, the model has those and "id" and no others.
func WithModel(name string, fields ...string) Option {
	m := Model{Key: name, Fields: map[string]Field{}}
	for _, field := range fields {
		m.Fields[field] = Field{Optional: true}
	}
	return WithSchema(m)
}

// WithTypenameReplies spells models by their typename in reads, claims and the log.
// By default they are spelled by their key. Stale conflicts always give the typename.
func WithTypenameReplies() Option { return func(c *config) { c.typenameReplies = true } }

// WithLogGaps leaves unused positions between changes, as Ablo may.
// By default positions count up from 1.
func WithLogGaps() Option { return func(c *config) { c.logGaps = true } }

// WithLogStart plays a server that has dropped every change below position, as
// after a restart that kept only rows. New changes lie above it. A read of the log
// or the stream that would skip dropped changes is refused, unless it starts at 0.
func WithLogStart(position int64) Option { return func(c *config) { c.logStart = max(0, position) } }

// WithPartialLogEntries makes an update, in the log and on the stream, hold only the id and the fields
// that were written, and no previous data. By default it holds the whole row, on either storage.
func WithPartialLogEntries() Option { return func(c *config) { c.partialEntries = true } }

// WithMaxLogPage sets the most entries in one page of the log. Ablo does not publish its own cap. The default is 100.
func WithMaxLogPage(entries int) Option { return func(c *config) { c.maxLogPage = max(1, entries) } }

// WithoutRequestBodies keeps bodies out of [Server.Requests], which saves a long-running server up to a GiB.
func WithoutRequestBodies() Option { return func(c *config) { c.dropBodies = true } }

// WithConfirmationLag makes each write answer "queued" for lag. Until then
// reads show the old row, while guards already see the new one.
func WithConfirmationLag(lag time.Duration) Option { return func(c *config) { c.lag = lag } }

// WithMissingAs404 answers 404 to a read, update or delete of a missing row.
// The default is 200, with null data for a read and missingIds for a write.
func WithMissingAs404() Option { return func(c *config) { c.missingIs404 = true } }

// WithQuota allows so many reads, written operations and claim acquisitions in
// a calendar month (UTC), then answers 429 quota_exceeded.
// The default is a billion.
func WithQuota(operations int64) Option { return func(c *config) { c.quota = operations } }

// WithRateLimit allows each participant so many requests in a window, then
// answers 429 rate_limit_exceeded. By default, or with no window, there is no limit.
func WithRateLimit(requests int, window time.Duration) Option {
	return func(c *config) { c.rateLimit, c.rateWindow = requests, window }
}

// WithSlowWrites makes each write run for d before it is applied. The write
// goes on if its caller hangs up.
func WithSlowWrites(d time.Duration) Option { return func(c *config) { c.writeTime = d } }

// WithInFlightWait sets how long a repeat of a running write waits for it
// before it gets 409 idempotency_conflict. The default is two seconds.
func WithInFlightWait(d time.Duration) Option { return func(c *config) { c.inFlightWait = d } }

// WithPermanentKeys makes an idempotency key older than 24 hours get 409
// idempotency_key_expired, where by default it runs as new. [WithConnectedDatabase] includes it.
func WithPermanentKeys() Option { return func(c *config) { c.permanentKeys = true } }

// WithMaxClaimTTL caps each lease, place in line and heartbeat at d. The default
// is ten minutes, and the least a millisecond.
func WithMaxClaimTTL(d time.Duration) Option {
	return func(c *config) { c.maxClaimTTL = max(d, time.Millisecond) }
}

// WithMaxKeyLife caps the life of minted keys at d. The default is 24 hours.
func WithMaxKeyLife(d time.Duration) Option { return func(c *config) { c.maxKeyLife = d } }

// WithClockRate makes the server's clock run rate times as fast as the local
// one: at 2, a lease or a minted key of a minute ends after 30 seconds.
// It panics unless rate is between 0.01 and 100. See also [Server.SkewClock].
func WithClockRate(rate float64) Option {
	if !(rate >= 0.01 && rate <= 100) { // also NaN
		panic(fmt.Sprintf("ablotest: WithClockRate(%v): the rate is not between 0.01 and 100", rate))
	}
	return func(c *config) { c.clockRate = rate }
}

// WithSlowPromotion makes promotion from a line take d. The new lease runs and
// keeps others out at once, but its owner cannot find it for that long: a GET
// gives 404 or "expired" by turns, a heartbeat gives claim_lost, lists and batch
// heartbeats leave it out, and a release answers false and releases nothing.
func WithSlowPromotion(d time.Duration) Option { return func(c *config) { c.promotionTime = d } }

// WithWritesEndingClaims plays [V055] as an old server may behave: an applied
// write that names a claim ends that claim.
func WithWritesEndingClaims() Option {
	return func(c *config) { c.generation, c.writesEndClaims = V055, true }
}
