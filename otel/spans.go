package otel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/surewrite/surewrite"
)

type spans struct{ tracer trace.Tracer }

func (s spans) begin(ctx context.Context, o surewrite.Observation) context.Context {
	kind := trace.SpanKindInternal
	if o.Kind == surewrite.ObservedRequest {
		kind = trace.SpanKindClient
	}
	ctx, _ = s.tracer.Start(ctx, o.Service+" "+o.Operation, trace.WithSpanKind(kind), trace.WithAttributes(labelsOf(o)...))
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
	case surewrite.ObservedFeedLag: // one for each change would flood the span
	default:
		span.AddEvent(o.Service+" "+string(o.Kind), trace.WithAttributes(labelsOf(o)...))
	}
}

func end(span trace.Span, o surewrite.Observation) {
	span.SetAttributes(labelsOf(o)...)
	if o.Code != "" {
		span.SetStatus(codes.Error, o.Code)
	}
	span.End()
}
