package relay

import (
	"errors"
	"io"
	"testing"
)

func TestGroupReturnsTheFirstError(t *testing.T) {
	group, ctx := WithContext(t.Context())
	group.Go(func() error { <-ctx.Done(); return ctx.Err() })
	group.Go(func() error { return io.EOF })
	if err := group.Wait(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestGroupRaisesAPanicThatFollowsAnError(t *testing.T) {
	group, ctx := WithContext(t.Context())
	group.Go(func() error { <-ctx.Done(); panic(7) })
	group.Go(func() error { return io.EOF })
	defer func() {
		if got := recover(); got != 7 {
			t.Errorf("recovered %v", got)
		}
	}()
	_ = group.Wait()
}
