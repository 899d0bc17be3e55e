package feed

import (
	"context"
	"time"
)

// Trace has the fields of ablo.FeedTrace, which documents them.
type Trace struct {
	CaughtUp func(asOf time.Time)
	Failed   func(error)
}

type traceKey struct{}

// WithTrace returns a context that carries trace.
func WithTrace(ctx context.Context, trace Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// TraceFrom returns the trace of ctx. Neither of its functions is nil.
func TraceFrom(ctx context.Context) Trace {
	trace, _ := ctx.Value(traceKey{}).(Trace)
	if trace.CaughtUp == nil {
		trace.CaughtUp = func(time.Time) {}
	}
	if trace.Failed == nil {
		trace.Failed = func(error) {}
	}
	return trace
}
