package browser

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

func TestRowOpensWholeWithItsChanges(t *testing.T) {
	row, long := wideRow("t1"), strings.Repeat("long text ", 500)+"the end"
	row["body"] = long
	row["details"] = json.RawMessage(`{"z":{"html":"<p>a & b</p>"},"a":[12345678901234567890]}`)
	s := startServer(t, "--seed", seed(t, row))
	claim, err := s.tasks("editor").Claim(t.Context(), "t1")
	must(t, err)
	_, err = claim.Update(t.Context(), object{"field00": "edited"})
	must(t, err)
	must(t, claim.Release())

	b := openTab(t, s.url)
	b.see("#rows", "9 more fields", "<p>a & b</p>")
	b.follow("#rows tbody a")
	b.see("#row", long, "value 36 of t1")
	b.want(`$("#row [data-key=details] td").innerText`, `{
  "z": {
    "html": "<p>a & b</p>"
  },
  "a": [
    12345678901234567890
  ]
}`)
	b.see("#changes article", "update by editor-", "value 0 of t1 → edited")
	b.seeNo("#changes article", "field01")
	b.see("#changes article:last-child", "create by a seed or data file")
	b.see("#requests", "tasks/t1", "editor-")
	b.fitsScreens()

	for i := range 20 {
		s.send("PATCH /api/v1/models/tasks/t1", object{"data": object{"round": i}})
	}
	b.see("#changes article", "18 → 19", "by ABLO_API_KEY")
	b.follow("#changes [rel=next]")
	b.see("#changes", "→ edited", "create by", "Newest")
}

func TestSearchAndPagingAmongTenThousandRows(t *testing.T) {
	var rows []object
	for i := range 10_000 {
		rows = append(rows, object{"id": fmt.Sprintf("t%04d", i), "team": fmt.Sprint("team-", i%100, ".")})
	}
	rows[7777]["owner"] = object{"name": "Åse <Ødegård>"}
	s := startServer(t, "--seed", seed(t, rows...))
	b := openTab(t, s.url)
	const shown = `$$("#rows tbody a").map((a) => a.innerText).filter((_, i, all) => i == 0 || i == all.length - 1)`
	walk := func(steps ...[2]string) {
		t.Helper()
		for _, step := range steps {
			b.follow("#rows .pager [data-key=" + step[0] + "]")
			b.want(shown, step[1])
		}
	}
	walk([2]string{"next", "t0020,t0039"}, [2]string{"previous", "t0000,t0019"}, [2]string{"last", "t9980,t9999"}, [2]string{"previous", "t9960,t9979"})

	b.search("t4242")
	b.want(shown, "t4242")
	b.see("#rows", "Open the row with this id")
	b.search("team-7.")
	b.see("#rows", ": 100.")
	walk([2]string{"next", "t2007,t3907"}, [2]string{"next", "t4007,t5907"}, [2]string{"previous", "t2007,t3907"})
	b.search("åse <ø")
	b.want(shown, "t7777")

	// The result follows later writes.
	s.send("PATCH /api/v1/models/tasks/t0001", object{"data": object{"owner": "ÅSE <Ø"}})
	s.send("DELETE /api/v1/models/tasks/t7777", nil)
	b.await(`"[" + `+shown+` + "]"`, "[t0001]")

	b.see("#log", "1 to 10 of 10,002")
	b.follow("#log [rel=next]")
	b.see("#log", "11 to 20 of 10,002", "t9991")
}

func TestDeletedMissingAndQueuedRowsGetANotice(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "a", "title": "gone"}, object{"id": "b", "title": "neighbour"}))
	s.send("DELETE /api/v1/models/tasks/a", nil)
	b := openTab(t, s.url)
	b.follow("#log tbody a")
	b.see("#row", "This row was deleted at", "by ABLO_API_KEY", "gone")
	b.seeNo("main", "neighbour")
	b.do(chromedp.Navigate(s.url + "/row?model=tasks&id=never"))
	b.see("#row", "There is no such row")
	b.do(chromedp.Navigate(s.url + "/?model=nothing"))
	b.see("#rows", "There is no model nothing")

	s = startServer(t, "--database", "1h")
	s.send("POST /api/v1/models/tasks", object{"id": "slow", "data": object{"title": "on its way"}})
	b.do(chromedp.Navigate(s.url))
	b.see("#requests", "queued")
	b.seeNo("#rows", "on its way")
	b.follow("#log tbody a")
	b.see("#row", "still queued", "on its way")
}

func TestWriteToABranchGetsANotice(t *testing.T) {
	s := startServer(t)
	b := openTab(t, s.url)
	manager := as(s.env["ABLO_MANAGEMENT_KEY"])
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	branch := s.send("POST /api/v1/branches", object{"slug": "trial", "kind": "test", "storage": "hosted", "expires_at": expiry}, manager...)
	key := s.send(fmt.Sprintf("POST /api/v1/branches/%s/credentials", branch["id"]), object{}, manager...)["api_key"]
	s.send("POST /api/v1/models/tasks", object{"id": "t1", "data": object{"title": "only here"}}, as(key)...)

	b.see("#notices", "other branches", "trial (1)")
	b.seeNo("#rows", "only here")
	b.follow("#notices a")
	b.see("main", "of the branch trial", "only here")
	b.follow("#rows tbody a")
	b.see("#row", "only here")
	b.do(chromedp.Navigate(s.url + "/?branch=br_unknown"))
	b.see("#notices", "no branch br_unknown")
}
