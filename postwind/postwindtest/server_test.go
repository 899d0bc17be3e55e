package postwindtest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestFaults(t *testing.T) {
	playAll(t, []scenario{
		{name: "a proxy's page leaves the key free", faults: []fault{{Status: 504, Times: 1}}, lists: 1,
			play: func(w world) { w.expect(list("k"), "504", created) }},
		{name: "a proxy's page hides a stored answer", faults: []fault{{Status: 500, AfterEffect: true, Times: 1}}, lists: 1,
			play: func(w world) { w.expect(list("k"), "500", replayed) }},
		{name: "the answer of a 500 is lost", lists: 2,
			faults: []fault{{LoseReply: true, Times: 1}, {Status: 500, Code: "internal_error", AfterEffect: true, Times: 1}},
			play: func(w world) {
				w.expect(list("k"), lost, created)
				r := w.Requests()[0]
				w.check(r.Status == 0 && r.HandlerStatus == 500 && r.Fault.LoseReply && w.RequestCount() == 2, "log: %+v", r)
			}},
		{name: "a replay spends no failure of the server", lists: 1, play: func(w world) {
			w.expect(list("k"), created)
			w.Inject(fault{Status: 504, Code: "storage_timeout", Times: 2})
			w.expect(list("k"), replayed, replayed)
			w.expect(list("new"), timedOut)
			w.ClearFaults()
			w.expect(list("new"), inProgress)
			w.expect(list().by("GET"), "200")
		}},
		{name: "the effect of a 504 shows late", faults: []fault{{Status: 504, Code: "storage_timeout", LateEffect: time.Minute}}, lists: 1, play: func(w world) {
			w.expect(list("k"), timedOut)
			time.Sleep(time.Minute - 1)
			w.check(len(w.Lists("p")) == 0, "the list showed early")
			time.Sleep(time.Second)
			w.expect(list("k"), inProgress)
		}},
		{name: "a proxy delivers late", faults: []fault{{Status: 504, LateEffect: time.Minute, Times: 1}}, lists: 1, play: func(w world) {
			w.expect(list("k"), "504")
			w.check(len(w.Lists("p")) == 0, "the list showed early")
			time.Sleep(time.Hour)
			w.expect(list("k"), replayed)
		}},
	})
}

func TestRoutes(t *testing.T) {
	playAll(t, []scenario{
		{name: "look-ups", lists: 1, play: func(w world) {
			shows := func(path, want string) {
				got := w.expect(post(path, "").by("GET"), "200").body
				w.check(got == want, "%s: got %s, want %s", path, got, want)
			}
			shows("/lists", `{"data":[]}`)
			shows("/lists", `{"data":[{"id":"`+w.expect(list(), created).ID+`","name":"News"}]}`)
			shows("/campaigns/c", `{"id":"c","status":"draft"}`)
			w.expect(post("/campaigns/c/launch", ""), "200", "200")
			shows("/campaigns/c", `{"id":"c","status":"launched"}`)
			w.check(w.Launches("p", "c") == 2 && w.Launches("q", "c") == 0 && len(w.Lists("q")) == 0, "projects are not apart")
		}},
		{name: "a user's route wins, and its panic releases the key", play: func(w world) {
			runs := 0
			w.Handle("POST /api/v1/projects/{p}/lists", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if runs++; runs == 1 {
					panic("boom")
				}
				body, _ := io.ReadAll(r.Body)
				fmt.Fprint(w, r.PathValue("p"), string(body))
			}))
			got := w.expect(list("k"), lost, "200", "200 replayed")
			w.check(got.body == "p"+news && runs == 2, "%s after %d runs", got.body, runs)
			w.expect(list("k").as(""), "401 unauthorized")
		}},
	})
}

func TestOverASocket(t *testing.T) {
	sim := postwindtest.New()
	server := httptest.NewServer(sim)
	defer server.Close()
	sim.Inject(fault{LoseReply: true, Times: 1})
	w := world{t, sim, server.Client(), server.URL}
	w.expect(list("k"), lost, replayed)
	w.expect(list(""), badKey)
	w.expect(list("a", "a"), badKey)
	w.check(len(sim.Lists("p")) == 1, "lists: %v", sim.Lists("p"))
}

func TestClientAndSeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		create := func(seed uint64) string {
			sim := postwindtest.New(postwindtest.WithSeed(seed), postwindtest.WithKeys())
			sim.Inject(fault{LoseReply: true, Times: 1})
			got, err := sim.Client().Lists.Create(t.Context(), "p", postwind.NewList{Name: "News"})
			if lists := sim.Lists("p"); err != nil || len(lists) != 1 || lists[0].ID != got.ID {
				t.Fatalf("got %v, %v; the server has %v", got, err, lists)
			}
			return got.ID
		}
		if a, b, c := create(1), create(1), create(2); a != b || a == c {
			t.Errorf("seeds 1, 1 and 2 gave %s, %s and %s", a, b, c)
		}
	})
}
