package ablo_test

import (
	"context"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestWireFences(t *testing.T) {
	minted := wireReply(201, `{"token":"rk_minted"}`)
	commit := func(w *wire, claim *ablo.Claim[wireTask]) error {
		return errOnly(claim.Commit(w.Context(), []ablo.Op{w.tasks.DeleteOp("t2")}))
	}
	wantIn := func(w *wire, request int, parts ...string) {
		w.Helper()
		for _, part := range parts {
			if body := w.requests()[request].body; !strings.Contains(body, part) {
				w.Errorf("%s lacks %s", body, part)
			}
		}
	}
	onWire(t, "an empty update carries the claim", wireScript{minted, wireGrant("c1"), wireConfirmed, wireReleased}, func(w *wire) {
		claim := w.claim()
		defer claim.Release()
		w.equal("commit", commit(w, claim), nil)
		wantIn(w, 2, `"data":{}`, `"claimId":"c1"`, `"fenceToken":4`, `"readAt":7`)
		w.equal("stamp", claim.Row().Stamp, 9)
	})
	const row = `{"id":"t1","count":3,"notes":"a","status":"todo"}`
	onWire(t, "a text field is passed over, and a number is not touched", wireScript{
		minted, wireReply(201, `{"id":"c1","status":"active","fenceToken":4,"snapshot":{"data":`+row+`,"readAt":7}}`),
		wireRefusal(409, "entity_claimed"), wireRefusal(400, "invalid_input"), wireConfirmed, wireRow(row, 9), wireReleased,
	}, func(w *wire) {
		claim := w.claim(ablo.OnlyFields("count", "notes", "status"))
		defer claim.Release()
		w.equal("commit", commit(w, claim), nil)
		wantIn(w, 3, `"data":{"notes":"a"}`)
		wantIn(w, 4, `"data":{"status":"todo"}`, `"claimId":"c1"`)
	})
	onWire(t, "an unknown transaction is not resumable", wireScript{minted, wireGrant("c1"), wireLost, wireRefusal(409, "claim_lost")}, func(w *wire) {
		_, err := w.claim().Transact(w.Context(), func(_ context.Context, tx *ablo.Tx) error {
			return errOnly(w.tasks.In(tx).Create(wireTask{Count: 1}))
		})
		w.wantErr(err, ablo.ErrOutcomeUnknown)
		w.equal("resumable", !wireErrorAs[*ablo.UnknownOutcomeError](w, err).ResumeBefore.IsZero(), false)
	})
	onWire(t, "a lease asks for no row", wireScript{minted, wireReply(201, `{"id":"c1","status":"active"}`), wireReleased}, func(w *wire) {
		lease, err := w.tasks.TryLease(w.Context(), "lock")
		w.equal("lease and release", []error{err, lease.Release()}, make([]error, 2))
		w.equal("requests", len(w.requests()), 3)
		w.equal("snapshot", strings.Contains(w.requests()[1].body, "snapshot"), false)
	})
}
