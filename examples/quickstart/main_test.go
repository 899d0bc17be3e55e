package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestRunSurvivesLostRepliesAndLeavesNoRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := newSimulator()
		sim.Inject(ablotest.Fault{LoseReply: true, Chance: 0.2})
		if err := run(t.Context(), sim.Client(), io.Discard); err != nil {
			t.Fatal(err)
		}
		if left := sim.Rows("tasks"); len(left) != 0 {
			t.Errorf("rows left behind: %v", left)
		}
	})
}

func TestRunNoticesALostWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := newSimulator()
		// One update is confirmed without reaching the server.
		sim.Inject(ablotest.Fault{Route: "PATCH /api/v1/models/", Times: 1, Status: http.StatusOK, Body: `{"status":"confirmed"}`})
		err := run(t.Context(), sim.Client(), io.Discard)
		if err == nil || !strings.Contains(err.Error(), "lost or doubled") {
			t.Errorf("got %v, want a report of the lost write", err)
		}
	})
}
