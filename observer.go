package surewrite

import (
	"context"
	"time"
)

// Observer is told what a client does. Either function may be nil. They are
// called from many goroutines, in the path of the work, so they must be safe
// for concurrent use, return quickly and not panic.
type Observer struct {
	// Begin is called as a request, a run of rounds or a job starts, with the Kind,
	// Service, Server, Operation and Model set. The work runs under the context that it
	// returns, which must derive from ctx and may carry a span.
	Begin func(ctx context.Context, o Observation) context.Context
	// Observe gets every observation. Each Begin is followed by one of the same
	// Kind, with the context that Begin returned.
	Observe func(ctx context.Context, o Observation)
}

// ObservationKind says what an [Observation] is about.
type ObservationKind string

// The kinds of observation. Later versions may add more.
const (
	// ObservedRequest is the end of one request, with all its attempts.
	ObservedRequest ObservationKind = "request"
	// ObservedRounds is the end of a call that reads, decides and writes until it is not stale, such as Modify.
	ObservedRounds ObservationKind = "rounds"
	// ObservedPoll is the end of a request that a watch, a mirror or a worker pool makes by itself. It has no Begin.
	ObservedPoll ObservationKind = "poll"
	// ObservedJob is the end of one try of a row in a worker pool. Attempts is the try's number. Code is empty
	// if the row was finished, and otherwise "failed", "panic", "snoozed", "gave_up" or "canceled".
	ObservedJob ObservationKind = "job"
	// ObservedBacklog is a worker pool's count of the Rows that wait. Duration is how long the oldest has waited.
	ObservedBacklog ObservationKind = "backlog"
	// ObservedRetry is an attempt that will be made again after Duration.
	ObservedRetry ObservationKind = "retry"
	// ObservedOutage is a watch or a stream that will try again after Duration.
	ObservedOutage ObservationKind = "outage"
	// ObservedClaimGranted is a claim that was granted after a wait of Duration.
	ObservedClaimGranted ObservationKind = "claim granted"
	// ObservedClaimLost is a claim that was lost after it was held for Duration.
	ObservedClaimLost ObservationKind = "claim lost"
	// ObservedFeedLag is a change that reached a watch or a stream Duration after
	// it was made. That compares the server's clock with this machine's.
	ObservedFeedLag ObservationKind = "feed lag"
)

// Observation is one thing that a client did. It holds no row data, row id,
// error text or secret. Fields that do not fit its Kind are zero.
//
// A request's outcome is that request's alone: a Modify that succeeds may have had stale writes. Input
// that is refused before a request is built is not observed.
type Observation struct {
	Kind ObservationKind
	// Service is "ablo" or "postwind".
	Service string
	// Server is the URL that a request's route is under, such as "https://api.abloatai.com/api/".
	Server string
	// Operation is a route, such as "PATCH /v1/models/{model}/{id}", or for rounds
	// a call, such as "Modify". A route that the SDK does not know is only its method.
	Operation string
	// Model is in lower case. It is empty for work that may span models, such as a commit.
	Model string
	// Outcome is what became of a write. It is empty for reads and for the requests that keep claims.
	Outcome Outcome
	// Code is empty on success. Otherwise it is the server's error code, "http_" and the
	// status if it sent none, or one of "invalid_input", "rate_limited", "reply_too_large",
	// "claim_lost", "canceled", "deadline_exceeded", "panic" and "failed".
	Code string
	// Status is the HTTP status of the last answer, or zero if there was none.
	Status int
	// Attempts counts how often a request was sent, and Rounds how often a call decided what to write.
	Attempts, Rounds int
	// Rows is the size of a backlog.
	Rows int
	// Duration is how long the work took, unless the Kind says otherwise.
	Duration time.Duration
	// RateLimitWait is the part of a request's Duration that it waited for the rate limit.
	RateLimitWait time.Duration
	// RequestID is the X-Request-Id of the last answer.
	RequestID string
	// MayBeDuplicate says that a Postwind write may have run twice.
	MayBeDuplicate bool
}
