package ablotest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

type object = map[string]any

const (
	tasks = "/models/tasks"
	task  = "/models/tasks/t1"
)

// wire speaks plain HTTP to a simulator.
type wire struct {
	testing.TB
	*ablotest.Server
	apiKey string
}

type reply struct {
	testing.TB
	status int
	header http.Header
	body   any
}

// start returns a simulator that holds the row t1 at position 1.
func start(tb testing.TB, opts ...ablotest.Option) wire {
	w := wire{tb, ablotest.New(opts...), ablotest.APIKey}
	w.Seed("tasks", object{"id": "t1", "status": "todo", "count": 0})
	return w
}

func (w wire) as(apiKey string) wire { return wire{w.TB, w.Server, apiKey} }

func (w wire) try(method, path, key, body string) (reply, error) {
	req, err := http.NewRequestWithContext(w.Context(), method, "https://ablo.test/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Authorization", "Bearer "+w.apiKey)
	req.Header.Set("Idempotency-Key", key)
	resp, err := w.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	r := reply{TB: w.TB, status: resp.StatusCode, header: resp.Header}
	return r, json.NewDecoder(resp.Body).Decode(&r.body)
}

func (w wire) send(method, path, key, body string) reply {
	w.Helper()
	r, err := w.try(method, path, key, body)
	if err != nil {
		w.Fatal(err)
	}
	return r
}

func (w wire) get(path string) reply        { return w.send("GET", path, "", "") }
func (w wire) patch(key, body string) reply { return w.send("PATCH", task, key, body) }

// at follows a dotted path into the body.
func (r reply) at(path string) any {
	v := r.body
	for step := range strings.SplitSeq(path, ".") {
		if list, ok := v.([]any); ok {
			i, _ := strconv.Atoi(step)
			v = list[i]
		} else {
			members, _ := v.(object)
			v = members[step]
		}
	}
	return v
}

// has checks the status, and each "path=value".
func (r reply) has(status int, facts ...string) reply {
	r.Helper()
	if r.status != status {
		r.Fatalf("status %d, want %d: %v", r.status, status, r.body)
	}
	for _, fact := range facts {
		if path, want, _ := strings.Cut(fact, "="); fmt.Sprint(r.at(path)) != want {
			r.Errorf("want %s in %v", fact, r.body)
		}
	}
	return r
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("got %v, want %v", got, want)
	}
}

func TestRowLifecycle(t *testing.T) {
	w := start(t)
	const path = tasks + "/a%2Fb%20c"
	w.send("POST", tasks, "k", `{"id":"a/b c","data":{"title":"<x>","note":"n"}}`).
		has(200, "status=confirmed", "clientTxId=k", "lastSyncId=2")
	w.send("PATCH", path, "", `{"data":{"note":null,"done":true},"readAt":null,"claim":null}`).has(200)
	w.get("/models/TASKS/a%2Fb%20c").has(200, "data=map[done:true id:a/b c note:<nil> title:<x>]", "stamp=3")
	w.send("DELETE", path, "", "").has(200, "missingIds=<nil>")
	w.get(path).has(200, "data=<nil>", "stamp=4")
	w.send("PATCH", path, "gone", `{"data":{"done":false}}`).has(200, "missingIds=[a/b c]")
	equal(t, w.Applied("gone"), 0)
	equal(t, w.Rows("tasks"), []object{{"id": "t1", "status": "todo", "count": 0.0}})
}

func TestCreatingAnExistingRow(t *testing.T) {
	const body = `{"id":"t1","data":{"status":"new"}}`
	start(t).send("POST", tasks, "", body).has(409, "code=entity_already_exists")
	old := start(t, ablotest.WithGeneration(ablotest.V055))
	old.send("POST", tasks, "", body).has(200)
	old.get(task).has(200, "data.status=todo")
}

func TestRefusals(t *testing.T) {
	w := start(t, ablotest.WithKeys("pk_1"), ablotest.WithModel("tasks", "status", "count"), ablotest.WithMissingAs404())
	w.as("").get(task).has(401, "code=auth_no_credentials")
	r := w.as("sk_other").get(task).has(401, "type=AbloAuthenticationError")
	equal(t, r.header.Get("X-Auth-Failure"), "apikey_invalid")
	equal[any](t, r.header.Get("X-Request-Id"), r.at("request_id"))
	w.as("pk_1").get(task).has(200)
	w.as("pk_1").patch("", setDone).has(403, "requiredCapability.scope=tasks.update")
	w.get("/models/notes/n").has(400, "code=unknown_model")
	w.get("/nowhere").has(404, "code=entity_not_found")
	w.get(tasks+"/t2").has(404, "code=entity_not_found")
	w.send("DELETE", tasks+"/t2", "", "{}").has(404, "missingIds=[t2]")
	w.patch("", `{"data":{"colour":1}}`).has(400, "param=colour")
	w.patch("", `{"data":`).has(400, "code=invalid_json")
	w.patch("", `{"data":[]}`).has(400, "code=invalid_body", "param=data")
	w.patch("", `{"data":{"count":1},"reads":[{"model":"tasks","id":"t1"}]}`).has(400, "param=reads")
	w.patch(strings.Repeat("k", 256), `{}`).has(400, "code=idempotency_key_too_long")
	w.patch("", `{"data":{"count":9007199254740991}}`).has(200)
	w.get(task).has(200)
	w.patch("", `{"data":{"count":9007199254740993}}`).has(200)
	w.get(task).has(400, "code=column_value_out_of_range")
}

func TestQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithQuota(2))
		equal(t, w.get(task).header.Get("X-Usage-Remaining"), "1")
		w.patch("k", setDone).has(200)
		equal(t, w.patch("k", setDone).has(200).header.Get("X-Usage-Used"), "2")
		w.patch("other", setDone).has(429, "code=quota_exceeded")
		equal(t, w.get(task).has(429).header.Get("X-Usage-Reset"), "2000-02-01T00:00:00.000Z")
		time.Sleep(31 * 24 * time.Hour)
		w.get(task).has(200)
	})
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithRateLimit(1, 10*time.Second))
		equal(t, w.get(task).has(200).header.Get("RateLimit"), `"secret";r=0;t=10`)
		time.Sleep(2500 * time.Millisecond)
		equal(t, w.get(task).has(429, "code=rate_limit_exceeded").header.Get("Retry-After"), "8")
		w.as("sk_other").get(task).has(200)
		time.Sleep(8 * time.Second)
		w.get(task).has(200)
	})
}

func TestFaults(t *testing.T) {
	w := start(t)
	w.Inject(ablotest.Fault{LoseRequest: true, Times: 1}, ablotest.Fault{LoseReply: true, Times: 1},
		ablotest.Fault{Status: 503, Code: "instance_at_capacity"})
	for applied := range 2 {
		if _, err := w.try("PATCH", task, "k", setDone); err == nil {
			t.Fatal("nothing was lost")
		}
		equal(t, w.Applied("k"), applied)
	}
	w.patch("k", setDone).has(503, "type=AbloServerError", "code=instance_at_capacity")
	w.ClearFaults()
	w.patch("k", setDone).has(200)
	equal(t, []int{w.Applied("k"), w.RequestCount(), w.Requests()[1].HandlerStatus}, []int{1, 4, 200})
}

func TestBehindHTTPTestAndHTTPMock(t *testing.T) {
	w := start(t)
	server := httptest.NewServer(w.Server)
	defer server.Close()
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(w.RoundTrip)
	for _, client := range []*http.Client{server.Client(), {Transport: mock}} {
		req, _ := http.NewRequestWithContext(t.Context(), "GET", server.URL+"/api/v1"+task, nil)
		req.Header.Set("Authorization", "Bearer sk_any")
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		equal(t, strings.Contains(string(body), `"data":{"id":"t1","count":0,"status":"todo"}`), true)
	}
}

func TestSeed(t *testing.T) {
	w := start(t)
	w.Seed("tasks", []object{{"id": "t1", "count": 5}, {"count": 6}})
	row, _ := w.Row("tasks", "t1")
	equal(t, row, object{"id": "t1", "count": 5.0})
	equal(t, len(w.Rows("tasks")), 2)
	defer func() { equal(t, recover(), `ablotest: Seed("tasks"): The id 7 is not a string.`) }()
	w.Seed("tasks", object{"id": 7})
}
