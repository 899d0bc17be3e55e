package paging

import (
	"context"

	"github.com/surewrite/surewrite/internal/relay"
)

// prefetch is a read that runs while the loop is busy.
type prefetch[R any] struct {
	cancel   context.CancelFunc
	done     chan struct{}
	result   R
	panicked error
}

func start[R any](ctx context.Context, read func(context.Context) R) *prefetch[R] {
	ctx, cancel := context.WithCancel(ctx)
	p := &prefetch[R]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		// The user's UnmarshalJSON runs here, and its panic belongs to the loop.
		p.panicked = relay.Catch(func() error {
			p.result = read(ctx)
			return nil
		})
	}()
	return p
}

func (p *prefetch[R]) await() R {
	<-p.done
	relay.Raise(p.panicked)
	return p.result
}

// abandon cancels the read, if there is one, and waits until it has stopped.
// Its panic is dropped with its result, since the loop never asked for that page.
func (p *prefetch[R]) abandon() {
	if p != nil {
		p.cancel()
		<-p.done
	}
}
