package ablo

import (
	"errors"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Observer is told what a client does. It is [surewrite.Observer], so one value serves
// both clients. Its functions may be nil, and must be quick and safe for concurrent use:
//
//	Begin   func(context.Context, Observation) context.Context // as work starts; may add a span
//	Observe func(context.Context, Observation)                 // gets every observation
type Observer = surewrite.Observer

// Observation is one thing that a client did: Kind, Service, Operation, Model,
// Outcome, Code, Status, Attempts, Rounds, Duration, RateLimitWait, RequestID
// and MayBeDuplicate. [surewrite.Observation] explains each.
type Observation = surewrite.Observation

// ObservationKind says what an [Observation] is about.
type ObservationKind = surewrite.ObservationKind

// The kinds of observation that this client makes. See [surewrite.ObservationKind].
const (
	ObservedRequest      = surewrite.ObservedRequest
	ObservedRounds       = surewrite.ObservedRounds
	ObservedPoll         = surewrite.ObservedPoll
	ObservedJob          = surewrite.ObservedJob
	ObservedBacklog      = surewrite.ObservedBacklog
	ObservedRetry        = surewrite.ObservedRetry
	ObservedOutage       = surewrite.ObservedOutage
	ObservedClaimGranted = surewrite.ObservedClaimGranted
	ObservedClaimLost    = surewrite.ObservedClaimLost
	ObservedFeedLag      = surewrite.ObservedFeedLag
)

// WithObserver reports the client's work to o, in place of any earlier observer.
// It gets no row data, row id, error text or secret.
func WithObserver(o Observer) Option {
	return func(s *settings) error { return s.SetObserver(o) }
}

var telemetry = pipeline.Telemetry{
	Refusal:   refusalIn,
	OutcomeOf: OutcomeOf,
	Routes: []string{
		"/v1/models/{model}",
		"/v1/models/{model}/{id}",
		"/v1/models/{model}/{id}/text/{field}",
		"/v1/models/{model}/{id}/counter/{field}",
		"/v1/reads",
		"/v1/models/{model}/{id}/claim",
		"/v1/models/{model}/{id}/claim/heartbeat",
		"/v1/models/{model}/{id}/claim/reorder",
		"/v1/claims",
		"/v1/claims/heartbeat",
		"/v1/claims/{claimId}",
		"/v1/claims/{claimId}/heartbeat",
		"/v1/commits",
		"/v1/commits/{id}",
		"/v1/logs",
		"/v1/logs/delivery",
		"/v1/schema",
		"/v1/ephemeral_keys",
		"/v1/capabilities",
		"/v1/capabilities/{id}",
		"/v1/capabilities/{id}/rotate",
		"/v1/branches",
		"/v1/branches/{id}",
		"/v1/branches/{id}/credentials",
		"/v1/branches/{id}/status",
		"/v1/webhook_endpoints",
		"/v1/webhook_endpoints/{id}",
		"/v1/webhook_endpoints/{id}/roll_secret",
		"/v1/webhook_endpoints/{id}/enable",
		"/auth/identity",
	},
}

func refusalIn(err error) (code string, status int) {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Code, refused.Status
	}
	if errors.Is(err, ErrClaimLost) {
		return "claim_lost", 0
	}
	return "", 0
}
