package ablo_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestWireWriteBytes(t *testing.T) {
	onWire(t, "all", wireScript{wireConfirmed}, func(w *wire) {
		ctx, key := w.Context(), ablo.IdempotencyKey("k1")
		wrote := func(r ablo.Receipt, err error) string { w.wantErr(err, nil); return r.RowID }
		w.equal("row ids", []string{
			wrote(w.tasks.Create(ctx, wireTask{Count: 1}, ablo.IdempotencyKey("order-42:create"))),
			wrote(ablo.NewModel[ablo.Fields](w.client, "weatherReports").Create(ctx, ablo.Fields{}, key)),
			wrote(w.tasks.Create(ctx, wireTask{ID: "t1", Status: "todo"}, key)),
			wrote(w.tasks.Update(ctx, "a/b c?", ablo.Fields{"z": nil, "a": 0}, key)),
			wrote(w.tasks.Delete(ctx, "t1", key, ablo.ReadAt(0))),
		}, "[199ccc17-2d7e-5c54-8563-fbeb85d7b1ee 7edc5681-13a6-550e-9ea3-ef7c815ecbf7 t1 a/b c? t1]")
		w.wantSent(
			`POST /api/v1/models/tasks {"data":{"count":1},"id":"199ccc17-2d7e-5c54-8563-fbeb85d7b1ee","idempotencyKey":"order-42:create","onStale":"reject","readAt":0}`,
			`POST /api/v1/models/weatherReports {"data":{},"id":"7edc5681-13a6-550e-9ea3-ef7c815ecbf7","idempotencyKey":"k1","onStale":"reject","readAt":0}`,
			`POST /api/v1/models/tasks {"data":{"status":"todo"},"id":"t1","idempotencyKey":"k1","onStale":"reject","readAt":0}`,
			`PATCH /api/v1/models/tasks/a%2Fb%20c%3F {"data":{"a":0,"z":null},"idempotencyKey":"k1"}`,
			`DELETE /api/v1/models/tasks/t1 {"idempotencyKey":"k1","onStale":"reject","readAt":0,"reads":[{"id":"t1","model":"tasks","onStale":"reject","readAt":0}]}`,
		)
		for _, r := range w.requests()[1:] {
			w.equal("headers", []string{r.key(), r.Header.Get("Content-Type"), r.Header.Get("Authorization"), r.UserAgent()[:10]},
				[]string{"k1", "application/json", "Bearer " + wireAPIKey, "surewrite/"})
		}
	})
	onWire(t, "a new key for each call", wireScript{wireConfirmed}, func(w *wire) {
		first, _ := w.update()
		second, _ := w.update()
		w.equal("same key", first.ClientTxID == second.ClientTxID, false)
	})
}

func TestWireGet(t *testing.T) {
	onWire(t, "found", wireScript{wireLost, wireRow(`{"id":"t1","count":2,"new":[]}`, 7)}, func(w *wire) {
		row, err := w.tasks.Get(w.Context(), "t1")
		w.wantErr(err, nil)
		w.equal("row", []any{row.ID, row.Data.Count, row.Stamp}, "[t1 2 7]")
		w.wantSent("GET /api/v1/models/tasks/t1", "GET /api/v1/models/tasks/t1")
		w.equal("key", w.requests()[0].key(), "")
	})
	for name, script := range map[string]wireScript{
		"null": {wireRow("null", 7)}, "absent": {wireReply(200, `{"stamp":7}`)}, "404": {wireRefusal(404, "entity_not_found")},
	} {
		onWire(t, name, script, func(w *wire) {
			_, err := w.tasks.Get(w.Context(), "t1")
			w.wantErr(err, ablo.ErrNotFound)
		})
	}
}

func TestWireMalformedReads(t *testing.T) {
	for _, body := range []string{
		"", "null", "{}", "[]", "<html>", `{"data":{"id":"t1"},"stamp":7`, `{"data":{"id":"t1"},"stamp":7}x`,
		`{"data":{"count":"two"},"stamp":7}`, `{"data":[]}`, `{"data":[null],"has_more":false,"stamp":7}`,
		`{"data":[],"has_more":true,"next_cursor":null,"stamp":7}`,
	} {
		onWire(t, body, wireScript{wireReply(200, body)}, func(w *wire) {
			_, err := w.tasks.Get(w.Context(), "t1")
			w.wantErr(err, errWireOrdinary)
			_, err = w.tasks.List(w.Context(), ablo.Query{})
			w.wantErr(err, errWireOrdinary)
		})
	}
}

func TestWireModify(t *testing.T) {
	type s = wireScript
	read, own := wireRow(`{"id":"t1","status":"todo","count":2,"other":true}`, 7), errors.New("already shipped")
	add, fail := func(t *wireTask) error { t.Count++; return nil }, func(*wireTask) error { return own }
	const get, lookUp, marker = "GET /api/v1/models/tasks/t1", "GET /api/v1/commits/k", "GET /api/v1/commits/k@unchanged"
	patch := func(data, at string) string {
		return `PATCH /api/v1/models/tasks/t1 {"data":` + data + `,"idempotencyKey":"k","onStale":"reject","readAt":` + at +
			`,"reads":[{"id":"t1","model":"tasks","onStale":"reject","readAt":` + at + `}]}`
	}
	three := patch(`{"count":3}`, "7")
	for name, c := range map[string]struct {
		script s
		change func(*wireTask) error
		want   error
		sent   []string
	}{
		"only what changed": {s{read, wireNull, wireConfirmed}, add, nil, []string{get, marker, three}},
		"zero values":       {s{read, wireNull, wireConfirmed}, func(t *wireTask) error { t.Count, t.Status = 0, ""; return nil }, nil, []string{get, marker, patch(`{"count":0,"status":""}`, "7")}},
		"new id":            {s{read}, func(t *wireTask) error { t.ID = "t2"; return nil }, ablo.ErrInvalid, []string{get}},
		"stale":             {s{read, wireNull, wireStale, wireRow(`{"id":"t1","count":5}`, 8), wireNull, wireConfirmed}, add, nil, []string{get, marker, three, get, marker, patch(`{"count":6}`, "8")}},
		"missing":           {s{wireRow("null", 7), wireNull}, add, ablo.ErrNotFound, []string{get, lookUp, marker}},
		"function fails":    {s{read, wireNull}, fail, own, []string{get, lookUp, marker}},
		"fails, but done":   {s{read, wireRecord("confirmed", "t1")}, fail, ablo.ErrAlreadyApplied, []string{get, lookUp}},
		"delivered twice":   {s{read, wireNull, wireKeyConflict, wireRecord("confirmed", "t1"), wireKeyConflict}, add, ablo.ErrAlreadyApplied, []string{get, marker, three, lookUp, three}},
		"another row's key": {s{read, wireNull, wireKeyConflict, wireRecord("confirmed", "t2"), wireKeyConflict}, add, ablo.ErrKeyReused, []string{get, marker, three, lookUp, three}},
		"unknown":           {s{read, wireNull, wireLost, wireRefusal(401, "apikey_revoked")}, add, ablo.ErrOutcomeUnknown, []string{get, marker, three, three}},
	} {
		onWire(t, name, c.script, func(w *wire) {
			_, err := w.tasks.Modify(w.Context(), "t1", c.change, ablo.IdempotencyKey("k"))
			w.wantErr(err, c.want)
			w.wantSent(c.sent...)
		})
	}
	onWire(t, "no change", s{read}, func(w *wire) {
		_, err := w.tasks.Modify(w.Context(), "t1", func(*wireTask) error { return nil })
		w.wantErr(err, nil)
		w.wantSent(get)
	})
	onWire(t, "Fields", s{wireRow(`{"id":"t1","gone":1,"kept":2,"deep":{"a":1}}`, 7), wireNull, wireConfirmed}, func(w *wire) {
		row, err := ablo.NewModel[ablo.Fields](w.client, "tasks").Modify(w.Context(), "t1", func(f *ablo.Fields) error {
			delete(*f, "gone")
			(*f)["deep"].(map[string]any)["a"] = 2
			return nil
		}, ablo.IdempotencyKey("k"))
		w.equal("result", []any{row.Data, row.Stamp, err}, "[map[deep:map[a:2] id:t1 kept:2] 9 <nil>]")
		w.wantSent(get, marker, patch(`{"deep":{"a":2},"gone":null}`, "7"))
	})
}

func TestWireBadWritesAreNotSent(t *testing.T) {
	onWire(t, "all", nil, func(w *wire) {
		for mention, set := range map[string]ablo.Fields{
			"no field": nil, "id": {"id": "t2"}, "ratio": {"ratio": math.NaN()}, "pipe": {"pipe": make(chan int)},
			"big": {"big": []int64{-1 << 53}}, "UTF-8": {"text": "\xff"},
		} {
			_, err := w.tasks.Update(w.Context(), "t1", set)
			w.wantMention(err, mention)
		}
		for _, bad := range []string{"", ".", "..", "\xff"} {
			_, err := w.tasks.Delete(w.Context(), bad)
			w.wantMention(err, "row id")
			_, err = ablo.NewModel[wireTask](w.client, bad).Get(w.Context(), "t1")
			w.wantMention(err, "model name")
		}
		for mention, opt := range map[string]ablo.WriteOption{
			"key is empty": ablo.IdempotencyKey(""), "255": ablo.IdempotencyKey(strings.Repeat("k", 256)), "line break": ablo.IdempotencyKey("k\n"),
			"request id": ablo.RequestID("a\r\nb"), "negative": ablo.ReadAt(-1), "ConfirmWithin": ablo.ConfirmWithin(0),
		} {
			_, err := w.update(opt)
			w.wantMention(err, mention)
		}
	})
}
