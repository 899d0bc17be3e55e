// Package gather combines concurrent queries into one request. The caller supplies the function that sends it.
package gather

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// Route says how a batch is filled and sent. A batch uses the route of its first caller.
type Route[Q, A any] struct {
	Pipe *pipeline.Pipeline
	// Size is the most queries in a batch. Linger is how long a batch that is not full waits for more.
	Size   int
	Linger time.Duration
	// Send gives one answer for each query, or no answers. Its error goes to every caller.
	Send func(context.Context, []Q) ([]*A, error)
}

// Batches gathers the queries of one key. Its zero value is ready for use.
type Batches[Q, A any] struct {
	mu   sync.Mutex
	open map[pipeline.Settings]*batch[Q, A] // those that may still be joined
	// disabled is set once a transport has read a value that a caller's context has. No request is shared after that.
	disabled atomic.Bool
}

type batch[Q, A any] struct {
	queries     []Q
	callers     []context.Context
	waiting     int // callers whose contexts have not ended
	cancel      context.CancelFunc
	markFull    context.CancelFunc
	done        chan struct{}
	rateLimited atomic.Bool // true while the batch waits for the rate limit
	answers     []*A
	err         error
}

// Ask adds query to a batch that has not been sent yet, and waits for its answer. If both results are nil, the caller must
// send a request of its own. That happens when no other caller joined, the batch had no answer for the query, Send panicked,
// or the transport needs a value from the caller's context.
func (g *Batches[Q, A]) Ask(ctx context.Context, route Route[Q, A], query Q) (*A, error) {
	if ctx.Err() != nil || g.disabled.Load() {
		return nil, nil
	}
	b, index := g.join(ctx, route, query)
	select {
	case <-b.done:
		if index >= len(b.answers) {
			return nil, b.err
		}
		return b.answers[index], nil
	case <-ctx.Done():
	}
	rateLimited := b.rateLimited.Load()
	g.abandon(route, b)
	if rateLimited {
		return nil, fmt.Errorf("ablo: %w: %w", pipeline.ErrRateLimited, pipeline.ContextError(ctx))
	}
	return nil, fmt.Errorf("ablo: %w", pipeline.ContextError(ctx))
}

func (g *Batches[Q, A]) join(ctx context.Context, route Route[Q, A], query Q) (b *batch[Q, A], index int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b = g.open[route.Pipe.Settings()]
	if b == nil {
		b = &batch[Q, A]{done: make(chan struct{})}
		if g.open == nil {
			g.open = map[pipeline.Settings]*batch[Q, A]{}
		}
		g.open[route.Pipe.Settings()] = b
		// The request outlives its first caller for as long as another waits.
		var wanted, filling context.Context
		wanted, b.cancel = context.WithCancel(context.Background())
		filling, b.markFull = context.WithCancel(wanted)
		go g.send(wanted, filling, route, b)
	}
	b.queries, b.callers = append(b.queries, query), append(b.callers, ctx)
	b.waiting++
	if len(b.queries) == route.Size {
		g.seal(route, b)
		b.markFull()
	}
	return b, len(b.queries) - 1
}

func (g *Batches[Q, A]) abandon(route Route[Q, A], b *batch[Q, A]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b.waiting--
	if b.waiting == 0 {
		g.seal(route, b)
		b.cancel()
	}
}

// seal lets nobody else join b. It is called with g.mu held.
func (g *Batches[Q, A]) seal(route Route[Q, A], b *batch[Q, A]) {
	if g.open[route.Pipe.Settings()] == b {
		delete(g.open, route.Pipe.Settings())
	}
}

// take seals b and returns its queries. A caller who joined after the request was sent could be given a state from before
// its call began, and so miss its own write.
func (g *Batches[Q, A]) take(route Route[Q, A], b *batch[Q, A]) []Q {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.seal(route, b)
	return b.queries
}

// send waits for more callers and for the rate limit, and then sends b. The context filling ends when b is full.
func (g *Batches[Q, A]) send(ctx, filling context.Context, route Route[Q, A], b *batch[Q, A]) {
	defer close(b.done)
	defer b.cancel()
	_ = pipeline.Sleep(filling, route.Linger) // a full batch goes on at once
	b.rateLimited.Store(true)
	route.Pipe.AwaitRoom(filling)
	spacing, _ := route.Pipe.Spacing()
	b.rateLimited.Store(spacing == math.MaxInt64) // a batch that filled up may still have to wait
	queries := g.take(route, b)
	if len(queries) == 1 || ctx.Err() != nil {
		return
	}
	ctx, cancel := withLastDeadline(ctx, b.callers)
	defer cancel()
	ctx, sharing := pipeline.Share(ctx, b.callers)
	var answers []*A
	err := relay.Catch(func() (err error) {
		answers, err = route.Send(ctx, queries)
		return err
	})
	if sharing.MissedValue() {
		g.disabled.Store(true)
	} else if !relay.IsPanic(err) {
		b.answers, b.err = answers, err
	}
}

// withLastDeadline gives ctx the latest of the callers' deadlines, so that the rate limiter knows how long the batch can
// wait.
func withLastDeadline(ctx context.Context, callers []context.Context) (context.Context, context.CancelFunc) {
	var last time.Time
	for _, caller := range callers {
		deadline, ok := caller.Deadline()
		if !ok {
			return ctx, func() {}
		}
		if deadline.After(last) {
			last = deadline
		}
	}
	return context.WithDeadline(ctx, last)
}
