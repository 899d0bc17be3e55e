package ablo_test

import (
	"context"
	"slices"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestCommitOnTheWire(t *testing.T) {
	onWire(t, "body", wireScript{wireConfirmed}, func(w *wire) {
		_, err := w.client.Commit(w.Context(), []ablo.Op{w.tasks.DeleteOp("t1").ReadAt(7), w.tasks.ArchiveOp("t2").ReadAt(7).OnStale(ablo.Overwrite)},
			ablo.IdempotencyKey("k"), ablo.Reads(ablo.Group("org:a").At(0)))
		w.wantErr(err, nil)
		w.wantSent(`POST /api/v1/commits {"operations":[{"action":"delete","id":"t1","model":"tasks","onStale":"reject","readAt":7,"transactionId":"k:0"},` +
			`{"action":"archive","id":"t2","model":"tasks","transactionId":"k:1"}],` +
			`"reads":[{"id":"t1","model":"tasks","onStale":"reject","readAt":7},{"group":"org:a","onStale":"reject","readAt":0}]}`)
	})
	onWire(t, "track of a transaction without writes", wireScript{wireConfirmed}, func(w *wire) {
		_, err := w.client.Transact(w.Context(), func(context.Context, *ablo.Tx) error { return nil }, ablo.Track(w.tasks.Premise("t1")))
		w.wantErr(err, nil)
		w.wantSent(`POST /api/v1/commits {"track":[{"id":"t1","model":"tasks"}]}`)
	})
	onWire(t, "refused before sending", nil, func(w *wire) {
		ops := slices.Repeat([]ablo.Op{w.tasks.DeleteOp("t1")}, 501)
		_, err := w.client.Commit(w.Context(), ops)
		w.wantMention(err, "501 operations")
		_, err = w.client.Commit(w.Context(), ops[:1], ablo.Reads(slices.Repeat([]ablo.Premise{w.tasks.Premise("t2").At(1)}, 501)...))
		w.wantMention(err, "501 premises")
		_, err = w.client.Transact(w.Context(), func(ctx context.Context, _ *ablo.Tx) error {
			_, err := w.client.Transact(ctx, func(context.Context, *ablo.Tx) error { return nil })
			return err
		})
		w.wantMention(err, "nested")
	})
}

func TestOnlyAGuardsOwnNotificationHoldsAWriteBack(t *testing.T) {
	schema := wireReply(200, `{"models":[{"key":"tasks","typename":"Task"},{"key":"users","typename":"User"}]}`)
	for target, want := range map[string]error{
		`"model":"Task","fields":["status"]`: ablo.ErrStale,
		`"model":"Task"`:                     ablo.ErrStale,
		`"model":"Task","fields":["count"]`:  nil,
		`"model":"User","fields":["status"]`: nil,
	} {
		receipt := wireReceipt("confirmed", 9, `,"notifications":[{"scope":"row","target":{"id":"t2",`+target+`},"readAt":7,"observedSyncId":8}]`)
		onWire(t, target, wireScript{receipt, schema}, func(w *wire) {
			_, err := w.update(ablo.Reads(w.tasks.Premise("t2", "status").At(7).OnStale(ablo.Notify)))
			w.wantErr(err, want)
		})
	}
}

func TestCommitRecordsArePaged(t *testing.T) {
	older := wireReply(200, `{"data":[{"id":"k1","readSet":[{"target":{"model":"tasks","id":"t1"},"watermark":7,"lifetime":"commit"}]}],"nextCursor":"c"}`)
	newer := wireReply(200, `{"data":[{"id":"k2","reads":[{"model":"tasks","id":"t1","readAt":8}]}],"nextCursor":null}`)
	onWire(t, "both shapes", wireScript{older, newer}, func(w *wire) {
		var stamps []int64
		for record, err := range w.client.Commits.All(w.Context(), ablo.CommitQuery{}) {
			w.wantErr(err, nil)
			stamps = append(stamps, record.Reads[0].ReadAt)
		}
		w.equal("stamps", stamps, "[7 8]")
		w.equal("cursor", w.requests()[1].URL.Query().Get("cursor"), "c")
	})
}
