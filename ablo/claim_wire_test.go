package ablo_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

var wireReleased = wireReply(200, `{"object":"claim_release","released":true}`)

func wireGrant(id string) httpmock.Responder {
	return wireReply(201, `{"id":"`+id+`","status":"active","fenceToken":4,"snapshot":{"data":{"id":"t1"},"readAt":7}}`)
}

func (w *wire) claim(opts ...ablo.ClaimOption) *ablo.Claim[wireTask] {
	w.Helper()
	claim, err := w.tasks.Claim(w.Context(), "t1", opts...)
	if err != nil {
		w.Fatal(err)
	}
	return claim
}

func TestWireClaims(t *testing.T) {
	minted := wireReply(201, `{"token":"rk_minted"}`)
	onWire(t, "mint, claim, write, release", wireScript{minted, wireGrant("c1"), wireConfirmed, wireConfirmed, wireReleased}, func(w *wire) {
		claim := w.claim(ablo.TTL(90 * time.Second))
		_, err := claim.Update(w.Context(), ablo.Fields{"count": 1})
		w.equal("update", err, nil)
		_, err = claim.Delete(w.Context())
		w.equal("delete and two releases", []error{err, claim.Release(), claim.Release()}, make([]error, 3))
		want := [][]string{
			{wireAPIKey + " POST /api/v1/capabilities", `"wideScope":true`},
			{"rk_minted POST /api/v1/models/tasks/t1/claim", `"ttl":"90000ms"`, `"queue":true`, `"claimId":"`},
			{"rk_minted PATCH", `"claim":"c1"`, `"fenceToken":4`, `"readAt":7`},
			{"rk_minted DELETE", `"claim":"c1"`, `"fenceToken":4`, `"readAt":9`},
			{"rk_minted DELETE /api/v1/claims/c1"},
		}
		w.equal("requests", len(w.requests()), len(want))
		for i, req := range w.requests() {
			for _, part := range want[i] {
				if line := fmt.Sprint(req.Header.Get("Authorization"), " ", req); !strings.Contains(line, part) {
					w.Errorf("%s lacks %s", line, part)
				}
			}
		}
	})
	onWire(t, "an unknown write is not resumable", wireScript{minted, wireGrant("c1"), wireLost, wireRefusal(409, "claim_lost")}, func(w *wire) {
		claim := w.claim()
		_, err := claim.Update(w.Context(), ablo.Fields{"count": 1})
		w.wantErr(err, ablo.ErrOutcomeUnknown)
		w.equal("resumable", !wireErrorAs[*ablo.UnknownOutcomeError](w, err).ResumeBefore.IsZero(), false)
		w.equal("ended", claim.Context().Err() != nil, true)
	})

	var first *ablo.Claim[wireTask]
	crossesRelease := func(req *http.Request) (*http.Response, error) {
		_ = first.Release()
		return wireGrant("c1")(req)
	}
	onWire(t, "an old lease handed back across its release is not trusted",
		wireScript{minted, wireGrant("c1"), crossesRelease, wireReleased, wireReleased, wireGrant("c2"), wireReleased}, func(w *wire) {
			first = w.claim(ablo.NoHeartbeat())
			second := w.claim()
			defer second.Release()
			w.equal("claim", second.ID(), "c2")
		})

	onWire(t, "bad input", nil, func(w *wire) {
		for mention, opt := range map[string]ablo.ClaimOption{
			"TTL 30ns": ablo.TTL(30), "TTL 1000h": ablo.TTL(1000 * time.Hour), "TryClaim": ablo.MaxWait(0),
			"negative": ablo.MaxLine(-1), "a,b": ablo.OnlyFields("a,b"), "needs a field": ablo.OnlyFields(),
		} {
			_, err := w.tasks.Claim(w.Context(), "t1", opt)
			w.wantMention(err, mention)
		}
		w.use(ablo.WithAPIKey("rk_shared"))
		_, err := w.tasks.Claim(w.Context(), "t1")
		w.wantMention(err, "WithExclusiveKey")
	})
	onWire(t, "an exclusive key mints nothing", wireScript{wireGrant("c1"), wireReleased}, func(w *wire) {
		w.use(ablo.WithAPIKey("rk_own"), ablo.WithExclusiveKey())
		w.equal("release", w.claim().Release(), nil)
		w.equal("requests", len(w.requests()), 2)
	})
}
