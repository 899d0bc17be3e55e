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
	const row = `{"id":"t1","at":"2027-01-02T00:00:00.123Z","count":3,"hits":1,"notes":"a","organizationId":"o","price":"19.99","status":"todo","tags":[]}`
	const fields = `{"at":{"type":"date"},"count":{"type":"number"},"hits":{"type":"number","merge":"counter"},` +
		`"notes":{"type":"string","merge":"text"},"price":{"type":"number"},"status":{"type":"enum"},"tags":{"type":"json"}}`
	grant := wireReply(201, `{"id":"c1","status":"active","fenceToken":4,"snapshot":{"data":`+row+`,"readAt":7}}`)
	schema := wireReply(200, `{"models":[{"key":"tasks","fields":`+fields+`}]}`)
	onWire(t, "a rewrite of a plain field carries the claim", wireScript{minted, grant, schema, wireConfirmed, wireReleased}, func(w *wire) {
		claim := w.claim()
		defer claim.Release()
		w.equal("commit", commit(w, claim), nil)
		wantIn(w, 3, `"data":{"status":"todo"}`, `"claimId":"c1"`, `"fenceToken":4`, `"readAt":7`)
		w.equal("stamp", claim.Row().Stamp, 9)
	})
	onWire(t, "a number that came as text goes back as a number", wireScript{minted, grant, schema, wireConfirmed, wireRow(row, 9), wireReleased}, func(w *wire) {
		claim := w.claim(ablo.OnlyFields("price", "notes"))
		defer claim.Release()
		w.equal("commit", commit(w, claim), nil)
		wantIn(w, 3, `"data":{"price":19.99}`, `"claimId":"c1"`)
	})
	onWire(t, "values that may not survive the trip are refused", wireScript{minted, grant, schema, wireReleased}, func(w *wire) {
		claim := w.claim(ablo.OnlyFields("at", "hits", "notes", "organizationId", "tags"))
		defer claim.Release()
		w.wantErr(commit(w, claim), ablo.ErrInvalid)
	})
	onWire(t, "an unknown transaction is not resumable", wireScript{minted, grant, schema, wireLost, wireRefusal(409, "claim_lost")}, func(w *wire) {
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
