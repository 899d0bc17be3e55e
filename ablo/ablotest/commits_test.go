package ablotest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const createAny = `{"action":"create","model":"notes"}`

func (w wire) commit(key, body string) reply {
	w.Helper()
	return w.send("POST", "/commits", key, body)
}

// column returns one member of each item of a list in the body.
func (r reply) column(list, member string) string {
	var members []any
	for i := range r.at(list).([]any) {
		members = append(members, r.at(fmt.Sprintf("%s.%d.%s", list, i, member)))
	}
	return fmt.Sprint(members)
}

func TestCommitOfEveryAction(t *testing.T) {
	w := start(t)
	const body = `{"operations":[
		{"action":"create","model":"notes","id":"n","data":{"a":{"b":1}},"transactionId":"0","unknown":1},
		{"action":"update","model":"notes","id":"n","data":{"c":2},"where":{"a":{"b":1}},"transactionId":"1"},
		{"action":"archive","model":"notes","id":"n","transactionId":"2"},
		{"action":"unarchive","model":"notes","id":"n","transactionId":"3"},
		{"action":"delete","model":"tasks","id":"t1","transactionId":"4"},
		{"action":"update","model":"tasks","id":"t1","data":{"c":1},"transactionId":"5"}],"reads":null}` + "\r\n"
	first := w.commit("k", body).has(200, "ops=6", "lastSyncId=6", "missingIds=[t1]", "operationResults.1.row.c=2")
	equal(t, first.column("operationResults", "outcome"), "[created updated archived unarchived deleted]")
	w.commit("k", body).has(200, "lastSyncId=6", "operationResults=<nil>")
	equal(t, w.Applied("k"), 1)
	w.commit("", `{"operations":[`+createAny+`,{"action":"update","model":"notes","id":"n","data":{"c":4},"where":{"c":3}}]}`).has(409, "code=precondition_failed")
	equal(t, len(w.Rows("notes")), 1)
}

func TestMalformedCommits(t *testing.T) {
	w := start(t)
	const one, read = `{"operations":[` + createAny + `]`, `{"model":"tasks","id":"t1","readAt":1}`
	for body, code := range map[string]string{
		``:                                "commit_operation_required",
		`{"operations":[]}`:               "commit_operation_required",
		`{"operations":[{"model":"m"}]}`:  "commit_operation_action_required",
		`{"operations":[{"action":"x"}]}`: "commit_operation_model_required",
		`{"operations":[{"action":"CREATE","model":"m"}]}`: "commit_operation_unsupported",
		`{"operations":7}`:             "invalid_body",
		`[]`:                           "invalid_body",
		one:                            "invalid_json",
		one + `}}`:                     "invalid_json",
		one + `,"track":null}`:         "invalid_body",
		one + `,"idempotencyKey":"k"}`: "invalid_body",
		one + `,"reads":[{"group":"x","readAt":0}]}`:                              "invalid_sync_group",
		one + `,"reads":[` + strings.Repeat(read+",", 500) + read + `]}`:          "invalid_body",
		`{"operations":[` + strings.Repeat(createAny+",", 500) + createAny + `]}`: "commit_too_many_operations",
	} {
		w.commit("", body).has(400, "code="+code)
	}
	equal(t, len(w.Rows("notes")), 0)
}

func TestCommitGuards(t *testing.T) {
	w := start(t, ablotest.WithGeneration(ablotest.V055))
	w.patch("", `{"data":{"count":1}}`).has(200)
	for read, status := range map[string]int{
		`"model":"tasks","id":"t1"`:                       409,
		`"model":"tasks","id":"t1","fields":["count"]`:    409,
		`"model":"tasks","id":"t1","fields":["status"]`:   200,
		`"model":"tasks","id":"t1","onStale":"overwrite"`: 200,
		`"group":"tasks:t1"`:                              409,
		`"group":"org:org_ablotest"`:                      409,
		`"group":"team:other"`:                            200,
	} {
		w.commit("", `{"operations":[`+createAny+`],"reads":[{"readAt":1,`+read+`}]}`).has(status)
	}
	w.commit("", `{"operations":[`+createAny+`],"reads":[{"readAt":1,"group":"tasks:t1","onStale":"notify"}]}`).
		has(200, "notifications.0.scope=group", "notifications.0.target.id=t1")
	equal(t, len(w.Rows("notes")), 3)
	w.commit("", `{"operations":[`+createAny+`,{"action":"update","model":"tasks","id":"t1","data":{"count":9},"readAt":1,"onStale":"notify"}]}`).
		has(200, "notifications.0.currentValues=map[count:1]", "notifications.0.observedSyncId=2")
	equal(t, len(w.Rows("notes")), 4)
	w.get(task).has(200, "data.count=1")
}

func TestTracks(t *testing.T) {
	const write = `{"operations":[` + createAny + `]}`
	for _, target := range []string{`"model":"tasks","id":"t1"`, `"group":"tasks:t1"`, `"group":"org:org_ablotest"`} {
		w := start(t, ablotest.WithGeneration(ablotest.V055))
		other := w.as("sk_other")
		for range 2 {
			w.commit("k", `{"track":[{`+target+`}]}`).has(200, "ops=0")
			w.commit("", `{"track":[{`+target+`}]}`).has(200)
		}
		w.get("/commits/k").has(200, "readSet.0.lifetime=persisted", "readSet.0.watermark=1", "readSet.0.onStale=notify")
		other.patch("", `{"data":{"count":1}}`).has(200, "notifications=<nil>")
		mine := w.patch("", `{"data":{"count":2}}`).has(200)
		equal(t, mine.column("notifications", "observedSyncId"), "[2]")
		w.patch("", `{"data":{"count":3}}`).has(200, "notifications=<nil>")
		w.commit("", write).has(200, "notifications=<nil>")

		w.commit("", `{"track":[{`+target+`,"onStale":"reject","readAt":1}]}`).has(200)
		for range 2 { // the tracker's own later writes do not hide the other's
			w.commit("", write).has(409, "code=stale_context", "conflicts.0.observedSyncId=2")
		}
		w.commit("", `{"track":[{"model":"tasks","id":"unrelated"}]}`).has(200)
		w.commit("", `{"track":[{`+target+`,"onStale":"overwrite"}]}`).has(400)
		w.commit("", `{"track":[{`+target+`,"onStale":"reject"}]}`).has(200)
		w.commit("", write).has(200)
	}
}

func TestListCommits(t *testing.T) {
	w := start(t)
	w.patch("a", `{"data":{"count":1}}`).has(200)
	w.patch("c", `{"data":{"count":2},"readAt":0}`).has(409)
	w.as("sk_other").patch("b", `{"data":{"count":2},"readAt":0}`).has(409)
	w.patch("c", `{"data":{"count":2}}`).has(200)
	page := w.get("/commits?limit=2").has(200)
	equal(t, page.column("data", "id"), "[c b]")
	equal(t, w.get(fmt.Sprint("/commits?limit=2&cursor=", page.at("nextCursor"))).has(200, "nextCursor=<nil>").column("data", "id"), "[a]")
	equal(t, w.get("/commits?status=rejected").column("data", "receipt.error.code"), "[stale_context]")
	equal(t, w.get(fmt.Sprint("/commits?actorId=", page.at("data.0.actor.id"))).column("data", "id"), "[c a]")
	w.get("/commits?status=done").has(400)
	w.get("/commits?cursor=x").has(400)
}

func BenchmarkCommitOf500(b *testing.B) {
	sim := ablotest.New()
	var template strings.Builder
	for i := range 500 {
		fmt.Fprintf(&template, `,{"action":"create","model":"tasks","id":"#-%d","data":{"title":"Task %d","status":"todo","count":%d}}`, i, i, i)
	}
	b.ReportAllocs()
	for round := 0; b.Loop(); round++ {
		body := `{"operations":[` + strings.ReplaceAll(template.String()[1:], "#", fmt.Sprint(round)) + `]}`
		req, _ := http.NewRequestWithContext(b.Context(), "POST", ablotest.BaseURL+"/api/v1/commits", strings.NewReader(body))
		req.Header.Set("Authorization", "Bearer "+ablotest.APIKey)
		resp, err := sim.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusOK {
			b.Fatal(resp, err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}
}
