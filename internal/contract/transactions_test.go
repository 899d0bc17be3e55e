package contract

import (
	"context"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var transactionScenarios = []scenario{
	{
		name:  "commit of every action",
		shows: []string{"commit 200", "commit 409", "getCommit 200"},
		run: func(t *testing.T, w *world) {
			ops := []ablo.Op{
				w.tasks.CreateOp(task{Status: "todo"}), w.tasks.UpdateOp("t1", done).Where(ablo.Fields{"status": "todo"}),
				w.tasks.ArchiveOp("t2").ReadAt(3), w.tasks.UnarchiveOp("t2"), w.tasks.DeleteOp("t3"),
			}
			reads := ablo.Reads(w.tasks.Premise("t1", "count").At(3), ablo.Group("tasks:t2").At(3))
			must(t, errOf(w.client.Commit(w.ctx, ops, reads, ablo.IdempotencyKey("job"))))
			mustBe(t, errOf(w.client.Commit(w.ctx, ops[1:2])), ablo.ErrPrecondition)
			must(t, errOf(w.client.Commits.Settle(w.ctx, "job")))
		},
	},
	{
		name:  "transaction",
		shows: []string{"commit 200"},
		run: func(t *testing.T, w *world) {
			must(t, errOf(w.client.Transact(w.ctx, func(ctx context.Context, tx *ablo.Tx) error {
				mustBe(t, errOf(w.tasks.In(tx).Get(ctx, "t9")), ablo.ErrNotFound)
				return w.tasks.In(tx).Modify(ctx, "t1", increment)
			})))
		},
	},
	{
		name:  "keys of the greatest length",
		shows: []string{"commit 200"},
		run: func(t *testing.T, w *world) {
			longest := func(letter string) ablo.WriteOption { return ablo.IdempotencyKey(strings.Repeat(letter, 255)) }
			must(t, errOf(w.client.Commit(w.ctx, []ablo.Op{w.tasks.UpdateOp("t1", done), w.tasks.DeleteOp("t2")}, longest("a"))))
			must(t, errOf(w.client.Transact(w.ctx, func(ctx context.Context, tx *ablo.Tx) error {
				return w.tasks.In(tx).Modify(ctx, "t1", increment)
			}, longest("b"))))
		},
	},
	{
		name: "malformed groups",
		run: func(t *testing.T, w *world) {
			for _, name := range []string{"default", "acme", "Org:acme", "org:", ":acme", "1a:b", "org:\xff"} {
				mustBe(t, errOf(w.tasks.Update(w.ctx, "t1", done, ablo.Reads(ablo.Group(name).At(3)))), ablo.ErrInvalid)
				mustBe(t, errOf(w.client.Commit(w.ctx, nil, ablo.Track(ablo.Group(name)))), ablo.ErrInvalid)
			}
			if sent := w.wire.count(); sent > 0 {
				t.Errorf("%d requests were sent", sent)
			}
		},
	},
	{
		name: "track",
		run: func(t *testing.T, w *world) {
			if w.generation != ablotest.V055 {
				return
			}
			must(t, errOf(w.client.Commit(w.ctx, nil, ablo.Track(w.tasks.Premise("t1")))))
			w.sim.Seed("tasks", task{"t1", "done", 5})
			receipt, err := w.tasks.Update(w.ctx, "t2", done)
			if must(t, err); len(receipt.Notifications) != 1 {
				t.Errorf("got %+v, want one notification", receipt)
			}
		},
	},
}
