package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
)

// Sharing describes a request that serves several calls. It carries none of their
// context values, and notices if the transport looks for one that any of them has.
type Sharing struct {
	callers []context.Context
	missed  atomic.Bool
}

type sharingKey struct{}

// Share returns the context for a request that serves callers. parent must hold no value of theirs.
func Share(parent context.Context, callers []context.Context) (context.Context, *Sharing) {
	s := &Sharing{callers: callers}
	return context.WithValue(parent, sharingKey{}, s), s
}

// MissedValue reports whether the transport might have sent a caller's own request
// elsewhere. The answer may then be another tenant's, and must not be used.
func (s *Sharing) MissedValue() bool { return s.missed.Load() }

// forTransport returns the context that a transport is given. Only its lookups
// are watched, since those of an observer do not decide where a request goes.
func forTransport(ctx context.Context) context.Context {
	if s, shared := ctx.Value(sharingKey{}).(*Sharing); shared {
		return watchedContext{ctx, s}
	}
	return ctx
}

type watchedContext struct {
	context.Context
	sharing *Sharing
}

func (c watchedContext) Value(key any) any {
	value := c.Context.Value(key)
	has := func(caller context.Context) bool { return caller.Value(key) != nil }
	if value == nil && slices.ContainsFunc(c.sharing.callers, has) {
		c.sharing.missed.Store(true)
	}
	return value
}
