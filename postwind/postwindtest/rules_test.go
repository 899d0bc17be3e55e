package postwindtest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const (
	project = "/api/v1/projects/p"
	news    = `{"name":"News"}`

	created    = "201"
	replayed   = "201 replayed"
	reused     = "422 idempotency_key_reused"
	inProgress = "409 idempotency_key_in_progress"
	badKey     = "422 validation_failed Idempotency-Key:invalid"
	failed     = "500 internal_error"
	timedOut   = "504 storage_timeout"
	lost       = "no answer"
)

type (
	fault  = postwindtest.Fault
	option = postwindtest.Option
)

// request is sent with plain net/http. Its route is "METHOD /path" under the project.
type request struct {
	route, body, apiKey string
	keys                []string
	patience            time.Duration
}

func post(path, body string, keys ...string) request {
	return request{route: "POST " + path, body: body, apiKey: postwindtest.APIKey, keys: keys, patience: 100 * time.Hour}
}
func list(keys ...string) request          { return post("/lists", news, keys...) }
func (r request) as(apiKey string) request { r.apiKey = apiKey; return r }
func (r request) by(method string) request { r.route = method + r.route[len("POST"):]; return r }

type answer struct {
	summary string // status, code, field errors and whether it was replayed
	header  http.Header
	body    string
	ID, Key string
}

type world struct {
	*testing.T
	*postwindtest.Server
	client *http.Client
	base   string
}

func (w world) send(r request) answer {
	ctx, cancel := context.WithTimeout(w.Context(), r.patience)
	defer cancel()
	method, path, _ := strings.Cut(r.route, " ")
	req, _ := http.NewRequestWithContext(ctx, method, w.base+project+path, strings.NewReader(r.body))
	req.Header.Set("Authorization", "Bearer "+r.apiKey)
	for _, key := range r.keys {
		req.Header.Add("Idempotency-Key", key)
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return answer{summary: lost}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	var fields struct {
		ID, Key, Code string
		Errors        []struct{ Field, Code string }
	}
	_ = json.Unmarshal(body, &fields) // a proxy's page has none of them
	summary := strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", fields.Code))
	for _, e := range fields.Errors {
		summary += " " + e.Field + ":" + e.Code
	}
	if resp.Header.Get("Idempotent-Replayed") == "true" {
		summary += " replayed"
	}
	return answer{summary, resp.Header, string(body), fields.ID, fields.Key}
}

// expect sends r once for each summary and returns the last answer.
func (w world) expect(r request, summaries ...string) (got answer) {
	w.Helper()
	for i, want := range summaries {
		if got = w.send(r); got.summary != want {
			w.Errorf("%s %q, send %d: got %q, want %q", r.route, r.keys, i+1, got.summary, want)
		}
	}
	return got
}

func (w world) check(ok bool, format string, args ...any) {
	w.Helper()
	if !ok {
		w.Errorf(format, args...)
	}
}

type scenario struct {
	name   string
	opts   []option
	faults []fault
	play   func(w world)
	lists  int // at the end
}

func playAll(t *testing.T, scenarios []scenario) {
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sim := postwindtest.New(c.opts...)
				sim.Inject(c.faults...)
				c.play(world{t, sim, &http.Client{Transport: sim}, postwindtest.BaseURL})
				if got := len(sim.Lists("p")); got != c.lists {
					t.Errorf("%d lists, want %d", got, c.lists)
				}
			})
		})
	}
}

func TestIdempotencyRules(t *testing.T) {
	slow := []option{postwindtest.WithSlowWrites(time.Minute)}
	playAll(t, []scenario{
		{name: "a repeat gets the stored answer", lists: 1, play: func(w world) {
			first, again := w.expect(list("k"), created), w.expect(list("k"), replayed, replayed)
			w.check(again.body == first.body, "replayed %s for %s", again.body, first.body)
			w.check(again.header.Get("Location") == project+"/lists/"+first.ID, "headers: %v", again.header)
			w.check(again.header.Get("Content-Type") == "application/json", "headers: %v", again.header)
		}},
		{name: "only three headers are stored", play: func(w world) {
			w.Handle("POST "+project+"/things", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Cache-Control", "private")
				w.Header().Set("X-Other", "1")
				w.WriteHeader(http.StatusAccepted)
			}))
			first, again := w.expect(post("/things", "", "k"), "202"), w.expect(post("/things", "", "k"), "202 replayed")
			w.check(first.header.Get("X-Other") == "1" && again.header.Get("X-Other") == "" &&
				again.header.Get("Cache-Control") == "private", "%v, then %v", first.header, again.header)
		}},
		{name: "a POST without a body takes a key", play: func(w world) {
			w.expect(post("/campaigns/c/launch", "", "a"), "200", "200 replayed")
			w.expect(post("/domains/d/verify", "", "b"), "200", "200 replayed")
			w.check(w.Launches("p", "c") == 1 && w.Verifications("p", "d") == 1, "an action did not run once")
		}},
		{name: "other methods ignore the header", lists: 1, play: func(w world) {
			w.expect(list("k").by("GET"), "200", "200")
			w.expect(list("not valid").by("GET"), "200")
			w.expect(list("k"), created)
			w.expect(post("/api-keys/x", "", "k").by("DELETE"), "404 not_found")
		}},
		{name: "1 to 128 visible characters are valid", lists: 3, play: func(w world) {
			for _, key := range []string{"!", "~", strings.Repeat("x", 128)} {
				w.expect(list(key), created, replayed)
			}
		}},
		{name: "any other header is refused", play: func(w world) {
			for _, keys := range [][]string{{""}, {strings.Repeat("x", 129)}, {"a b"}, {"a\tb"}, {"é"}, {"\x7f"}, {"a", "a"}, {"a", "b"}} {
				w.expect(list(keys...), badKey)
			}
		}},
		{name: "without the header each request runs", lists: 2, play: func(w world) { w.expect(list(), created, created) }},
		{name: "a key belongs to its API key", lists: 2, play: func(w world) {
			for range 2 {
				w.expect(list("k").as(w.expect(post("/api-keys", news), created).Key), created, replayed)
			}
		}},
		{name: "a key is bound to path, query and bytes", lists: 1, play: func(w world) {
			const body = `{"name":"News","a":1}`
			w.expect(post("/lists?x=1", body, "k"), created)
			for _, other := range []request{
				post("/lists?x=1", `{"name": "News","a":1}`, "k"), post("/lists?x=1", `{"a":1,"name":"News"}`, "k"),
				post("/lists?x=1", body+"\n", "k"), post("/lists?x=2", body, "k"), post("/lists", body, "k"), post("/api-keys?x=1", body, "k"),
			} {
				got := w.expect(other, reused)
				w.check(!strings.Contains(got.body, `"errors"`), "body: %s", got.body)
			}
			w.expect(post("/lists?x=1", body, "k"), replayed)
		}},
		{name: "the window is 24 h from the first request", opts: slow, lists: 2, play: func(w world) {
			first := w.expect(list("k"), created)
			time.Sleep(24*time.Hour - time.Minute - 1)
			w.expect(list("k"), replayed)
			time.Sleep(time.Nanosecond)
			w.check(w.expect(list("k"), created, replayed).ID != first.ID, "the old list came back")
		}},
		{name: "a released key starts a new window", lists: 1, play: func(w world) {
			w.expect(post("/lists", "{}", "k"), "422 validation_failed name:required")
			time.Sleep(23 * time.Hour)
			w.expect(list("k"), created)
			time.Sleep(2 * time.Hour)
			w.expect(list("k"), replayed)
		}},
		{name: "of simultaneous requests one runs", opts: slow, lists: 1, play: func(w world) {
			summaries := make([]string, 20)
			var senders sync.WaitGroup
			for i := range summaries {
				senders.Go(func() { summaries[i] = w.send(list("k")).summary })
			}
			senders.Wait()
			w.check(strings.Count(strings.Join(summaries, ","), inProgress) == 19, "answers: %q", summaries)
		}},
		{name: "a request outlives its caller", opts: slow, lists: 1, play: func(w world) {
			hasty := list("k")
			hasty.patience = time.Second
			w.expect(hasty, lost, inProgress)
			w.expect(post("/lists", "{}", "k"), reused)
			time.Sleep(time.Minute)
			w.expect(hasty, replayed)
		}},
		{name: "a 4xx releases the key", lists: 1, play: func(w world) {
			w.expect(post("/lists", `{"name":""}`, "k"), "422 validation_failed name:required", "422 validation_failed name:required")
			w.expect(list("k"), created)
		}},
		{name: "a 500 before the effect releases the key", faults: []fault{{Status: 500, Code: "internal_error", Times: 1}}, lists: 1,
			play: func(w world) { w.expect(list("k"), failed, created, replayed) }},
		{name: "a 500 after the effect runs again", faults: []fault{{Status: 500, Code: "internal_error", AfterEffect: true, Times: 1}}, lists: 2,
			play: func(w world) { w.expect(list("k"), failed, created, replayed) }},
		{name: "a 504 holds the key for its 24 h", faults: []fault{{Status: 504, Code: "storage_timeout", Times: 1}}, lists: 2, play: func(w world) {
			w.expect(list("k"), timedOut, inProgress)
			w.expect(post("/lists", "{}", "k"), reused)
			w.expect(list("new"), created)
			time.Sleep(24*time.Hour - 1)
			w.expect(list("k"), inProgress)
			time.Sleep(time.Nanosecond)
			w.expect(list("k"), created)
		}},
		{name: "a 504 after the effect is not stored", faults: []fault{{Status: 504, Code: "storage_timeout", AfterEffect: true}}, lists: 1,
			play: func(w world) { w.expect(list("k"), timedOut, inProgress) }},
		{name: "a replay lacks the API key's secret", play: func(w world) {
			first, again := w.expect(post("/api-keys", news, "k"), created), w.expect(post("/api-keys", news, "k"), replayed)
			w.check(first.Key != "" && again.body == strings.Replace(first.body, `"`+first.Key+`"`, "null", 1), "%s, then %s", first.body, again.body)
			for _, h := range []http.Header{first.header, again.header} {
				w.check(h.Get("Cache-Control") == "no-store" && h.Get("Location") == project+"/api-keys/"+first.ID, "headers: %v", h)
			}
			w.expect(post("/api-keys/"+again.ID, "").by("DELETE"), "204", "204")
			w.expect(list().as(first.Key), "401 unauthorized")
			w.expect(post("/api-keys", news, "new"), created)
			keys := w.APIKeys("p")
			w.check(len(keys) == 2 && keys[0] == postwindtest.IssuedKey{ID: first.ID, Name: "News", Revoked: true} && !keys[1].Revoked, "keys: %v", keys)
		}},
		{name: "401 comes first", opts: []option{postwindtest.WithKeys("known"), postwindtest.WithRateLimit(0, time.Minute)}, play: func(w world) {
			w.expect(list("not valid").as("unknown"), "401 unauthorized")
			w.expect(list("k").as(""), "401 unauthorized")
			w.expect(list("k").as("known"), "429 rate_limited")
		}},
		{name: "429 comes before the header and takes no key", opts: []option{postwindtest.WithRateLimit(1, time.Minute)}, lists: 3, play: func(w world) {
			w.expect(list("a"), created, "429 rate_limited")
			w.expect(list("not valid"), "429 rate_limited")
			got := w.expect(post("/lists", "{}", "k"), "429 rate_limited")
			w.check(got.header.Get("Retry-After") == "60", "headers: %v", got.header)
			w.expect(list("k").as("other"), created)
			time.Sleep(time.Minute)
			w.expect(list("k"), created)
		}},
		{name: "an unknown path never reaches the key", lists: 1, play: func(w world) {
			w.expect(post("/nothing", news, "not valid"), "404 not_found")
			w.expect(post("/nothing", news, "k"), "404 not_found")
			w.expect(list("k"), created)
			w.expect(post("/nothing", news, "k"), "404 not_found")
		}},
		{name: "the header comes before the body", play: func(w world) {
			huge := strings.Repeat(" ", 16<<20+1)
			w.expect(post("/lists", "{", "not valid"), badKey)
			w.expect(post("/lists", huge, "not valid"), badKey)
			w.expect(post("/lists", "{", "k"), "422 validation_failed body:invalid")
			w.expect(post("/lists", huge, "k"), "413 payload_too_large")
		}},
	})
}
