package contract

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var rowScenarios = []scenario{
	{
		name:  "life of a row",
		shows: []string{"createModelRow 200", "getModelRow 200", "updateModelRow 200", "deleteModelRow 200"},
		run: func(t *testing.T, w *world) {
			const id = "a/b é?"
			must(t, errOf(w.tasks.Create(w.ctx, task{ID: id})))
			must(t, errOf(w.tasks.Get(w.ctx, id)))
			must(t, errOf(w.tasks.Update(w.ctx, id, ablo.Fields{"status": nil})))
			must(t, errOf(w.tasks.Delete(w.ctx, id)))
		},
	},
	{
		name:  "guarded writes",
		shows: []string{"updateModelRow 200", "deleteModelRow 200"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.tasks.Modify(w.ctx, "t1", increment)))
			row, err := w.tasks.Get(w.ctx, "t1")
			must(t, err)
			must(t, errOf(w.tasks.Delete(w.ctx, "t1", ablo.ReadAt(row.Stamp))))
		},
	},
	{
		name:  "replay after a lost reply",
		shows: []string{"createModelRow 0", "createModelRow 200"},
		run: func(t *testing.T, w *world) {
			w.sim.Inject(ablotest.Fault{LoseReply: true, Times: 1})
			must(t, errOf(w.tasks.Create(w.ctx, task{Status: "todo"})))
		},
	},
	{
		name:   "queued receipt",
		server: []ablotest.Option{ablotest.WithConfirmationLag(300 * time.Millisecond)},
		shows:  []string{"updateModelRow 200"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.tasks.Update(w.ctx, "t1", done)))
		},
	},
	{
		name:  "missing row as 200",
		shows: []string{"getModelRow 200", "updateModelRow 200", "deleteModelRow 200"},
		run:   useMissingRow,
	},
	{
		name:   "missing row as 404",
		server: []ablotest.Option{ablotest.WithMissingAs404()},
		shows:  []string{"getModelRow 404", "updateModelRow 404", "deleteModelRow 404"},
		run:    useMissingRow,
	},
}

var done = ablo.Fields{"status": "done"}

func increment(row *task) error {
	row.Count++
	return nil
}

func useMissingRow(t *testing.T, w *world) {
	mustBe(t, errOf(w.tasks.Get(w.ctx, "absent")), ablo.ErrNotFound)
	mustBe(t, errOf(w.tasks.Update(w.ctx, "absent", done)), ablo.ErrNotFound)
	mustBe(t, errOf(w.tasks.Delete(w.ctx, "absent")), ablo.ErrNotFound)
}
