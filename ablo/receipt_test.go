package ablo_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestQueuedWriteIsFollowedByItsRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(ablotest.WithConfirmationLag(time.Second))
		client := sim.Client(farFrom(sim))
		rows := ablo.NewModel[counter](client, "counters")
		receipt, err := client.Commit(t.Context(), []ablo.Op{rows.CreateOp(counter{"c", 1})})
		if err != nil || !receipt.Confirmed() || receipt.LastSyncID == 0 || receipt.Results[0].Row == nil {
			t.Errorf("got %+v (%v)", receipt, err)
		}
		writes := slices.DeleteFunc(sim.Requests(), func(r ablotest.Request) bool { return r.Method == http.MethodGet })
		if len(writes) != 1 || sim.RequestCount() > 7 {
			t.Errorf("sent %d writes in %d requests", len(writes), sim.RequestCount())
		}
	})
}

func TestWireRecordThatDoesNotConfirmLeadsToAResend(t *testing.T) {
	const who = `"authority":{"participantKind":"agent","participantId":"a"}`
	queued := wireReply(200, `{"status":"queued","clientTxId":"k","correlationId":"c1",`+who+`}`, "Ablo-Version", "2026-09-20")
	record := func(status, correlation, actor string) httpmock.Responder {
		return wireReply(200, fmt.Sprintf(`{"id":"k","status":%q,"lastSyncId":5,"correlationId":%q,"actor":{"kind":"agent","id":%q},%s,"receipt":{"clientTxId":"k"}}`,
			status, correlation, actor, who))
	}
	for name, c := range map[string]struct {
		record   httpmock.Responder
		position int // 5 from the record, 9 from a resend
	}{
		"confirmed":         {record("confirmed", "c1", "a"), 5},
		"another's":         {record("confirmed", "c1", "b"), 9},
		"another write":     {record("confirmed", "c2", "a"), 9},
		"rejected":          {record("rejected", "c1", "a"), 9},
		"queued for good":   {record("queued", "c1", "a"), 9},
		"never shown":       {wireNull, 9},
		"closed to the key": {wireRefusal(403, "capability_scope_denied"), 9},
	} {
		answer := func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return c.record(req)
			}
			return wireConfirmed(req)
		}
		onWire(t, name, wireScript{queued, answer}, func(w *wire) {
			receipt, err := w.update(ablo.IdempotencyKey("k"))
			w.wantErr(err, nil)
			w.equal("position", receipt.LastSyncID, c.position)
		})
	}
}
