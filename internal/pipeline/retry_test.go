package pipeline_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

func TestBackoffGrowsWithinItsBounds(t *testing.T) {
	b := pipeline.Backoff{Min: time.Second, Max: time.Minute}
	for i := range 200 {
		if wait := b.Next(); wait < b.Min || wait > b.Max || i > 20 && wait < b.Max/2 {
			t.Fatalf("wait %d is %v", i, wait)
		}
	}
	b.Reset()
	if wait := b.Next(); wait > 2*b.Min {
		t.Errorf("the first wait after Reset is %v", wait)
	}
}

func TestBackoffFollowsItsFactorAndJitter(t *testing.T) {
	b := pipeline.Backoff{Min: time.Second, Max: time.Hour, Factor: 2, Jitter: 0.01}
	for i := range 10 {
		if wait, want := b.Next(), time.Second<<i; (wait - want).Abs() > want/99 {
			t.Errorf("wait %d is %v, want about %v", i, wait, want)
		}
	}
}

func TestSleepReportsTheContextsCause(t *testing.T) {
	cause := errors.New("shutting down")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if err := pipeline.Sleep(ctx, time.Hour); !errors.Is(err, cause) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want both the cancellation and its cause", err)
	}
}
