package realtime_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// savedCursor returns the cursor that the named source gives for position 10, the end of the log.
func savedCursor(t *testing.T, source string, client *ablo.Client) string {
	if source == "Head" {
		head, err := client.Log.Head(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return head
	}
	feed := client.Log.Watch(t.Context(), ablo.AfterPosition(9), ablo.LogFilter{})
	if source == "stream" {
		feed = realtime.Changes(t.Context(), client, ablo.AfterPosition(9))
	}
	for change, err := range feed {
		if err != nil {
			t.Fatal(err)
		}
		return change.Cursor
	}
	return ""
}

func TestASavedCursorNoticesARestore(t *testing.T) {
	for _, source := range []string{"Head", "Watch", "stream"} {
		for _, reader := range append(watchers, "Log.All") {
			for _, model := range []string{"tasks", "notes"} { // of the change that the cursor names
				for _, kept := range []int64{5, 9, 10} {
					bubble(t, fmt.Sprint(source, " ", reader, " ", model, kept), func(t *testing.T) {
						sim := ablotest.New()
						client := stream.New(sim).Client()
						seed(sim, 0, 9)
						sim.Seed(model, ablo.Fields{"id": "last"})
						saved := savedCursor(t, source, client)
						seed(sim, 20, 22)
						sim.Restore(kept)
						seed(sim, 100, 120)
						n, err := readFor(t, reader, client, ablo.AfterCursor(saved))
						if kept < 10 && (n > 0 || !errors.Is(err, ablo.ErrLogRestored)) {
							t.Errorf("an undone cursor gave %d changes, %v", n, err)
						}
						if kept == 10 && (n != 20 || err != nil && !errors.Is(err, context.DeadlineExceeded)) {
							t.Errorf("a sound cursor gave %d changes, %v", n, err)
						}
					})
				}
			}
		}
	}
}

func TestACursorWithoutAWholeCheck(t *testing.T) {
	for _, reader := range watchers {
		bubble(t, reader, func(t *testing.T) {
			sim := ablotest.New()
			client := stream.New(sim).Client()
			seed(sim, 0, 10)
			if n, err := readFor(t, reader, client, ablo.AfterCursor("7.0")); n != 3 || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a cursor of v0.2.0 gave %d changes, %v", n, err)
			}
			if _, err := readFor(t, reader, client, ablo.AfterCursor(savedCursor(t, "Head", client)[:20])); !errors.Is(err, ablo.ErrInvalid) {
				t.Errorf("a cursor that was cut short gave %v", err)
			}
		})
	}
}
