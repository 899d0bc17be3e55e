package realtime_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func TestObserverSeesTheStreamsLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		var lag time.Duration
		client := stream.New(sim).Client(ablo.WithObserver(ablo.Observer{Observe: func(_ context.Context, o ablo.Observation) {
			if o.Kind == ablo.ObservedFeedLag {
				lag = o.Duration
			}
		}}))
		seed(sim, 0, 1)
		time.Sleep(time.Minute)
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1)
		if lag.Round(time.Second) != time.Minute {
			t.Errorf("a change that is a minute old has a lag of %v", lag)
		}
	})
}
