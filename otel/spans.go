package otel

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/surewrite/surewrite"
)

type spans struct{ tracer trace.Tracer }

func (s spans) begin(ctx context.Context, o surewrite.Observation) context.Context {
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindInternal), trace.WithAttributes(labelsOf(o)...)}
	if o.Kind == surewrite.ObservedRequest {
		options = append(options, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(httpAttributes(o)...))
	}
	if o.Kind == surewrite.ObservedJob { // a pool outlives the trace that started it
		options = append(options, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithNewRoot())
	}
	ctx, _ = s.tracer.Start(ctx, o.Service+" "+o.Operation, options...)
	return ctx
}

// record ends the span that begin made, or adds an event to the span at hand.
func (spans) record(ctx context.Context, o surewrite.Observation) {
	span := trace.SpanFromContext(ctx)
	switch o.Kind {
	case surewrite.ObservedRequest:
		span.SetAttributes(
			attribute.Int("surewrite.attempts", o.Attempts),
			attribute.Float64("surewrite.rate_limit_wait", o.RateLimitWait.Seconds()),
			attribute.Bool("surewrite.may_be_duplicate", o.MayBeDuplicate),
		)
		if o.Status != 0 {
			span.SetAttributes(attribute.Int("http.response.status_code", o.Status), attribute.String("surewrite.request_id", o.RequestID))
		}
		end(span, o)
	case surewrite.ObservedRounds:
		span.SetAttributes(attribute.Int("surewrite.rounds", o.Rounds))
		end(span, o)
	case surewrite.ObservedJob:
		span.SetAttributes(attribute.Int("surewrite.attempts", o.Attempts))
		end(span, o)
	case surewrite.ObservedFeedLag, surewrite.ObservedPoll, surewrite.ObservedBacklog: // these come without end, and would flood the span
	default:
		span.AddEvent(o.Service+" "+string(o.Kind), trace.WithAttributes(labelsOf(o)...))
	}
}

// noErrors are the codes of work that went as it should: it succeeded, was called off, lost a race for a claim, or was put off.
var noErrors = []string{"", "canceled", "entity_claimed", "claim_conflict", "snoozed"}

func end(span trace.Span, o surewrite.Observation) {
	span.SetAttributes(labelsOf(o)...)
	if !slices.Contains(noErrors, o.Code) {
		span.SetStatus(codes.Error, o.Code)
	}
	span.End()
}
