package ablo_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

var wirePages = wireScript{
	wireReply(200, `{"data":[{"id":"a","count":1},{"id":"b"}],"has_more":true,"next_cursor":"p2","stamp":9,"evidence":[{"id":"b","stamp":4}]}`),
	wireReply(200, `{"data":[],"has_more":true,"next_cursor":"p3","stamp":9}`),
	wireReply(200, `{"data":[{"id":"c","count":1},{"id":"d","count":1}],"has_more":false,"next_cursor":null,"stamp":9}`),
}

func TestWireClauses(t *testing.T) {
	for want, clause := range map[string]ablo.Clause{
		`"a+b#c=%"`: ablo.Eq("f", "a+b#c=%"), `"!=",true`: ablo.Ne("f", true),
		`"\u003c",1`: ablo.Lt("f", 1), `"\u003c=",1.5`: ablo.Le("f", 1.5), `"\u003e",-1`: ablo.Gt("f", -1),
		`"\u003e=","1970-01-01T00:00:00Z"`: ablo.Ge("f", time.Unix(0, 0).UTC()),
		`"LIKE","5\\%\\_\\\\"`:             ablo.Like("f", ablo.EscapeLike(`5%_\`)),
		`"NOT LIKE","a%"`:                  ablo.NotLike("f", "a%"), `"ILIKE","a%"`: ablo.ILike("f", "a%"), `"NOT ILIKE","a%"`: ablo.NotILike("f", "a%"),
		`"IN",["a","b"]`: ablo.In("f", "a", "b"), `"IN",[]`: ablo.In[int]("f"), `"NOT IN",[1,2]`: ablo.NotIn[byte]("f", 1, 2),
		`"IS",null`: ablo.IsNull("f"), `"IS NOT",null`: ablo.IsNotNull("f"),
	} {
		onWire(t, want, wirePages, func(w *wire) {
			_, err := w.tasks.List(w.Context(), ablo.Query{Where: []ablo.Clause{clause}})
			w.wantErr(err, nil)
			w.equal("where", w.requests()[0].URL.Query().Get("where"), `[["f",`+want+`]]`)
		})
	}
}

func TestWireQueryOnEveryPage(t *testing.T) {
	for want, q := range map[string]ablo.Query{
		`map[limit:[100]]`: {},
		`map[limit:[7] order:[desc] order_by:[count]]`:                {OrderBy: "count", Desc: true, PageSize: 7, Cursor: "x+/="},
		`map[limit:[100] where:[[["archivedAt","IS NOT",null]]]]`:     {State: ablo.Archived},
		`map[limit:[100] where:[[["a",1],["archivedAt","IS",null]]]]`: {State: ablo.Live, Where: []ablo.Clause{ablo.Eq("a", 1)}},
	} {
		onWire(t, want, wirePages, func(w *wire) {
			pages := w.tasks.Pages(w.Context(), q)
			w.wantSent()
			for _, err := range pages {
				w.wantErr(err, nil)
			}
			for i, cursor := range []string{q.Cursor, "p2", "p3"} {
				query := w.requests()[i].URL.Query()
				w.equal("cursor", query.Get("cursor"), cursor)
				query.Del("cursor")
				w.equal("query", query, want)
			}
		})
	}
}

func TestWireWindows(t *testing.T) {
	counted := func(t wireTask) bool { return t.Count > 0 }
	for _, c := range []struct {
		offset, limit int
		keep          func(wireTask) bool
		want          string
		requests      int
	}{
		{0, 0, nil, "a9b4c9d9", 3}, {0, 1, nil, "a9", 1}, {0, 2, nil, "a9b4", 1}, {1, 2, nil, "b4c9", 3},
		{3, 0, nil, "d9", 3}, {9, 1, nil, "", 3}, {0, 0, counted, "a9c9d9", 3}, {1, 1, counted, "c9", 3},
	} {
		onWire(t, c.want, wirePages, func(w *wire) {
			got := ""
			for row, err := range w.tasks.Filter(c.keep).All(w.Context(), ablo.Query{Offset: c.offset, Limit: c.limit}) {
				w.wantErr(err, nil)
				got += fmt.Sprint(row.ID, row.Stamp)
			}
			w.equal("ids and stamps", got, c.want)
			w.equal("requests", len(w.requests()), c.requests)
		})
	}
}

func TestWireBadQueriesAreNotSent(t *testing.T) {
	where := func(c ablo.Clause) ablo.Query { return ablo.Query{Where: []ablo.Clause{c}} }
	for mention, q := range map[string]ablo.Query{
		"negative": {Limit: -1}, "State": {State: 9}, "OrderBy": {OrderBy: "count desc"}, "empty": where(ablo.Clause{}),
		"In(": where(ablo.Eq("f", []int{1})), "compared": where(ablo.In("f", ablo.Fields{})), "escape": where(ablo.Like("f", `a\`)),
	} {
		onWire(t, mention, nil, func(w *wire) {
			_, err := w.tasks.List(w.Context(), q)
			w.wantMention(err, mention)
		})
	}
}
