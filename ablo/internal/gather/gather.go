// Package gather lets concurrent questions share a request. It knows neither
// what is asked nor how it is sent.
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

// Route says how a batch travels. A batch takes the route of its first caller.
type Route[Q, A any] struct {
	Pipe *pipeline.Pipeline
	// Size is the most questions in a batch, and Linger how long one that is not full waits for more.
	Size   int
	Linger time.Duration
	// Send gives one answer for each question, or no answers. Its error goes to every caller.
	Send func(context.Context, []Q) ([]*A, error)
}

// Batches gathers the questions of one key. Its zero value is ready for use.
type Batches[Q, A any] struct {
	mu   sync.Mutex
	open map[pipeline.Settings]*batch[Q, A] // those that may still be joined
	// apart is set once a transport has looked for a value in a caller's context. Nothing is shared after that.
	apart atomic.Bool
}

type batch[Q, A any] struct {
	questions []Q
	callers   []context.Context
	waiting   int // callers whose contexts have not ended
	cancel    context.CancelFunc
	markFull  context.CancelFunc
	done      chan struct{}
	held      atomic.Bool // by the rate limit
	answers   []*A
	err       error
}

// Ask puts question into a batch that has not left, and waits for its answer.
// With neither answer nor error, the caller must ask by itself: nobody joined
// it, the batch had no answer for it, sending panicked, or the transport
// needs a value of its context, which a shared request does not carry.
func (g *Batches[Q, A]) Ask(ctx context.Context, route Route[Q, A], question Q) (*A, error) {
	if ctx.Err() != nil || g.apart.Load() {
		return nil, nil
	}
	b, place := g.join(ctx, route, question)
	select {
	case <-b.done:
		if place >= len(b.answers) {
			return nil, b.err
		}
		return b.answers[place], nil
	case <-ctx.Done():
	}
	held := b.held.Load()
	g.abandon(route, b)
	if held {
		return nil, fmt.Errorf("ablo: %w: %w", pipeline.ErrRateLimited, pipeline.ContextError(ctx))
	}
	return nil, fmt.Errorf("ablo: %w", pipeline.ContextError(ctx))
}

func (g *Batches[Q, A]) join(ctx context.Context, route Route[Q, A], question Q) (b *batch[Q, A], place int) {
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
		go g.carry(wanted, filling, route, b)
	}
	b.questions, b.callers = append(b.questions, question), append(b.callers, ctx)
	b.waiting++
	if len(b.questions) == route.Size {
		g.shut(route, b)
		b.markFull()
	}
	return b, len(b.questions) - 1
}

func (g *Batches[Q, A]) abandon(route Route[Q, A], b *batch[Q, A]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	b.waiting--
	if b.waiting == 0 {
		g.shut(route, b)
		b.cancel()
	}
}

// shut lets nobody else join b. It is called with g.mu held.
func (g *Batches[Q, A]) shut(route Route[Q, A], b *batch[Q, A]) {
	if g.open[route.Pipe.Settings()] == b {
		delete(g.open, route.Pipe.Settings())
	}
}

// depart shuts b before it is sent. A caller who joined later could be given a
// state from before its call began, and so miss its own write.
func (g *Batches[Q, A]) depart(route Route[Q, A], b *batch[Q, A]) []Q {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut(route, b)
	return b.questions
}

// carry waits for company and for the rate limit, and then sends b. filling ends when b is full.
func (g *Batches[Q, A]) carry(ctx, filling context.Context, route Route[Q, A], b *batch[Q, A]) {
	defer close(b.done)
	defer b.cancel()
	_ = pipeline.Sleep(filling, route.Linger) // a full batch goes on at once
	b.held.Store(true)
	route.Pipe.AwaitRoom(filling)
	spacing, _ := route.Pipe.Spacing()
	b.held.Store(spacing == math.MaxInt64) // a batch that filled up may still have to wait
	questions := g.depart(route, b)
	if len(questions) == 1 || ctx.Err() != nil {
		return
	}
	ctx, cancel := withLastDeadline(ctx, b.callers)
	defer cancel()
	ctx, sharing := pipeline.Share(ctx, b.callers)
	var answers []*A
	err := relay.Catch(func() (err error) {
		answers, err = route.Send(ctx, questions)
		return err
	})
	if sharing.MissedValue() {
		g.apart.Store(true)
	} else if !relay.IsPanic(err) {
		b.answers, b.err = answers, err
	}
}

// withLastDeadline lets the rate limit's line see how long anyone will wait for a batch.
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
