package ablo_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestWatchKeepsACopyThroughFaults(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		const rows = 250
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		model := counters(sim)
		sim.Inject(ablotest.Fault{Route: "GET /api/v1/logs", Chance: 0.3, LoseReply: true})
		go func() {
			time.Sleep(time.Minute)
			for i := range rows {
				sim.Seed("counters", counter{ID: fmt.Sprint(i)})
				sim.Seed("others", counter{ID: fmt.Sprint(i)})
				if _, err := model.Update(ctx, fmt.Sprint(i), ablo.Fields{"count": i + 1}); err != nil {
					t.Error(err)
				}
				if i == 50 { // far longer than the retries of one call
					sim.Inject(ablotest.Fault{Route: "GET /api/v1/logs", Status: 503, Times: 300})
				}
				time.Sleep(30 * time.Millisecond)
			}
		}()
		copies, seen, last := map[string]counter{}, 0, int64(0)
		for watch := model.Watch(ctx, ablo.FromNow()); seen < 2*rows; {
			for event, err := range watch {
				row := copies[event.RowID]
				if err != nil || event.Position <= last || event.Merge(&row) != nil {
					t.Fatalf("after %d came %+v, %v", last, event, err)
				}
				copies[event.RowID], last = row, event.Position
				if seen++; seen%125 == 0 {
					watch = model.Watch(ctx, ablo.AfterCursor(event.Cursor))
				}
				if seen%25 == 0 {
					break
				}
			}
		}
		want := map[string]counter{}
		for i := range rows {
			want[fmt.Sprint(i)] = counter{fmt.Sprint(i), i + 1}
		}
		if !maps.Equal(copies, want) {
			t.Errorf("the copy is %v", copies)
		}
	}, ablotest.WithLogGaps(), ablotest.WithTypenameReplies(),
		ablotest.WithSchema(ablotest.Model{Key: "counters", Typename: "Counter"}, ablotest.Model{Key: "others"}))
}

func TestGetManyUnderFaults(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		var ids, absent []string
		var stored []counter
		for i := range 333 {
			id := fmt.Sprint("c/", i)
			if ids = append(ids, id); i%7 == 0 {
				absent = append(absent, id)
				continue
			}
			stored = append(stored, counter{id, i})
			sim.Seed("counters", counter{id, i})
		}
		loseOneInFive(sim)
		var response ablo.Response
		rows, missing, err := counters(sim).GetMany(t.Context(), ids, ablo.Capture(&response))
		same := slices.EqualFunc(rows, stored, func(r ablo.Row[counter], c counter) bool { return r.Data == c && r.Stamp > 0 })
		if err != nil || !same || !slices.Equal(missing, absent) {
			t.Errorf("got %v, missing %q, %v", rows, missing, err)
		}
	})
}
