package contract

import (
	"errors"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var errorScenarios = []scenario{
	{
		name:  "stale guard",
		shows: []string{"updateModelRow 409"},
		run: func(t *testing.T, w *world) {
			mustBe(t, errOf(w.tasks.Update(w.ctx, "t1", done, ablo.ReadAt(0))), ablo.ErrStale)
		},
	},
	{
		name: "row exists",
		run: func(t *testing.T, w *world) {
			_, err := w.tasks.Create(w.ctx, task{ID: "t1"})
			mustBe(t, err, ablo.ErrExists)
		},
	},
	{
		name:  "key reused",
		shows: []string{"deleteModelRow 409", "getCommit 200"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.tasks.Delete(w.ctx, "t1", ablo.IdempotencyKey("job"))))
			mustBe(t, errOf(w.tasks.Delete(w.ctx, "t2", ablo.IdempotencyKey("job"))), ablo.ErrKeyReused)
		},
	},
	{
		name:  "key expired or pinned",
		shows: []string{"deleteModelRow 409"},
		run: func(t *testing.T, w *world) {
			w.sim.ExpireKey("old")
			w.sim.PinKey("pinned")
			mustBe(t, errOf(w.tasks.Delete(w.ctx, "t1", ablo.IdempotencyKey("old"))), ablo.ErrOutcomeUnknown)
			mustBe(t, errOf(w.tasks.Delete(w.ctx, "t1", ablo.IdempotencyKey("pinned"))), ablo.ErrOutcomeUnknown)
		},
	},
	{
		name:   "undeclared names",
		server: []ablotest.Option{ablotest.WithModel("tasks", "status", "count")},
		shows:  []string{"updateModelRow 400", "createModelRow 400", "listModelRows 400"},
		run: func(t *testing.T, w *world) {
			mustBeRefused(t, errOf(w.tasks.Update(w.ctx, "t1", ablo.Fields{"colour": "red"})))
			mustBeRefused(t, errOf(ablo.NewModel[task](w.client, "chores").Create(w.ctx, task{})))
			mustBeRefused(t, errOf(w.tasks.List(w.ctx, ablo.Query{Cursor: "made up"})))
		},
	},
	{
		name:   "wrong key",
		server: []ablotest.Option{ablotest.WithKeys("sk_known")},
		shows:  []string{"getModelRow 401"},
		run: func(t *testing.T, w *world) {
			stranger, err := w.client.With(ablo.WithAPIKey("sk_unknown"))
			must(t, err)
			mustBeRefused(t, errOf(ablo.NewModel[task](stranger, "tasks").Get(w.ctx, "t1")))
		},
	},
	{
		name:   "rate limit",
		server: []ablotest.Option{ablotest.WithRateLimit(1, time.Second)},
		shows:  []string{"getModelRow 429"},
		run: func(t *testing.T, w *world) {
			// A client that has seen the headers waits, so another one uses up the limit.
			must(t, errOf(ablo.NewModel[ablo.Fields](w.sim.Client(), "tasks").Get(w.ctx, "t1")))
			must(t, errOf(w.tasks.Get(w.ctx, "t2")))
		},
	},
	{
		name:   "quota",
		server: []ablotest.Option{ablotest.WithQuota(1)},
		shows:  []string{"deleteModelRow 429"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.tasks.Delete(w.ctx, "t1")))
			mustBe(t, errOf(w.tasks.Delete(w.ctx, "t2")), ablo.ErrQuotaExceeded)
		},
	},
	{
		name:  "server trouble",
		shows: []string{"updateModelRow 500", "updateModelRow 503", "updateModelRow 200"},
		run: func(t *testing.T, w *world) {
			w.sim.Inject(
				ablotest.Fault{Status: 500, Code: "internal_error", Times: 1},
				ablotest.Fault{Status: 503, Code: "instance_at_capacity", Times: 1},
			)
			must(t, errOf(w.tasks.Update(w.ctx, "t1", done)))
		},
	},
}

func mustBeRefused(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*ablo.Error](err); !ok || refusal.Code == "" {
		t.Fatalf("got error %v, want an *ablo.Error with a code", err)
	}
}
