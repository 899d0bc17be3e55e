package postwind_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/postwind"
)

const origin = "https://postwind.test"

var (
	lost       = httpmock.NewErrorResponder(io.ErrUnexpectedEOF)
	created    = says(201, `{"id":"l1","name":"News"}`).HeaderSet(http.Header{"Location": {"/l1"}})
	replayed   = replay(created)
	noTwin     = says(200, `{"data":[{"id":"l0","name":"Other"},{"id":"l1","name":"News"}]}`)
	inProgress = says(409, `{"code":"idempotency_key_in_progress"}`)
	limited    = says(429, `{"code":"rate_limited"}`)
	nullKey    = replay(says(201, `{"id":"k1","key":null}`)).HeaderSet(http.Header{"Cache-Control": {"no-store"}})
	says       = httpmock.NewStringResponder
)

func replay(r httpmock.Responder) httpmock.Responder {
	return r.HeaderSet(http.Header{"Idempotent-Replayed": {"true"}})
}

func cutOff(status int) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
	}
}

type (
	answers []httpmock.Responder
	request struct{ line, key string }
)

func connect(t testing.TB, transport http.RoundTripper, opts ...postwind.Option) *postwind.Client {
	t.Helper()
	client, err := postwind.NewClient(append(opts, postwind.WithAPIKey("pw_test"), postwind.WithBaseURL(origin),
		postwind.WithHTTPClient(&http.Client{Transport: transport}))...)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// scripted answers in order, and repeats the last answer.
func scripted(t *testing.T, script ...httpmock.Responder) (*postwind.Client, *[]request) {
	t.Helper()
	var sent []request
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		line := req.Method + " " + req.URL.RequestURI()
		if req.Body != nil {
			body, _ := io.ReadAll(req.Body)
			line += string(body)
		}
		sent = append(sent, request{line, strings.Join(req.Header.Values("Idempotency-Key"), " ")})
		return script[min(len(sent), len(script))-1](req)
	})
	return connect(t, mock, postwind.WithRetry(postwind.RetryPolicy{MaxAttempts: 4})), &sent
}

func outcome(err error) string {
	unknown, isUnknown := errors.AsType[*postwind.UnknownOutcomeError](err)
	switch {
	case err == nil:
		return "applied"
	case errors.Is(err, postwind.ErrKeyReused):
		return "reused"
	case errors.Is(err, postwind.ErrRateLimited):
		return "limited"
	case !isUnknown:
		return "refused"
	case unknown.ResumeBefore.IsZero():
		return "look"
	}
	return "resume"
}

func TestReactions(t *testing.T) {
	for name, c := range map[string]struct {
		script              answers
		want                string
		attempts            int
		noResend, duplicate bool
	}{
		"created":                {script: answers{created}, want: "applied", attempts: 1},
		"lost, replayed":         {script: answers{lost, replayed}, want: "applied", attempts: 2},
		"lost, busy, replayed":   {script: answers{lost, inProgress, replayed}, want: "applied", attempts: 3},
		"lost, ran":              {script: answers{lost, created, noTwin}, want: "applied", attempts: 2, duplicate: true},
		"lost twice, replayed":   {script: answers{lost, lost, replayed, noTwin}, want: "applied", attempts: 3, duplicate: true},
		"busy, lost, replayed":   {script: answers{inProgress, lost, replayed, noTwin}, want: "applied", attempts: 3, duplicate: true},
		"proxy's 504":            {script: answers{says(504, "<html>"), replayed}, want: "applied", attempts: 2},
		"cut 201":                {script: answers{cutOff(201), replayed}, want: "applied", attempts: 2},
		"429, created":           {script: answers{limited, created}, want: "applied", attempts: 2, noResend: true},
		"429 persists":           {script: answers{limited}, want: "limited", attempts: 4},
		"lost, 429":              {script: answers{lost, limited}, want: "resume", attempts: 4},
		"lost, 401":              {script: answers{lost, says(401, "")}, want: "resume", attempts: 2},
		"busy persists":          {script: answers{inProgress}, want: "resume", attempts: 4},
		"201 without a list":     {script: answers{says(201, "{}")}, want: "resume", attempts: 1},
		"reused":                 {script: answers{says(422, `{"code":"idempotency_key_reused"}`)}, want: "reused", attempts: 1},
		"invalid":                {script: answers{says(422, `{"code":"validation_failed"}`)}, want: "refused", attempts: 1},
		"500":                    {script: answers{says(500, "oops"), created}, want: "look", attempts: 1},
		"lost, 500":              {script: answers{lost, says(500, "")}, want: "look", attempts: 2, duplicate: true},
		"cut 500":                {script: answers{cutOff(500), created}, want: "look", attempts: 1},
		"storage timeout":        {script: answers{says(504, `{"code":"storage_timeout"}`)}, want: "look", attempts: 1},
		"nested storage timeout": {script: answers{says(504, `{"error":{"code":"storage_timeout"}}`)}, want: "look", attempts: 1},
		"lost under NoResend":    {script: answers{lost, created}, want: "look", attempts: 1, noResend: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, sent := scripted(t, c.script...)
				var resp postwind.Response
				opts := []postwind.WriteOption{postwind.Capture(&resp)}
				if c.noResend {
					opts = append(opts, postwind.NoResend())
				}
				list, err := client.Lists.Create(t.Context(), "p/1", postwind.NewList{Name: "News"}, opts...)
				if c.duplicate && c.want == "applied" {
					if look := (*sent)[len(*sent)-1]; look.line != "GET /api/v1/projects/p%2F1/lists" {
						t.Errorf("the last request was %v, and no look for a twin", look)
					}
					*sent = (*sent)[:len(*sent)-1]
				}
				if outcome(err) != c.want || len(*sent) != c.attempts || resp.MayBeDuplicate != c.duplicate {
					t.Errorf("got %s (%v), %+v", outcome(err), err, resp)
				}
				if err == nil && (list.ID != "l1" || resp.Location != "/l1" || resp.Replayed != strings.Contains(fmt.Sprint(resp.Header), "Replayed")) {
					t.Errorf("got %+v, %+v", list, resp)
				}
				for _, got := range *sent {
					if got.key == "" || got != (request{`POST /api/v1/projects/p%2F1/lists{"name":"News"}`, resp.IdempotencyKey}) {
						t.Errorf("sent %v", got)
					}
				}
			})
		})
	}
}

func TestResumeRemembersLostAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, sent := scripted(t, lost, lost, lost, lost, replayed)
		unknown, _ := errors.AsType[*postwind.UnknownOutcomeError](client.Call(t.Context(), "POST", "x", nil, nil))
		var resp postwind.Response
		err := client.Call(t.Context(), "POST", "x", nil, nil, postwind.Resume(unknown), postwind.Capture(&resp))
		if err != nil || !resp.MayBeDuplicate || (*sent)[0] != (*sent)[4] {
			t.Errorf("got %v, %+v, sent %v", err, resp, *sent)
		}
	})
}

func TestOnlyPostsCarryAKey(t *testing.T) {
	client, sent := scripted(t, says(204, ""))
	key := postwind.IdempotencyKey("k")
	_, launchErr := client.Campaigns.Launch(t.Context(), "p", "c", key)
	_, verifyErr := client.Domains.Verify(t.Context(), "p", "d", key)
	err := errors.Join(launchErr, verifyErr, client.APIKeys.Revoke(t.Context(), "p", "a", key), client.Call(t.Context(), "patch", "/x?y=1", 1, nil, key))
	const want = "[{GET /api/v1/projects/p/campaigns/c } {POST /api/v1/projects/p/campaigns/c/launch k} {POST /api/v1/projects/p/domains/d/verify k} " +
		"{DELETE /api/v1/projects/p/api-keys/a } {PATCH /api/v1/x?y=11 }]"
	if err != nil || fmt.Sprint(*sent) != want {
		t.Errorf("got %v, sent %v", err, *sent)
	}
}

func TestBadInputSendsNothing(t *testing.T) {
	client, sent := scripted(t, created)
	for _, key := range []string{"", "a b", "é", "k\n", strings.Repeat("k", 129)} {
		_ = client.Call(t.Context(), "POST", "x", nil, nil, postwind.IdempotencyKey(key))
	}
	for _, path := range []string{"", "/api/v1/x", "x/../y", "x#y", "x\n", origin, postwind.Path("x", "")} {
		_ = client.Call(t.Context(), "POST", path, nil, nil)
	}
	_ = client.Call(t.Context(), "POST", "x", []byte("{}"), nil)
	_ = client.Call(t.Context(), "POST", "x", nil, postwind.List{})
	if len(*sent) != 0 {
		t.Errorf("sent %v", *sent)
	}
}

func TestFieldErrorsDecodeLeniently(t *testing.T) {
	client, _ := scripted(t, says(422, `{"message":7,"code":"validation_failed","errors":[{"field":"name","code":"invalid"}]}`))
	err := client.Call(t.Context(), "POST", "x", nil, nil)
	if want := "postwind: validation_failed (HTTP 422): [name: invalid]"; fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}

func TestAKeyWithoutItsSecretIsNoSuccess(t *testing.T) {
	client, sent := scripted(t, nullKey)
	create := func(ctx context.Context, key string) (postwind.APIKey, error) {
		return client.APIKeys.Create(ctx, "p", postwind.NewAPIKey{Name: "ci"}, postwind.IdempotencyKey(key))
	}
	foundAfter := func(misses int) func(context.Context) (postwind.APIKey, bool, error) {
		return func(context.Context) (postwind.APIKey, bool, error) {
			misses--
			return postwind.APIKey{ID: "k1"}, misses < 0, nil
		}
	}
	errs := map[string]error{"Call": client.Call(t.Context(), "POST", "tokens", nil, nil)}
	_, errs["Create"] = create(t.Context(), "mine")
	_, errs["Reconcile's look"] = postwind.Reconcile(t.Context(), create, foundAfter(0), postwind.BusinessKey("b"))
	_, errs["Reconcile's act"] = postwind.Reconcile(t.Context(), create, foundAfter(1), postwind.BusinessKey("b"), postwind.FirstRun(true))
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, origin+"/api/v1/keys", nil)
	_, errs["Do"] = client.Do(req) //nolint:bodyclose // there is no response
	for name, err := range errs {
		if lost, ok := errors.AsType[*postwind.LostSecretError](err); !ok || lost.ID != "k1" {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if strings.Contains(fmt.Sprint(*sent), "DELETE") {
		t.Errorf("sent %v", *sent)
	}
}

func TestOnlyALostSecretIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, sent := scripted(t, limited, says(201, `{"id":"k1","token":"elsewhere"}`))
		if _, err := client.APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{Name: "ci"}); err == nil || len(*sent) != 2 {
			t.Errorf("got %v, sent %v", err, *sent)
		}
	})
}

func TestSecretIsNeverPrinted(t *testing.T) {
	client, _ := scripted(t, says(201, `{"id":"k1","key":"hunter2"}`))
	key, err := client.APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{Name: "ci"})
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %+v %+v", key, &key, key, struct{ hidden postwind.APIKey }{key}, client)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", key, "secret", key.Key)
	if err != nil || key.Key.Reveal() != "hunter2" || strings.Contains(out.String(), "hunter2") || strings.Contains(out.String(), "pw_test") {
		t.Errorf("got %v, printed %s", err, &out)
	}
}

func TestClientOptions(t *testing.T) {
	private := []postwind.Option{postwind.WithAPIKey("pw_test"), postwind.WithBaseURL("http://postwind.test")}
	if _, err := postwind.NewClient(private...); !errors.Is(err, postwind.ErrInvalid) {
		t.Errorf("plain HTTP by default: %v", err)
	}
	if _, err := postwind.NewClient(append(private, postwind.WithPlainHTTP())...); err != nil {
		t.Error(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		client, _ := scripted(t, limited, created)
		client, _ = client.With(postwind.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))), postwind.WithMaxReplyBytes(5))
		_, err := client.Lists.Create(t.Context(), "p", postwind.NewList{Name: "News"})
		if postwind.OutcomeOf(err) != postwind.Unknown || !strings.Contains(err.Error(), "too large") || !strings.Contains(logged.String(), "rate_limited") {
			t.Errorf("got %v, and logged %q", err, logged.String())
		}
	})
}

func TestReplacedKeyKeepsTheDuplicateFlag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, lost, lost, nullKey, says(204, ""), says(201, `{"id":"k2","key":"pw_new"}`),
			says(200, `{"data":[{"id":"k1"},{"id":"k2"}]}`))
		var response postwind.Response
		key, err := client.APIKeys.Create(t.Context(), "p", postwind.NewAPIKey{}, postwind.Capture(&response))
		if err != nil || key.ID != "k2" || !response.MayBeDuplicate {
			t.Errorf("%+v, %v, %+v", key, err, response)
		}
	})
}
