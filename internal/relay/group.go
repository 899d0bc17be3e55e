package relay

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Group is an errgroup whose panics surface in [Group.Wait]. The zero value is ready to use.
type Group struct {
	group    errgroup.Group
	cancel   context.CancelCauseFunc // may be nil
	failure  atomic.Pointer[error]   // the first, which a panic may be
	panicked atomic.Pointer[error]
}

// WithContext returns a group, and a context that ends with the first error or panic, or with Wait.
func WithContext(ctx context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(ctx)
	return &Group{cancel: cancel}, ctx
}

// SetLimit makes Go wait while n goroutines are running.
func (g *Group) SetLimit(n int) { g.group.SetLimit(n) }

// Go runs work on a new goroutine.
func (g *Group) Go(work func() error) {
	g.group.Go(func() error {
		err := Catch(work)
		if err == nil {
			return nil
		}
		if IsPanic(err) {
			g.panicked.CompareAndSwap(nil, &err)
		}
		// Recorded before the others are cancelled, so that their errors cannot come first.
		g.failure.CompareAndSwap(nil, &err)
		g.end(err)
		return nil
	})
}

// Wait waits for every goroutine. Then it raises the first panic, even one
// that came after an error, or returns the first error.
func (g *Group) Wait() error {
	_ = g.group.Wait() // Go keeps the errors
	g.end(nil)
	if panicked := g.panicked.Load(); panicked != nil {
		Raise(*panicked)
	}
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (g *Group) end(cause error) {
	if g.cancel != nil {
		g.cancel(cause)
	}
}
