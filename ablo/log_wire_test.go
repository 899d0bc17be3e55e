package ablo_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

// wireLogPage takes the cursor as JSON.
func wireLogPage(more bool, cursor string, entries ...string) httpmock.Responder {
	return wireReply(200, fmt.Sprintf(`{"object":"list","data":[%s],"has_more":%t,"next_cursor":%s}`, strings.Join(entries, ","), more, cursor))
}

func wireLogEntry(id int, data string) string {
	delta := ""
	if data != "" {
		delta = `,"delta":{"data":` + data + `}`
	}
	return fmt.Sprintf(`{"object":"log_event","id":%d,"at":"2026-08-19T12:00:00.000Z","model":"Task","op":"update","recordId":"t1","actor":null%s}`, id, delta)
}

var (
	wireLogIdle  = wireLogPage(false, "null")
	wireNoRows   = wireReply(200, `{"object":"list","model":"tasks","data":[],"has_more":false,"next_cursor":null,"stamp":0}`)
	wireLogEnded = wireRefusal(401, "apikey_revoked")
	wireSchema   = wireReply(200, `{"active":true,"models":[{"key":"tasks","typename":"Task"},{"key":"notes","typename":"Note"}]}`)
)

// watch returns the server's part of each event's cursor, and the error that ended the loop.
func (w *wire) watch(ctx context.Context, start ablo.Start) (cursors []string, err error) {
	for event, err := range w.tasks.Watch(ctx, start) {
		if err != nil {
			return cursors, err
		}
		server, _, _ := strings.Cut(event.Cursor, "~")
		cursors = append(cursors, server)
	}
	w.Fatal("the watch ended in silence")
	return nil, nil
}

func TestWireWatch(t *testing.T) {
	const after = "GET /api/v1/logs?limit=100&after=%s&model=tasks"
	const behind = "GET /api/v1/logs?limit=1000&after=%s&model=tasks" // once a page has had more after it
	onWire(t, "order, repeats and other kinds", wireScript{
		wireLogPage(true, `"10.3"`, wireLogEntry(10, ""), wireLogEntry(9, ""), wireLogEntry(7, ""), `{"object":"new_kind","id":"x","at":3}`),
		wireLogPage(false, "null", wireLogEntry(10, ""), wireLogEntry(12, "")), wireLogPage(false, "null", wireLogEntry(12, "")), wireLogEnded,
	}, func(w *wire) {
		cursors, err := w.watch(w.Context(), ablo.AfterCursor("7.1\r\n"))
		w.equal("cursors", cursors, "[9.3 10.3 12.0]")
		w.wantMention(err, "apikey_revoked")
		w.wantSent(fmt.Sprintf(after, "6.1"), fmt.Sprintf(behind, "9.3"), fmt.Sprintf(behind, "11.0"), fmt.Sprintf(behind, "11.0"))
		w.equal("pause while there is more", w.requests()[1].at.Sub(w.requests()[0].at), "0s")
	})
	onWire(t, "now in an empty log", wireScript{wireLogIdle, wireLogPage(false, `"1.0"`, wireLogEntry(1, "")), wireLogEnded}, func(w *wire) {
		cursors, _ := w.watch(w.Context(), ablo.FromNow())
		w.equal("cursors", cursors, "[1.0]")
		w.wantSent("GET /api/v1/logs?limit=100", fmt.Sprintf(after, "0.0"), fmt.Sprintf(after, "0.0"))
	})
	onWire(t, "pace", slices.Concat(wireScript{wireLogIdle, wireNoRows}, slices.Repeat(wireScript{wireLogIdle}, 18), wireScript{wireLogPage(false, `"1.0"`, wireLogEntry(1, "")), wireLogEnded}), func(w *wire) {
		_, _ = w.watch(w.Context(), ablo.FromBeginning())
		sent := w.requests()
		idle, busy := sent[20].at.Sub(sent[19].at), sent[21].at.Sub(sent[20].at)
		if idle < 375*time.Millisecond || idle > 500*time.Millisecond || busy > 25*time.Millisecond {
			w.Errorf("paused %v when idle and %v after a change", idle, busy)
		}
	})
	onWire(t, "outages", wireScript{
		wireLogIdle, wireNoRows, wireLost, wireReply(200, "<html>"), wireRefusal(429, "rate_limit_exceeded", "Retry-After", "600"), wireReply(502, ""),
		wireLogPage(false, `"4.0"`, wireLogEntry(4, "")), wireRefusal(429, "quota_exceeded"),
	}, func(w *wire) {
		w.use(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
		cursors, err := w.watch(w.Context(), ablo.FromBeginning())
		w.equal("cursors", cursors, "[4.0]")
		w.wantErr(err, ablo.ErrQuotaExceeded)
		w.equal("kept Retry-After", w.requests()[5].at.Sub(w.requests()[4].at) >= 10*time.Minute, true)
	})
	onWire(t, "an entry dropped for its age is no restore", wireScript{
		wireLogPage(false, `"4.0"`, wireLogEntry(4, "")), wireLogPage(false, `"6.0"`, wireLogEntry(6, "")),
		wireLogPage(false, `"6.0"`, wireLogEntry(6, "")), wireLogPage(false, `"6.0"`, wireLogEntry(6, "")), wireLogEnded,
	}, func(w *wire) {
		cursors, err := w.watch(w.Context(), ablo.FromBeginning())
		w.equal("cursors", cursors, "[4.0 6.0]")
		w.wantMention(err, "apikey_revoked")
	})
	onWire(t, "a page with room for one", wireScript{
		wireLogPage(true, `"4.0"`, wireLogEntry(4, "")), wireLogPage(false, `"6.0"`, wireLogEntry(6, "")), wireLogEnded,
	}, func(w *wire) {
		cursors, _ := w.watch(w.Context(), ablo.AfterPosition(4))
		w.equal("cursors", cursors, "[6.0]")
		w.wantSent(fmt.Sprintf(after, "3.0"), fmt.Sprintf(after, "4.0"), fmt.Sprintf(after, "5.0"))
	})
	onWire(t, "the context ends an outage", wireScript{wireNoRoute}, func(w *wire) {
		ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
		defer cancel()
		_, err := w.watch(ctx, ablo.FromNow())
		w.wantErr(err, context.DeadlineExceeded)
	})
	onWire(t, "a page too large is halved", wireScript{wireLogPage(false, "null", wireLogEntry(1, ""), wireLogEntry(2, "")), wireLogEnded}, func(w *wire) {
		w.use(ablo.WithMaxReplyBytes(200))
		_, _ = w.watch(w.Context(), ablo.FromBeginning())
		w.equal("limit", w.requests()[1].URL.Query().Get("limit"), 50)
	})
	for fault, reply := range map[string]httpmock.Responder{
		"lacks members": wireReply(200, "{}"), "unreadable": wireReply(200, "<html>"), "repeated a cursor": wireLogPage(true, `"0.0"`),
		"change 1": wireLogPage(false, `"1.0"`, wireLogEntry(1, `{"count":"many"}`)),
	} {
		onWire(t, fault, wireScript{reply}, func(w *wire) {
			_, err := w.watch(w.Context(), ablo.FromBeginning())
			w.wantMention(err, fault)
		})
	}
	onWire(t, "bad input", nil, func(w *wire) {
		_, err := w.watch(w.Context(), ablo.AfterPosition(-1))
		w.wantMention(err, "negative")
		w.tasks = ablo.NewModel[wireTask](w.client, "")
		_, err = w.watch(w.Context(), ablo.FromNow())
		w.wantMention(err, "model name")
	})
}

func TestWireLogFilter(t *testing.T) {
	onWire(t, "filter", wireScript{wireLogPage(false, `"2.0"`, wireLogEntry(2, `"{\"count\":1}"`))}, func(w *wire) {
		filter := ablo.LogFilter{Model: "weatherReports", Op: ablo.ChangeUpdate, Since: time.Date(2026, 1, 1, 1, 0, 0, 0, time.FixedZone("", 3600))}
		var data []string
		for change, err := range w.client.Log.All(w.Context(), ablo.FromBeginning(), filter) {
			w.equal("error", err, nil)
			data = append(data, string(change.Data))
		}
		w.equal("data", data, `[{"count":1}]`)
		w.wantSent("GET /api/v1/logs?limit=100&after=0.0&model=weatherreports&op=update&since=2026-01-01T00%3A00%3A00Z")
	})
}

func TestWireEvent(t *testing.T) {
	onWire(t, "spellings", wireScript{wireSchema}, func(w *wire) {
		for range 2 {
			for name, want := range map[string]bool{"TASKS": true, "Task": true, "task": true, "Note": false} {
				event, ours, err := w.tasks.Event(w.Context(), ablo.Change{Model: name, RowID: "t1", Op: ablo.ChangeUpdate, Data: json.RawMessage(`"{\"count\":2}"`)})
				w.equal(name, fmt.Sprint(ours, err), fmt.Sprint(want, nil))
				if ours {
					w.equal("rows", fmt.Sprint(*event.After, event.Before), "{t1  2} <nil>")
				}
			}
		}
		w.wantSent("GET /api/v1/schema")
	})
	onWire(t, "no leave to read the schema", wireScript{wireRefusal(403, "capability_scope_denied")}, func(w *wire) {
		for range 2 {
			_, _, err := w.tasks.Event(w.Context(), ablo.Change{Model: "Task"})
			w.wantMention(err, "read the schema")
		}
		w.wantSent("GET /api/v1/schema")
	})
	onWire(t, "merge", nil, func(w *wire) {
		type note struct {
			ID    string         `json:"id"`
			Title string         `json:"title"`
			Count int            `json:"count"`
			Tags  map[string]int `json:"tags"`
			Local bool           `json:"-"`
		}
		change := ablo.Change{Op: ablo.ChangeUpdate, RowID: "n1", Data: json.RawMessage(`{"count":null,"tags":{"b":2}}`)}
		shared := map[string]int{"a": 1}
		row, loose := note{"", "kept", 3, shared, true}, ablo.Fields{"title": "kept", "count": 3, "tags": shared}
		w.equal("error", ablo.Event[note]{Change: change}.Merge(&row), nil)
		w.equal("error", ablo.Event[ablo.Fields]{Change: change}.Merge(&loose), nil)
		w.equal("merged", fmt.Sprint(row, loose, shared), "{n1 kept 0 map[b:2] true} map[count:<nil> id:n1 tags:map[b:2] title:kept] map[a:1]")
		change.Op = ablo.ChangeCreate
		w.equal("created", fmt.Sprint(ablo.Event[note]{Change: change}.Merge(&row), row), "<nil> {n1  0 map[b:2] false}")
		change.Data = nil
		w.wantErr(ablo.Event[note]{Change: change}.Merge(&row), ablo.ErrNoData)
	})
}

func TestWireACursorWhoseChangeHasExpired(t *testing.T) {
	const saved = "7.0~P7.71852f57.0.00000000"
	logFrom := func(position int) wireScript {
		page := wireLogPage(false, "null", wireLogEntry(position, ""))
		return wireScript{page, page, page, page, wireLogEnded}
	}
	onWire(t, "the log goes on at the next position", logFrom(8), func(w *wire) {
		cursors, _ := w.watch(w.Context(), ablo.AfterCursor(saved))
		w.equal("cursors", cursors, "[8.0]")
	})
	onWire(t, "more may be gone", logFrom(20), func(w *wire) {
		cursors, err := w.watch(w.Context(), ablo.AfterCursor(saved))
		w.equal("cursors", cursors, "[]")
		w.wantMention(err, "may have been dropped")
	})
}
