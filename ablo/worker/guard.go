package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

const (
	// overtime is how long a handler may go on after its Timeout.
	overtime = 10 * time.Second
	// hookTime bounds each call of the user's other functions.
	hookTime = 30 * time.Second
)

var (
	errPanic = errors.New("panic")
	errStuck = errors.New("it did not return in time")
)

// guard runs the user's code on a goroutine of its own, and turns a panic or runtime.Goexit
// into an error. If limit is not zero, it leaves the goroutine behind after that long.
func guard(limit time.Duration, f func() error) error {
	ended := make(chan error, 1)
	go func() {
		err := fmt.Errorf("%w: the goroutine was ended", errPanic)
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
			}
			ended <- err
		}()
		err = exercised(f())
	}()
	if limit == 0 {
		return <-ended
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(limit):
		return errStuck
	}
}

// exercised calls an error's methods, so that those of a nil pointer panic here and not later.
func exercised(err error) error {
	if err != nil {
		_, _ = err.Error(), errors.Is(err, errStuck)
		_, _ = errors.AsType[snoozed](err)
	}
	return err
}

// call runs the handler.
func (p *pool) call(ctx context.Context, id string, handle func(context.Context) error) error {
	if p.config.Timeout == 0 {
		return guard(0, func() error { return handle(ctx) })
	}
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	err := guard(max(p.config.Timeout, p.config.Timeout+overtime), func() error { return handle(ctx) }) // the sum may overflow
	if errors.Is(err, errStuck) {
		p.log(slog.LevelError, "worker: a handler ignores its context and still runs, so its claim is released", "row", id)
		return fmt.Errorf("the handler ignored its Timeout: %w", err)
	}
	return err
}

// callHook runs a function of the user's other than the handler, and reports whether it returned.
func (p *pool) callHook(name string, hook func()) bool {
	err := guard(hookTime, func() error { hook(); return nil })
	if err != nil {
		p.log(slog.LevelError, "worker: "+name+" failed", "error", err)
	}
	return err == nil
}

func (p *pool) log(level slog.Level, message string, args ...any) {
	_ = guard(hookTime, func() error { // there is nowhere to report a broken logger
		p.config.Logger.Log(context.Background(), level, message, args...)
		return nil
	})
}
