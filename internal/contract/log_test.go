package contract

import (
	"slices"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var logScenarios = []scenario{
	{
		name:  "schema and delivery",
		shows: []string{"getSchema 200", "getLogDelivery 200"},
		run: func(t *testing.T, w *world) {
			schema, err := w.client.Schema(w.ctx)
			must(t, err)
			delivery, err := w.client.Log.Delivery(w.ctx)
			must(t, err)
			if len(schema.Models) != 1 || delivery.Recorded != 3 {
				t.Errorf("got %+v and %+v", schema, delivery)
			}
		},
	},
	{
		name:  "filtered log",
		shows: []string{"listLogEntries 200"},
		run: func(t *testing.T, w *world) {
			head, err := w.client.Log.Head(w.ctx)
			must(t, err)
			must(t, errOf(w.tasks.Update(w.ctx, "t1", ablo.Fields{"count": 5})))
			must(t, errOf(w.tasks.Delete(w.ctx, "t2")))
			var ids []string
			for change, err := range w.client.Log.All(w.ctx, ablo.AfterCursor(head), ablo.LogFilter{Model: "tasks", Op: ablo.ChangeDelete, Since: time.Now()}) {
				must(t, err)
				ids = append(ids, change.RowID)
			}
			if !slices.Equal(ids, []string{"t2"}) {
				t.Errorf("got changes to %q, want t2", ids)
			}
		},
	},
	{
		name:       "batch read",
		newestOnly: true,
		shows:      []string{"readModelBatch 200"},
		run: func(t *testing.T, w *world) {
			rows, missing, err := w.tasks.GetMany(w.ctx, []string{"t3", "t9", "t1"})
			must(t, err)
			if len(rows) != 2 || rows[0].Data.Count != 3 || !slices.Equal(missing, []string{"t9"}) {
				t.Errorf("got %v, missing %q", rows, missing)
			}
		},
	},
	{
		name:       "field histories",
		newestOnly: true,
		server:     mergedFields,
		shows:      []string{"getModelTextHistory 200", "getModelCounterHistory 200"},
		run: func(t *testing.T, w *world) {
			text, err := w.tasks.TextHistory(w.ctx, "t1", "status")
			must(t, err)
			edit := ablo.Fields{"id": "e1", "epoch": text.Base.Epoch, "baseVersion": 0, "operation": []ablo.TextStep{{Keep: 2}, {Delete: 2}, {Insert: "p"}}}
			must(t, errOf(w.tasks.Update(w.ctx, "t1", ablo.Fields{"status": ablo.Fields{"$text": edit}})))
			text, err = w.tasks.TextHistory(w.ctx, "t1", "status")
			must(t, err)
			count, err := w.tasks.CounterHistory(w.ctx, "t1", "count")
			must(t, err)
			if text.Base.Value != "todo" || len(text.Edits) != 1 || text.Edits[0].Operation[0].Keep != 2 || count.Base.Value != 1 {
				t.Errorf("got %+v and %+v", text, count)
			}
		},
	},
}

// mergedFields declares status as text and count as a counter.
var mergedFields = []ablotest.Option{ablotest.WithSchema(ablotest.Model{
	Key: "tasks", Fields: map[string]ablotest.Field{"status": {Merge: "text"}, "count": {Merge: "counter"}},
})}
