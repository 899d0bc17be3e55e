package ablotest_test

import (
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestLogPagesAndFilters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithLogGaps())
		w.Seed("notes", object{"id": "n"})
		time.Sleep(2 * time.Hour)
		w.commit("", `{"operations":[{"action":"update","model":"tasks","id":"t1","data":{"count":1}},
			{"action":"unarchive","model":"notes","id":"n"},{"action":"delete","model":"tasks","id":"t1"}]}`).has(200, "lastSyncId=17")
		for query, want := range map[string]string{
			"": "[2 6 9 15 17]", "limit=2": "[15 17]", "after=0.0&limit=2": "[2 6]", "after=7": "[9 15 17]", "after=9.10": "[15 17]",
			"model=TASKS": "[2 9 17]", "model=tasks&limit=2": "[9 17]", "model=none": "[]", "op=revive": "[15]", "op=visible": "[]",
			"op=create&model=notes": "[6]", "since=2000-01-01T02:00:00Z&after=0": "[9 15 17]",
		} {
			if got := w.get("/logs?"+query).has(200).column("data", "id"); got != want {
				t.Errorf("%s gives %s, want %s", query, got, want)
			}
		}
		w.get("/logs?after=2.0&limit=2").has(200, "has_more=true", "next_cursor=9.0",
			"data.1.delta.actionType=U", "data.1.delta.data.count=1", "data.1.delta.previousData.count=0")
		w.get("/logs?after=9.0&limit=2").has(200, "has_more=false", "data.1.op=delete", "data.1.delta.data=<nil>")
		w.get("/logs?after=17.0").has(200, "has_more=false", "next_cursor=<nil>", "data=[]")
		for _, query := range []string{"after=-1", "after=1.", "after=1.2.3", "op=unarchive", "since=today"} {
			w.get("/logs?"+query).has(400, "code=invalid_request")
		}
		w.get("/logs?after=0&op=create&model=tasks&limit=1").has(200, "has_more=false")
		w.get("/logs/delivery").has(200, "recorded=3", "unroutable=0")
		w.Seed("tasks", object{"id": "t2"})
		w.get("/logs?after=0&op=create&model=tasks&limit=1").has(200, "has_more=true")
	})
}

func TestLogHidesQueuedWritesAndUngrantedModels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithConfirmationLag(time.Second))
		w.commit("", `{"operations":[`+createAny+`]}`).has(200, "status=queued")
		equal(t, w.get("/logs").column("data", "model"), "[tasks]")
		time.Sleep(time.Second)
		equal(t, w.get("/logs").column("data", "model"), "[tasks notes]")
		minted := w.send("POST", "/capabilities", "", `{"participantKind":"agent","operations":["notes.read"],"ttlSeconds":60}`).has(201)
		equal(t, w.as(minted.at("token").(string)).get("/logs").column("data", "model"), "[notes]")
	})
}

func TestListByID(t *testing.T) {
	w := start(t)
	const instant = "2027-01-02T10:00:00Z"
	w.Seed("tasks", []object{{"id": "a", "count": 3}, {"id": "b", "count": 2}, {"id": instant, "count": 1}})
	in := tasks + "?limit=2&order_by=count&where=" + url.QueryEscape(`[["id","IN",["a","b","t1","t1","none",7]]]`)
	page := w.get(in).has(200, "has_more=true")
	equal(t, page.column("data", "id"), "[t1 b]")
	equal(t, w.get(fmt.Sprint(in, "&cursor=", page.at("next_cursor"))).column("data", "id"), "[a]")
	equal(t, w.get(tasks+"?where="+url.QueryEscape(`[["id","`+instant+`"]]`)).column("data", "count"), "[1]")
	equal(t, w.get(tasks+"?id=a&count=2").column("data", "id"), "[]")
}

func BenchmarkLogLength(b *testing.B) {
	for _, size := range []int{1_000, 200_000} {
		w := start(b)
		rows := make([]object, size)
		for i := range rows {
			rows[i] = object{"id": fmt.Sprint(i)}
		}
		w.Seed("notes", rows)
		for name, path := range map[string]string{
			"page": "/logs?after=500.0", "rare": "/logs?after=0.0&model=tasks",
			"ids": "/models/notes?where=" + url.QueryEscape(`[["id","IN",["1","999"]]]`),
		} {
			w.get(path)
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					w.get(path).has(200)
				}
			})
		}
	}
}

func TestLogEntriesAreWholeOrPartialOnEitherStorage(t *testing.T) {
	for _, storage := range []ablotest.Option{ablotest.WithLogGaps(), ablotest.WithConnectedDatabase(0)} {
		for want, kind := range map[string]ablotest.Option{"kept": ablotest.WithSeed(1), "<nil>": ablotest.WithPartialLogEntries()} {
			synctest.Test(t, func(t *testing.T) {
				w := start(t, storage, kind, ablotest.WithMaxLogPage(2))
				w.Seed("notes", object{"id": "n", "title": "kept", "body": "old"})
				w.commit("", `{"operations":[{"action":"update","model":"notes","id":"n","data":{"body":"new"}}]}`).has(200)
				w.get("/logs?limit=9").has(200, "data.0.delta.data.title=kept",
					"data.1.delta.data.id=n", "data.1.delta.data.body=new", "data.1.delta.data.title="+want)
			})
		}
	}
}
