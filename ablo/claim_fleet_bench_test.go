package ablo_test

import (
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

var fleetFigures = flag.Bool("fleet", false, "run TestFleetFigures, which measures claims in virtual time")

// TestFleetFigures is a benchmark in virtual time. It is a test because synctest takes no [testing.B].
//
//	go test ./ablo -run TestFleetFigures -v -fleet
func TestFleetFigures(t *testing.T) {
	if !*fleetFigures {
		t.Skip("pass -fleet to measure")
	}
	for _, held := range []int{1, 100, 10_000} {
		t.Run(fmt.Sprint("held=", held), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, per12s600())
				claims := f.hold(held, 25*time.Millisecond, fleetTTL)
				t.Logf("%.1f requests a beat", f.requestsPerBeat())
				for _, awaited := range []struct{ rows, rounds int }{{1, 20}, {20, 3}, {200, 1}} {
					spread := f.meanHandover(awaited.rows, awaited.rounds, 100*time.Millisecond)
					atOnce := f.meanHandover(awaited.rows, awaited.rounds, 0)
					t.Logf("%d awaited: mean handover %d ms with releases 100 ms apart, %d ms with all at once",
						awaited.rows, spread.Milliseconds(), atOnce.Milliseconds())
				}
				f.wantHeld(claims)
			})
		})
	}
}
