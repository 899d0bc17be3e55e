package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

const createTask = "POST /api/v1/models/tasks"

func TestAnotherWriteUnderTheSameKeyIsNoRetry(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "taken"}))
	s.try(createTask, object{"id": "taken", "data": object{}}, "Idempotency-Key", "reused")
	s.send(createTask, object{"id": "other", "data": object{}}, "Idempotency-Key", "reused")
	b := openTab(t, s.url+"/?key=reused")
	b.see("#requests", "entity_already_exists", "tasks/other")
	b.seeNo("#requests", "succeeded")
	b.seeNo("#requests", "attempt 2")
}

func TestWriteToAMissingRowSaysThatNothingWasWritten(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "here"}))
	for _, id := range []string{"here", "typo"} {
		s.send("PATCH /api/v1/models/tasks/"+id, object{"data": object{"done": true}})
	}
	b := openTab(t, s.url)
	b.see("#requests tbody tr:nth-child(1)", "200", "no such row, so not written: typo")
	b.seeNo("#requests tbody tr:nth-child(2)", "not written")
}

func TestFoldedReadsKeepEachCauseAndCountNoOtherRow(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "a"}, object{"id": "b"}))
	for _, path := range []string{"?limit=x", "?where=x", "/a", "/a", "/b"} {
		s.try("GET /api/v1/models/tasks"+path, nil)
	}
	b := openTab(t, s.url+"/?failed=1")
	b.see("#polls", "limit is not", "where is not")
	b.do(chromedp.Navigate(s.url + "/row?model=tasks&id=b"))
	b.value(`$("#polls summary").click()`)
	b.see("#polls", "Some recent reads", "tasks/b")
	b.seeNo("#polls", "like this")
}

func TestOpenPageKeepsItsModelAndItsOlderRequests(t *testing.T) {
	s := startServer(t)
	for i := range 15 {
		s.send(createTask, object{"id": fmt.Sprintf("t%02d", i), "data": object{}})
	}
	b := openTab(t, s.url)
	b.follow("#requests [rel=next]")
	const listed = `$$("#requests tbody .id").map((id) => id.innerText)`
	b.want(listed, "t04,t03,t02,t01,t00")

	s.send("POST /api/v1/models/accounts", object{"id": "a1", "data": object{}})
	b.see("#log", "accounts/a1")
	b.see("#rows [aria-current]", "tasks")
	b.want(listed, "t04,t03,t02,t01,t00")
	b.follow("#requests [rel=prev]")
	b.see("#requests", "2 to 11 of 16", "t14", "t05")
}

func TestQueuedChangesAreToldFromWhatReadsShow(t *testing.T) {
	s := startServer(t, "--database", "1h", "--seed", seed(t, object{"id": "old", "n": 0}))
	for n := range 2 {
		s.send("PATCH /api/v1/models/tasks/old", object{"data": object{"n": n + 1}})
	}
	s.send("POST /api/v1/models/notes", object{"id": "new", "data": object{}})
	b := openTab(t, s.url)
	b.see("#rows", "do not show yet: 2.")
	b.follow("#rows tbody a")
	b.see("#row", "Reads show the row as it was at position 1.")
	b.do(chromedp.Navigate(s.url + "/?model=notes"))
	b.see("#rows", "do not show yet: 1.")
	b.seeNo("#rows", "No rows yet")
	b.follow("#log tbody a")
	b.see("#row", "Reads find no such row yet")
}

func TestSpacesAndUnseenCharactersShow(t *testing.T) {
	s := startServer(t, "--seed", seed(t,
		object{"id": "a  b", "note": "one\ntwo  three"}, object{"id": "a b"}, object{"id": "a b "}, object{"id": "a\u00a0b"}))
	b := openTab(t, s.url)
	b.want(`$$("#rows tbody a").map((a) => a.innerText)`, `a  b,a b,"a b ","a\u00a0b"`)
	b.see("#rows", "one↵two  three")
	b.see("#log", "tasks/a  b", `tasks/"a b "`)
	b.follow("#rows tbody tr:nth-child(3) a")
	b.see("#row h2", `"a b "`)
	b.seeNo("#row", "no such row")
}

func TestSearchFindsNestedTextShortenedIdsAndOtherModels(t *testing.T) {
	s := startServer(t, "--seed", seed(t,
		object{"id": "nested", "file": object{"path": `C:\temp\"x"`}}, object{"id": "a395db18-0000-4000-8000-000000007697"}))
	s.send("POST /api/v1/models/users", object{"id": "u1", "data": object{"name": "Ada"}})
	s.send("POST /api/v1/models/users", object{"id": "u2", "data": object{"name": "Bo"}})
	b := openTab(t, s.url)
	const found = `$$("#rows tbody a").map((a) => a.innerText)`
	b.search(`C:\temp\"x"`)
	b.want(found, "nested")
	b.search("a395db18…7697")
	b.want(found, "a395db18…7697")
	b.search("Ada")
	b.see("#rows", "Rows of tasks with “Ada”: 0.")
	b.follow("#rows nav [data-key=users]")
	b.want(found, "u1")
}

func TestUnknownBranchShowsNoRowsOfTheRoot(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "t1", "title": "on the root"}))
	for _, page := range []string{"/?branch=gone", "/row?branch=gone&model=tasks&id=t1"} {
		b := openTab(t, s.url+page)
		b.see("#notices", "no branch gone")
		b.seeNo("main", "t1")
	}
}
