package ablotest_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func startNotes(t *testing.T, opts ...ablotest.Option) wire {
	w := start(t, opts...)
	w.Seed("notes",
		object{"id": "a", "n": 10, "text": "Apple", "done": true},
		object{"id": "b", "n": 2, "text": "50%", "done": false},
		object{"id": "c", "n": 2, "text": "apricot", "done": true},
		object{"id": "d", "n": nil},
	)
	return w
}

// ids pages through the notes one row at a time.
func (w wire) ids(query string) (ids []string) {
	for cursor := ""; ; {
		page := w.get("/models/notes?limit=1&" + query + "&cursor=" + cursor).has(200)
		for _, row := range page.at("data").([]any) {
			ids = append(ids, row.(object)["id"].(string))
		}
		if page.at("has_more") == false {
			return ids
		}
		cursor = page.at("next_cursor").(string)
	}
}

func where(clauses string) string { return "where=" + url.QueryEscape("["+clauses+"]") }

func TestFiltersAndOrder(t *testing.T) {
	for query, want := range map[string]string{
		"": "abcd", "order_by=n": "bcad", "n=2&done=true": "c", "text=Apple": "a", "nofield=1": "abcd",
		where(`["n",2]`): "bc", where(`["n",2]`) + "&n=10": "bc", where(`["n","!=",2]`): "a",
		where(`["n",">",2]`): "a", where(`["n",">=",2]`) + "&order_by=n": "bca",
		where(`["n","<",10]`) + "&order_by=n": "bc", where(`["n","<=",10],["done",true]`): "ac",
		where(`["id",">","b"]`): "cd", where(`["id","b"],["n",2]`): "b", where(`["n",2],["n",10]`): "",
		where(`["n","IN",[10,3]]`): "a", where(`["n","NOT IN",[10]]`): "bc",
		where(`["n","IS",null]`): "d", where(`["text","IS NOT",null]`): "abc",
		where(`["text","LIKE","ap%"]`): "c", where(`["text","ILIKE","a_%"]`): "ac", where(`["text","LIKE","%\\%"]`): "b",
		where(`["text","NOT LIKE","ap%"]`): "ab", where(`["text","NOT ILIKE","ap%"]`): "b",
	} {
		t.Run(query, func(t *testing.T) {
			w := startNotes(t)
			equal(t, strings.Join(w.ids(query), ""), want)
			backwards := w.ids(query + "&order=desc")
			slices.Reverse(backwards)
			equal(t, strings.Join(backwards, ""), want)
		})
	}
}

func TestBadLists(t *testing.T) {
	w := startNotes(t)
	for _, clause := range []string{`["n"]`, `["n","~",1]`, `["n","IN",1]`, `["n","IS",1]`, `["n",{}]`, `["n","LIKE",1]`} {
		w.get("/models/notes?"+where(clause)).has(400, "code=query_unsupported_operator")
	}
	w.get("/models/notes?"+where(`["text","LIKE","a\\"]`)).has(400, "code=query_invalid_like_pattern")
	w.get("/models/notes?limit=0").has(400, "param=limit")
	cursor := w.get("/models/notes?limit=1").at("next_cursor").(string)
	w.get("/models/notes?order_by=n&cursor="+cursor).has(400, "param=cursor")

	declared, typo := ablotest.WithModel("tasks", "status", "count"), tasks+"?"+where(`["colour","IS",null]`)
	start(t, declared).get(typo).has(400, "param=where")
	start(t, declared, ablotest.WithGeneration(ablotest.V055)).get(typo).has(200, "data=[]")
}

func TestCursorSurvivesWrites(t *testing.T) {
	w := startNotes(t)
	cursor := w.get("/models/notes?order_by=n&limit=1").has(200, "evidence=[map[id:b stamp:3]]").at("next_cursor").(string)
	w.send("DELETE", "/models/notes/b", "", "").has(200)
	w.send("PATCH", "/models/notes/d", "", `{"data":{"n":3}}`).has(200)
	w.get("/models/notes?order_by=n&cursor="+cursor).has(200, "data.0.id=c", "data.1.id=d", "data.2.id=a", "has_more=false")
	equal(t, w.ids("order_by=n"), []string{"c", "d", "a"})
}

func BenchmarkTableSize(b *testing.B) {
	for _, size := range []int{1_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w := start(b)
			for i := range size {
				w.Seed("tasks", object{"id": fmt.Sprint("row", i), "status": "todo", "count": i})
			}
			late := tasks + "?order_by=count&" + where(fmt.Sprintf(`["count",">",%d]`, size-100))
			w.get(late) // builds the index
			b.Run("list", func(b *testing.B) {
				for b.Loop() {
					w.get(late).has(200)
				}
			})
			b.Run("update", func(b *testing.B) {
				for b.Loop() {
					w.patch("", setDone).has(200)
				}
			})
		})
	}
}
