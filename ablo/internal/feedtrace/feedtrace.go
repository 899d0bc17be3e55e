// Package feedtrace carries the hooks of a feed's reader in a context, so that
// they reach the log reader and the stream alike.
package feedtrace

import (
	"context"
	"time"
)

// Hooks is ablo.FeedTrace.
type Hooks struct {
	CaughtUp func(asOf time.Time)
	Failed   func(error)
}

type key struct{}

// With returns a context that carries hooks.
func With(ctx context.Context, hooks Hooks) context.Context {
	return context.WithValue(ctx, key{}, hooks)
}

// From returns the hooks of ctx. None is nil.
func From(ctx context.Context) Hooks {
	hooks, _ := ctx.Value(key{}).(Hooks)
	if hooks.CaughtUp == nil {
		hooks.CaughtUp = func(time.Time) {}
	}
	if hooks.Failed == nil {
		hooks.Failed = func(error) {}
	}
	return hooks
}
