package postwind

import (
	"errors"

	"github.com/surewrite/surewrite"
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
	ObservedRequest = surewrite.ObservedRequest
	ObservedRetry   = surewrite.ObservedRetry
)

// WithObserver reports the client's work to o, in place of any earlier observer.
// It gets no row data, row id, error text or secret.
func WithObserver(o Observer) Option {
	return func(s *pipeline.Config) error { return s.SetObserver(o) }
}

var telemetry = pipeline.Telemetry{
	Refusal:        refusalIn,
	OutcomeOf:      OutcomeOf,
	MayBeDuplicate: mayBeDuplicate,
	Routes: []string{
		"/v1/projects/{project_id}/lists",
		"/v1/projects/{project_id}/campaigns/{id}",
		"/v1/projects/{project_id}/campaigns/{id}/launch",
		"/v1/projects/{project_id}/domains/{id}/verify",
		"/v1/projects/{project_id}/api-keys",
		"/v1/projects/{project_id}/api-keys/{id}",
	},
}

func refusalIn(err error) (code string, status int) {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code, refusal.Status
	}
	return "", 0
}
