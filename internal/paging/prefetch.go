package paging

import "context"

// prefetch is a read that runs while the loop is busy.
type prefetch[R any] struct {
	cancel   context.CancelFunc
	done     chan struct{}
	result   R
	panicked any
}

func start[R any](ctx context.Context, read func(context.Context) R) *prefetch[R] {
	ctx, cancel := context.WithCancel(ctx)
	p := &prefetch[R]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		// The user's UnmarshalJSON runs here, and its panic belongs to the loop.
		defer func() { p.panicked = recover() }()
		p.result = read(ctx)
	}()
	return p
}

func (p *prefetch[R]) await() R {
	if <-p.done; p.panicked != nil {
		panic(p.panicked)
	}
	return p.result
}

// abandon cancels the read, if there is one, and waits until it has stopped.
func (p *prefetch[R]) abandon() {
	if p != nil {
		p.cancel()
		<-p.done
	}
}
