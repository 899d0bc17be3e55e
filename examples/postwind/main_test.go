package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestRunMeetsItsFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		sim := faultyServer()
		if err := run(t.Context(), sim, &out); err != nil {
			t.Fatal(err)
		}
		if requests := sim.Requests(); requests[len(requests)-1].Method != http.MethodGet {
			t.Errorf("no look settled the launch: %v", requests)
		}
		for _, want := range []string{"3 attempts (replayed: true)", `status is "launched"`} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the output lacks %q:\n%s", want, &out)
			}
		}
	})
}

func TestRunNoticesADuplicate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := faultyServer()
		// The first lost reply is now a 500 that had created the list.
		sim.Inject(postwindtest.Fault{Times: 1, Status: http.StatusInternalServerError, Code: "internal_error", AfterEffect: true})
		if err := run(t.Context(), sim, io.Discard); err == nil || !strings.Contains(err.Error(), "the same name is on") {
			t.Errorf("got %v, want a report of the second list", err)
		}
	})
}
