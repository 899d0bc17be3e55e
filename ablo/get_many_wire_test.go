package ablo_test

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestWireGetMany(t *testing.T) {
	const a = `{"result":{"id":"a","data":{"id":"a","count":1},"stamp":4}}`
	onWire(t, "each kind of answer", wireScript{
		wireReply(200, `{"results":[`+a+`,{"result":{"id":"b","data":null,"stamp":4}},
			{"status":404,"error":{"code":"entity_not_found"}},{"status":503,"error":{"code":"instance_at_capacity"}}]}`),
		wireRow(`{"id":"d"}`, 5),
	}, func(w *wire) {
		rows, missing, err := w.tasks.GetMany(w.Context(), []string{"a", "b", "a", "c", "d"})
		w.equal("result", fmt.Sprint(rows, missing, err), "[{a {a  1} 4} {d {d  0} 5}] [b c] <nil>")
		w.equal("second request", w.requests()[1], "GET /api/v1/models/tasks/d")
	})
	onWire(t, "an older server is remembered", wireScript{wireRefusal(404, "entity_not_found"), wireRow("null", 1)}, func(w *wire) {
		for range 2 {
			_, missing, err := w.tasks.GetMany(w.Context(), []string{"a"})
			w.equal("result", fmt.Sprint(missing, err), "[a] <nil>")
		}
		w.wantSent(`POST /api/v1/reads {"reads":[{"id":"a","kind":"read","model":"tasks"}]}`, "GET /api/v1/models/tasks/a", "GET /api/v1/models/tasks/a")
	})
	onWire(t, "answers that do not match", wireScript{wireReply(200, `{"results":[`+a+`]}`)}, func(w *wire) {
		for _, ids := range [][]string{{"b"}, {"a", "b"}} {
			_, _, err := w.tasks.GetMany(w.Context(), ids)
			w.wantMention(err, "unreadable")
		}
	})
	onWire(t, "nothing to send", nil, func(w *wire) {
		w.equal("no ids", fmt.Sprint(w.tasks.GetMany(w.Context(), nil)), "[] [] <nil>")
		_, _, err := w.tasks.GetMany(w.Context(), []string{"a", ""})
		w.wantMention(err, "row id is empty")
	})
}

func TestWireHistory(t *testing.T) {
	const steps = `[1,{"d":"é🙂"},"x",{"d":3}]`
	onWire(t, "text and counter", wireScript{
		wireReply(200, `{"base":{"epoch":"e","version":2,"value":"hi"},"edits":[{"id":"1","epoch":"e","version":3,"operation":`+steps+`}]}`),
		wireReply(200, `{"base":{"epoch":"e","version":0,"value":5},"edits":[{"id":"1","epoch":"e","version":1,"operation":-2}]}`),
	}, func(w *wire) {
		text, err := w.tasks.TextHistory(w.Context(), "a/b", "notes")
		if err != nil {
			w.Fatal(err)
		}
		w.equal("steps", fmt.Sprint(text.Edits[0].Version, text.Edits[0].Operation), "3 [{1  0 } {0  2 é🙂} {0 x 0 } {0  3 }]")
		again, _ := json.Marshal(text.Edits[0].Operation)
		w.equal("encoded", string(again), steps)
		votes, err := w.tasks.CounterHistory(w.Context(), "t1", "votes")
		w.equal("counter", fmt.Sprint(votes.Base.Value+votes.Edits[0].Operation, err), "3 <nil>")
		w.wantSent("GET /api/v1/models/tasks/a%2Fb/text/notes", "GET /api/v1/models/tasks/t1/counter/votes")
	})
}
