package ablo

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/feedtrace"
)

// FeedTrace hears what a Watch or a realtime stream does between changes. Its
// functions run on the loop's goroutine, and either may be nil.
type FeedTrace struct {
	// CaughtUp says that the loop has been given every change made before asOf,
	// by this process's clock, and no part of a commit without the rest.
	CaughtUp func(asOf time.Time)
	// Failed reports an outage that the feed is about to wait out.
	Failed func(error)
}

// WithFeedTrace returns a context under which feeds report to trace.
func WithFeedTrace(ctx context.Context, trace FeedTrace) context.Context {
	return feedtrace.With(ctx, feedtrace.Hooks(trace))
}

// FeedTraceFrom returns the trace of ctx, for a feed of your own to report to. Neither function is nil.
func FeedTraceFrom(ctx context.Context) FeedTrace { return FeedTrace(feedtrace.From(ctx)) }
