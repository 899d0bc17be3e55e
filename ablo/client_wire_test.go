package ablo_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
)

func TestWireOptions(t *testing.T) {
	for base, want := range map[string]string{
		"ablo.test": "/api", wireOrigin + "/\r\n": "/api", wireOrigin + "/api/": "/api", wireOrigin + "/api/v1": "/api", wireOrigin + "/eu": "/eu/api",
	} {
		onWire(t, base, wireScript{wireConfirmed}, func(w *wire) {
			parent := w.tasks
			w.use(ablo.WithBaseURL(base), ablo.WithAPIKey("sk_other\r\n"))
			_, _ = w.update()
			_, _ = parent.Delete(w.Context(), "t1")
			sent := w.requests()
			w.equal("URL", sent[0].URL, wireOrigin+want+"/v1/models/tasks/t1")
			w.equal("key", sent[0].Header.Get("Authorization"), "Bearer sk_other")
			w.equal("the parent's key", sent[1].Header.Get("Authorization"), "Bearer "+wireAPIKey)
		})
	}
	t.Setenv("ABLO_API_KEY", "sk_environment")
	for mention, opt := range map[string]ablo.Option{
		"key is empty": ablo.WithAPIKey(""), "Bearer": ablo.WithAPIKey("Bearer " + wireAPIKey), "line break": ablo.WithAPIKey(wireAPIKey + "\nx"),
		"https": ablo.WithBaseURL("http://ablo.test"), "password": ablo.WithBaseURL("https://u:" + wireAPIKey + "@ablo.test"),
		"query": ablo.WithBaseURL(wireOrigin + "?k=" + wireAPIKey), "nil": ablo.WithHTTPClient(nil),
		"negative": ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: -1}), "size": ablo.WithMaxReplyBytes(0),
	} {
		onWire(t, mention, nil, func(w *wire) {
			_, err := w.client.With(opt)
			w.wantMention(err, mention)
			w.equal("shows the key", strings.Contains(fmt.Sprint(err), wireAPIKey), false)
		})
	}
}

func TestWireCaptureLogsAndSecrets(t *testing.T) {
	script := wireScript{wireReply(502, "Authorization: Bearer "+wireAPIKey), wireReply(400, "bad "+wireAPIKey, "X-Request-Id", "req_1")}
	onWire(t, "all", script, func(w *wire) {
		var log strings.Builder
		var resp ablo.Response
		w.use(ablo.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		_, err := w.update(ablo.Capture(&resp), ablo.RequestID("mine"), ablo.IdempotencyKey("k"))
		w.equal("capture", []any{resp.Status, resp.Attempts, resp.RequestID, resp.IdempotencyKey}, "[400 2 req_1 k]")
		w.equal("request id", w.requests()[1].Header.Get("X-Request-Id"), "mine")
		w.equal("log lines", strings.Count(log.String(), "\n"), 2) // the retry and the refusal
		w.equal("the log has the reason", strings.Contains(log.String(), "HTTP 502"), true)
		for _, v := range []any{w.client, w.tasks, err, wireErrorAs[*ablo.Error](w, err), resp, log.String()} {
			if text := fmt.Sprintf("%v %+v %#v", v, v, v); strings.Contains(text, wireAPIKey) {
				w.Errorf("%T shows the key: %s", v, text)
			}
		}
	})
}

func TestWireErrorEnvelopes(t *testing.T) {
	for body, want := range map[string]string{
		`{"code":"new_code","message":"m"}`:           "new_code|m",
		`{"error":{"code":"new_code","message":"m"}}`: "new_code|m",
		`{"error":"new_code","reason":"m"}`:           "new_code|m",
		`{"code":"new_code","message":"m","param":7}`: "new_code|m",
		"<html>\n<b>no</b>":                           "|<html> <b>no</b>",
	} {
		onWire(t, want, wireScript{wireReply(400, body)}, func(w *wire) {
			_, err := w.update()
			e := wireErrorAs[*ablo.Error](w, err)
			w.equal("code and message", e.Code+"|"+e.Message, want)
		})
	}
	onWire(t, "whole", wireScript{wireReply(409, `{"type":"AbloStaleContextError","code":"stale_context","message":"a\nb",
		"doc_url":"https://ablo.test/doc","request_id":"req_1","event_id":"ev_1","param":"p","errors":[{"code":"c","message":"m","param":"q"}],
		"readAt":0,"conflicts":[{"model":"tasks","id":"t1","observedSyncId":8}],"heldBy":"agent:a"}`, "Retry-After", "120")}, func(w *wire) {
		_, err := w.update()
		e := wireErrorAs[*ablo.Error](w, err)
		w.equal("members", []any{e.Status, e.Type, e.EventID, e.Param, e.Errors, *e.ReadAt, e.Conflicts[0].ObservedSyncID, e.HeldBy, e.RetryAfter},
			"[409 AbloStaleContextError ev_1 p [{Code:c Message:m Param:q}] 0 8 agent:a 2m0s]")
		for _, part := range []string{"stale_context", "a b", "req_1", "https://ablo.test/doc"} {
			w.wantMention(err, part)
		}
	})
}

type wireEndless struct{ read int }

func (e *wireEndless) Read(p []byte) (int, error) { e.read += len(p); return len(p), nil }

func TestWireOversizedReplies(t *testing.T) {
	for length, most := range map[int64]int{-1: 2 * 1001, 5000: 0} {
		var body wireEndless
		onWire(t, fmt.Sprint(length), wireScript{func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: 200, ContentLength: length, Body: io.NopCloser(&body)}, nil
		}}, func(w *wire) {
			w.use(ablo.WithMaxReplyBytes(1000))
			_, err := w.tasks.Get(w.Context(), "t1")
			w.wantErr(err, ablo.ErrReplyTooLarge)
			_, err = w.update()
			w.wantErr(err, ablo.ErrOutcomeUnknown)
			w.equal("read past the limit", body.read > most, false)
		})
	}
}

func TestWireFollowsNoRedirect(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		onWire(t, fmt.Sprint(status), wireScript{wireReply(status, "", "Location", "/moved"), wireConfirmed}, func(w *wire) {
			_, err := w.update()
			w.wantMention(err, "redirect")
			w.equal("requests", len(w.requests()), 1)
		})
	}
}

func TestWireDo(t *testing.T) {
	const v1 = wireOrigin + "/api/v1/"
	for name, c := range map[string]struct {
		url, body string
		script    wireScript
		want      error
		status    int
		keys      string
	}{
		"key in the body":   {v1 + "models/tasks", `{"idempotencyKey":"k"}`, wireScript{wireLost, wireConfirmed}, nil, 200, "[k k]"},
		"refusal":           {v1 + "models/tasks", `{"idempotencyKey":"k"}`, wireScript{wireStale}, nil, 409, "[k]"},
		"refusal in doubt":  {v1 + "models/tasks", `{"idempotencyKey":"k"}`, wireScript{wireLost, wireStale}, ablo.ErrOutcomeUnknown, 0, "[k k]"},
		"a mint goes once":  {v1 + "capabilities", "{}", wireScript{wireLost}, ablo.ErrOutcomeUnknown, 0, "[]"},
		"a mint never sent": {v1 + "capabilities", "{}", wireScript{wireNoRoute, wireReply(201, "{}")}, nil, 201, "[ ]"},
		"another origin":    {"https://other.test/api/v1/commits", "{}", nil, ablo.ErrInvalid, 0, "[]"},
		"another scheme":    {"http://ablo.test/api/v1/commits", "{}", nil, ablo.ErrInvalid, 0, "[]"},
	} {
		onWire(t, name, c.script, func(w *wire) {
			req, _ := http.NewRequestWithContext(w.Context(), http.MethodPost, c.url, strings.NewReader(c.body))
			resp, err := w.client.Do(req)
			if w.wantErr(err, c.want); err == nil {
				w.equal("status", resp.StatusCode, c.status)
				_ = resp.Body.Close()
			}
			var keys []string
			for _, r := range w.requests() {
				keys = append(keys, r.key())
				w.equal("body and credential", r.body+r.Header.Get("Authorization"), c.body+"Bearer "+wireAPIKey)
			}
			w.equal("keys", keys, c.keys)
			w.equal("the caller's headers", req.Header, "map[]")
		})
	}
}

// wireLoopback returns a client on the default transport and the server's URL.
func wireLoopback(t *testing.T, handler http.HandlerFunc) (*ablo.Client, string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := ablo.NewClient(ablo.WithAPIKey(wireAPIKey), ablo.WithBaseURL(server.URL), ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
	if err != nil {
		t.Fatal(err)
	}
	return client, server.URL
}

func TestWireActivateInterceptsTheDefaultClient(t *testing.T) {
	early, _ := wireLoopback(t, http.NotFound)
	httpmock.Activate(t)
	httpmock.RegisterNoResponder(wireConfirmed)
	late, _ := wireLoopback(t, http.NotFound)
	for name, client := range map[string]*ablo.Client{"before": early, "after": late} {
		if _, err := ablo.NewModel[wireTask](client, "tasks").Delete(t.Context(), "t1"); err != nil {
			t.Errorf("a client made %s Activate: %v", name, err)
		}
	}
}

// Left alone, net/http resends a keyed request when a reused connection drops.
func TestWireNetHTTPResendsNothing(t *testing.T) {
	for _, body := range []string{"", "{}"} {
		var arrived atomic.Int32
		client, url := wireLoopback(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if arrived.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})
		send := func() error {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, url+"/api/v1/models/tasks/t1", strings.NewReader(body))
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
		if first, second := send(), send(); first != nil || !errors.Is(second, ablo.ErrOutcomeUnknown) || arrived.Load() != 2 {
			t.Errorf("body %q: got %v, then %v, in %d requests; want nil, then unknown, in 2", body, first, second, arrived.Load())
		}
	}
}
