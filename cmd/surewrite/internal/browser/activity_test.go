package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestRequestsSayWhyTheyFailedAndWhichWriteTheyBelongTo(t *testing.T) {
	s := startServer(t, "--lose-replies", "1", "--rate-limit", "2/1h")
	commit := object{"operations": []object{{"action": "create", "model": "tasks", "id": "t1", "data": object{"title": "once"}}}}
	for range 3 {
		s.try("POST /api/v1/commits", commit, "Idempotency-Key", "order-7")
	}
	s.try("POST /api/v1/commits", commit, "Idempotency-Key", "order-8")

	b := openTab(t, s.url)
	b.see("#requests", "order-8")
	b.follow("#requests tbody tr:last-child a.key")
	b.see("#requests tbody tr:nth-child(3)", "tasks/t1", "order-7", "reply lost", "after the server had handled it", "ABLO_API_KEY")
	b.see("#requests tbody tr:nth-child(2)", "tasks/t1", "attempt 2", "replayed, not applied again")
	b.see("#requests tbody tr:nth-child(1)", "tasks/t1", "attempt 3", "429 rate_limit_exceeded", "The limit is 2 requests in 1h")
	b.want(`/^\d\d:\d\d:\d\d\.\d{3}$/.test($("#requests td").innerText)`, "true")
	b.seeNo("#requests", "order-8")
}

func TestPollsAreFoldedAndFailuresShowAlone(t *testing.T) {
	s := startServer(t)
	create := object{"id": "t1", "data": object{"title": "first"}}
	s.send("POST /api/v1/models/tasks", create)
	if status, _ := s.try("POST /api/v1/models/tasks", create, "Idempotency-Key", "again"); status != http.StatusConflict {
		t.Fatalf("a second create gave %d", status)
	}
	s.send("DELETE /api/v1/models/tasks/t1", nil)
	s.send("POST /api/v1/models/tasks", create, "Idempotency-Key", "again")
	s.try("GET /api/v1/models/tasks?limit=x", nil)
	for range 1100 {
		s.send("GET /api/v1/logs", nil)
	}

	b := openTab(t, s.url)
	b.see("#requests", "409", "DELETE", "Reads, polls and heartbeats: 1,101, 1 failed")
	b.seeNo("#requests", "/api/v1/logs")
	b.value(`$("#polls summary").click()`)
	b.see("#polls", "GET /api/v1/logs 1,100 like this")
	b.follow("#failures")
	b.see("#requests", "409", "Attempt 2 succeeded", "400", "limit")
	b.seeNo("#requests", "DELETE")
	b.seeNo("#requests", "/api/v1/logs")
}

func TestClaimsSayWhoWhatForSinceWhenAndPlaceInLine(t *testing.T) {
	s := startServer(t, "--seed", seed(t, object{"id": "a"}))
	held, err := s.tasks("billing").Claim(t.Context(), "a", ablo.Description("sending the invoice"))
	must(t, err)
	defer held.Release()
	for _, waiter := range []string{"first", "second"} {
		s.send("POST /api/v1/models/tasks/a/claim", object{"queue": true, "description": waiter + " waiter", "ttl": "10m"}, as("sk_"+waiter)...)
	}
	b := openTab(t, s.url)
	b.see("#claims tbody tr:nth-child(1)", "tasks/a", "holds", "sending the invoice", "billing-", "-pid")
	b.see("#claims tbody tr:nth-child(2)", "1st in line", "first waiter")
	b.see("#claims tbody tr:nth-child(3)", "2nd in line", "second waiter")
	b.want(`/^\d\d:\d\d:\d\d\.\d{3}$/.test($("#claims td").innerText)`, "true")
	const firstLines = `$$("#claims tbody tr").slice(0, 3).map((line) => line.innerText)`
	before := b.value(firstLines)

	s.send("POST /api/v1/models/tasks/a/claim/heartbeat", object{}, as("sk_first")...)
	for i := range 100 {
		s.send(fmt.Sprintf("POST /api/v1/models/tasks/t%03d/claim", i), object{"ttl": "10m"})
	}
	b.see("#claims", "101 held, 2 waiting", "1 to 25 of 103")
	b.want(firstLines, before) // nothing counts down
	for range 4 {
		b.follow("#claims [rel=next]")
	}
	b.see("#claims", "101 to 103 of 103", "tasks/t099")
}

func TestPostwindListsAndCampaigns(t *testing.T) {
	s := startServer(t)
	b := openTab(t, s.url)
	key := as(s.env["POSTWIND_KEY"])
	for range 2 {
		s.send("POST /api/v1/projects/shop/lists", object{"name": "Newsletter"}, append(key, "Idempotency-Key", "list-1")...)
		s.send("POST /api/v1/projects/shop/campaigns/spring/launch", nil, key...)
	}
	s.try("POST /api/v1/projects/shop/lists", object{"name": ""}, key...)
	b.see("#requests", "422 validation_failed", "The name is empty", "replayed")
	b.see("#postwind", "Newsletter", "shop", "spring", "launched 2 times")
	b.want(`$$("#postwind tbody tr").length`, "2")
}

func TestLongIdsKeepTheLayout(t *testing.T) {
	s := startServer(t)
	for _, id := range []string{strings.Repeat("0123456789abcdef", 4), strings.Repeat("W", 200)} {
		s.send("POST /api/v1/models/tasks", object{"id": id, "data": object{id: id}}, "Idempotency-Key", id)
		s.send("POST /api/v1/models/tasks/"+id+"/claim", object{"description": id})
	}
	b := openTab(t, s.url)
	b.see("#log", "tasks/01234567…cdef")
	b.fitsScreens()
	b.follow("#log tbody a")
	b.see("#row h2", strings.Repeat("W", 200))
	b.fitsScreens()
}
