package ablo_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

func TestWireWriteOutcomes(t *testing.T) {
	type s = wireScript
	unknown, limited, revoked := ablo.ErrOutcomeUnknown, wireRefusal(429, "rate_limit_exceeded"), wireRefusal(401, "apikey_revoked")
	applied := wireRecord("confirmed", "t1")
	for name, c := range map[string]struct {
		script s
		want   error
		writes int
	}{
		"lost, then success":       {s{wireLost, wireConfirmed}, nil, 2},
		"proxy, then success":      {s{wireReply(502, "<html>"), wireReply(504, ""), wireConfirmed}, nil, 3},
		"retryable 500":            {s{wireRefusal(500, "internal_error"), wireConfirmed}, nil, 2},
		"retryable 409":            {s{wireRefusal(409, "decision_contended"), wireConfirmed}, nil, 2},
		"final 5xx":                {s{wireRefusal(503, "connected_database_unreachable")}, unknown, 1},
		"never connected":          {s{wireNoRoute}, errWireOrdinary, 3},
		"shed before it ran":       {s{wireRefusal(503, "instance_at_capacity")}, errWireOrdinary, 3},
		"rate limit":               {s{limited}, ablo.ErrRateLimited, 3},
		"quota":                    {s{wireRefusal(429, "quota_exceeded")}, ablo.ErrQuotaExceeded, 1},
		"revoked":                  {s{revoked}, errWireOrdinary, 1},
		"stale":                    {s{wireStale}, ablo.ErrStale, 1},
		"claimed":                  {s{wireRefusal(409, "entity_claimed")}, ablo.ErrClaimed, 1},
		"claim conflict":           {s{wireRefusal(409, "claim_conflict")}, ablo.ErrClaimed, 1},
		"fenced":                   {s{wireRefusal(409, "fence_token_stale")}, ablo.ErrClaimLost, 1},
		"exists":                   {s{wireRefusal(409, "entity_already_exists")}, ablo.ErrExists, 1},
		"missing as 404":           {s{wireRefusal(404, "mutate_update_entity_not_found")}, ablo.ErrNotFound, 1},
		"missing as 200":           {s{wireReceipt("confirmed", 0, `,"missingIds":["t1"]`)}, ablo.ErrNotFound, 1},
		"a proxy's 404":            {s{wireReply(404, "<html>")}, errWireOrdinary, 1},
		"held back":                {s{wireHeldBack}, ablo.ErrStale, 1},
		"a track's notification":   {s{wireReceipt("confirmed", 9, `,"notifications":[{"target":{"id":"t2"},"readAt":3}]`)}, nil, 1},
		"lost, then 429":           {s{wireLost, limited}, unknown, 3},
		"lost, then 401":           {s{wireLost, revoked}, unknown, 2},
		"lost, then 409":           {s{wireLost, wireRefusal(409, "entity_claimed")}, unknown, 2},
		"lost, then 404":           {s{wireLost, wireRefusal(404, "entity_not_found")}, unknown, 2},
		"lost, then no route":      {s{wireLost, wireNoRoute}, unknown, 3},
		"lost, then stale":         {s{wireLost, wireStale, wireNull}, ablo.ErrStale, 2},
		"stale by its own change":  {s{wireLost, wireStale, wireRecord("confirmed", "t1")}, unknown, 2},
		"cut 200, then success":    {s{wireReply(200, `{"status":"conf`), wireConfirmed}, nil, 2},
		"empty 200":                {s{wireReply(200, "")}, unknown, 3},
		"200 of another shape":     {s{wireReply(200, "{}")}, unknown, 1},
		"another key's receipt":    {s{wireReply(200, `{"status":"confirmed","clientTxId":"other"}`)}, unknown, 1},
		"queued, then confirmed":   {s{wireQueued, wireQueued, wireQueued, wireQueued, wireConfirmed}, nil, 5},
		"queued, then stale":       {s{wireQueued, wireStale}, unknown, 2},
		"queued and missing":       {s{wireReceipt("queued", 0, `,"missingIds":["t1"]`), wireConfirmed}, ablo.ErrNotFound, 2},
		"correlation id changes":   {s{wireQueued, wireReceipt("confirmed", 9, `,"correlationId":"c2"`)}, unknown, 2},
		"key busy, then replay":    {s{wireKeyConflict, wireNull, wireConfirmed}, nil, 2},
		"key just finished":        {s{wireKeyConflict, applied, wireConfirmed}, nil, 2},
		"key stays busy":           {s{wireKeyConflict, wireNull, wireKeyConflict, wireNull, wireKeyConflict, wireNull}, unknown, 3},
		"key reused":               {s{wireKeyConflict, applied, wireKeyConflict}, ablo.ErrKeyReused, 2},
		"lost, then key conflicts": {s{wireLost, wireKeyConflict, applied, wireKeyConflict}, unknown, 3},
		"rejected record":          {s{wireKeyConflict, wireRecord("rejected", "t1"), wireKeyConflict, wireNull, wireConfirmed}, nil, 3},
	} {
		onWire(t, name, c.script, func(w *wire) {
			w.use(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 3}))
			var resp ablo.Response
			_, err := w.update(ablo.ReadAt(7), ablo.Capture(&resp))
			w.wantErr(err, c.want)
			w.equal("attempts", resp.Attempts, c.writes)
			first := w.requests()[0]
			for _, r := range w.requests() {
				if r.Method == http.MethodGet {
					w.equal("look-up", r, "GET /api/v1/commits/"+first.key())
					continue
				}
				w.equal("resend", r.key()+r.String(), resp.IdempotencyKey+first.String())
			}
		})
	}
}

func TestWireUnknownOutcomeSaysHowToGoOn(t *testing.T) {
	for code, resumable := range map[string]bool{"stale_context": true, "source_transport_pinned": false, "idempotency_key_expired": false} {
		script := wireScript{wireRefusal(409, code)}
		if resumable {
			script = wireScript{wireLost, script[0]} // settles nothing, as the write has no guard
		}
		onWire(t, code, script, func(w *wire) {
			start := time.Now()
			_, err := w.update(ablo.IdempotencyKey("k"))
			w.wantErr(err, ablo.ErrOutcomeUnknown)
			unknown := wireErrorAs[*ablo.UnknownOutcomeError](w, err)
			w.equal("key", unknown.IdempotencyKey, "k")
			w.equal("cause", wireErrorAs[*ablo.Error](w, err).Code, code)
			w.equal("resumable", !unknown.ResumeBefore.IsZero(), resumable)
			if left := unknown.ResumeBefore.Sub(start); resumable && (left < 23*time.Hour || left > 24*time.Hour) {
				w.Errorf("resumable for %v, want just under a day", left)
			}
		})
	}
}

func TestWireWaits(t *testing.T) {
	const second = time.Second
	after := func(status int, value string) wireScript {
		return wireScript{wireReply(status, "", "Retry-After", value), wireConfirmed}
	}
	for name, c := range map[string]struct {
		script      wireScript
		want        error
		least, most time.Duration
	}{
		"Retry-After in seconds":  {after(429, "7"), nil, 7 * second, 8 * second},
		"Retry-After as a date":   {after(503, "Sat, 01 Jan 2000 00:00:20 GMT"), nil, 20 * second, 21 * second},
		"Retry-After malformed":   {after(429, "soon"), nil, 1, second},
		"Retry-After too long":    {after(429, "3600"), ablo.ErrRateLimited, 0, 0},
		"Retry-After overflowing": {after(429, "99999999999999"), ablo.ErrRateLimited, 0, 0},
		"wait in the body":        {wireScript{wireReply(429, `{"code":"rate_limit_exceeded","retryAfterSeconds":3}`), wireConfirmed}, nil, 3 * second, 4 * second},
		"attempt timeout":         {wireScript{wireHang, wireConfirmed}, nil, 30 * second, 31 * second},
		"outage":                  {wireScript{wireLost}, ablo.ErrOutcomeUnknown, 29 * second, 60 * second},
		"never confirmed":         {wireScript{wireQueued}, ablo.ErrOutcomeUnknown, 30 * second, 31 * second},
	} {
		onWire(t, name, c.script, func(w *wire) {
			start := time.Now()
			_, err := w.update()
			w.wantErr(err, c.want)
			if last := w.requests()[len(w.requests())-1].at.Sub(start); last < c.least || time.Since(start) > c.most {
				w.Errorf("last attempt after %v and return after %v, want %v to %v", last, time.Since(start), c.least, c.most)
			}
		})
	}
}

func TestWireContextEndsEveryWait(t *testing.T) {
	for name, c := range map[string]struct {
		script  wireScript
		timeout time.Duration
		want    error
	}{
		"before sending": {nil, 0, errWireOrdinary},
		"in flight":      {wireScript{wireHang}, time.Second, ablo.ErrOutcomeUnknown},
		"after a loss":   {wireScript{wireLost}, time.Second, ablo.ErrOutcomeUnknown},
		"while queued":   {wireScript{wireQueued}, time.Second, ablo.ErrOutcomeUnknown},
		"while limited":  {wireScript{wireReply(429, "", "Retry-After", "50")}, time.Second, ablo.ErrRateLimited},
	} {
		onWire(t, name, c.script, func(w *wire) {
			start := time.Now()
			ctx, cancel := context.WithTimeout(w.Context(), c.timeout)
			defer cancel()
			_, err := w.tasks.Delete(ctx, "t1")
			w.wantErr(err, c.want)
			w.equal("matches the context's error", errors.Is(err, context.DeadlineExceeded), true)
			w.equal("time", time.Since(start), c.timeout)
		})
	}
}

func TestWireQueuedOptions(t *testing.T) {
	onWire(t, "AcceptQueued", wireScript{wireQueued}, func(w *wire) {
		receipt, err := w.update(ablo.AcceptQueued())
		w.equal("confirmed, error, requests", []any{receipt.Confirmed(), err, len(w.requests())}, "[false <nil> 1]")
	})
	onWire(t, "ConfirmWithin", wireScript{wireQueued}, func(w *wire) {
		start := time.Now()
		_, err := w.update(ablo.ConfirmWithin(2 * time.Second))
		w.equal("resumable", wireErrorAs[*ablo.UnknownOutcomeError](w, err).ResumeBefore.After(start), true)
		w.equal("time", time.Since(start), "2s")
	})
}
