package session_test

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/session"
)

const (
	mintRoute = "https://ablo.test/api/v1/ephemeral_keys"
	userKey   = `{"object":"ephemeral_key","id":"cap_1","token":"ek_test_1","expiresAt":"2030-01-02T03:04:05.678Z"}`
	issued    = `{"token":"ek_test_1","expiresAt":"2030-01-02T03:04:05.678Z","credentialKind":"ephemeral"}`
	foreign   = `{"error":{"code":"origin_mismatch","message":"The request comes from another origin."}}`
	failed    = `{"error":{"code":"internal_error","message":"No key could be issued."}}`
)

var ann = ablo.NewEphemeralKey{UserID: "ann", Operations: []string{"task.read"}, SyncGroups: []string{"team:a"}}

func mocked(t *testing.T, route string, respond httpmock.Responder) (*ablo.Client, *httpmock.MockTransport) {
	t.Helper()
	mock := httpmock.NewMockTransport()
	mock.RegisterResponder(http.MethodPost, route, respond)
	client, err := ablo.NewClient(ablo.WithAPIKey("sk_test_1"), ablo.WithBaseURL("https://ablo.test"), ablo.WithHTTPClient(&http.Client{Transport: mock}))
	if err != nil {
		t.Fatal(err)
	}
	return client, mock
}

// expect gives handler a request as a browser writes it, and checks the reply.
func expect(t *testing.T, handler http.Handler, method, headers string, status int, body string) {
	t.Helper()
	req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(method + " /session HTTP/1.1\r\nHost: app.test\r\n" + headers + "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	got := httptest.NewRecorder()
	handler.ServeHTTP(got, req)
	if got.Code != status || got.Body.String() != body+"\n" {
		t.Errorf("got %d %s, want %d %s", got.Code, got.Body, status, body)
	}
	if h := got.Result().Header; h.Get("Cache-Control") != "no-store" || h.Get("Content-Type") != "application/json" {
		t.Errorf("the headers are %v", h)
	}
}

func TestWireReplies(t *testing.T) {
	for name, c := range map[string]struct {
		method, headers string
		err             error
		status          int
		body            string
	}{
		"own origin":   {headers: "Origin: https://app.test\r\nSec-Fetch-Site: same-origin\r\n", status: 200, body: issued},
		"old browser":  {headers: "Origin: https://app.test\r\n", status: 200, body: issued},
		"no browser":   {status: 200, body: issued},
		"other origin": {headers: "Origin: https://other.test\r\n", status: 403, body: foreign},
		"other port":   {headers: "Origin: https://app.test:8443\r\n", status: 403, body: foreign},
		"other scheme": {headers: "Origin: http://app.test\r\nSec-Fetch-Site: cross-site\r\n", status: 403, body: foreign},
		"subdomain":    {headers: "Origin: https://a.app.test\r\nSec-Fetch-Site: same-site\r\n", status: 403, body: foreign},
		"null origin":  {headers: "Origin: null\r\n", status: 403, body: foreign},
		"cross site":   {headers: "Sec-Fetch-Site: cross-site\r\n", status: 403, body: foreign},
		"GET":          {method: "GET", status: 405, body: `{"error":{"code":"method_not_allowed","message":"Use POST."}}`},
		"signed out":   {err: fmt.Errorf("cookie: %w", session.ErrSignedOut), status: 401, body: `{"error":{"code":"session_expired","message":"Sign in again."}}`},
		"denied":       {err: session.ErrDenied, status: 403, body: `{"error":{"code":"policy_denied","message":"Access is denied."}}`},
		"other error":  {err: errors.New("private detail"), status: 500, body: failed},
	} {
		t.Run(name, func(t *testing.T) {
			client, mock := mocked(t, mintRoute, func(r *http.Request) (*http.Response, error) {
				sent, _ := io.ReadAll(r.Body)
				if want := `{"operations":["task.read"],"syncGroups":["team:a"],"user":{"id":"ann"}}`; strings.TrimSpace(string(sent)) != want {
					t.Errorf("sent %s, want %s", sent, want)
				}
				return httpmock.NewStringResponse(201, userKey), nil
			})
			handler := session.Handler(client, func(*http.Request) (ablo.NewEphemeralKey, error) { return ann, c.err })
			expect(t, handler, cmp.Or(c.method, "POST"), c.headers, c.status, c.body)
			if minted := mock.GetTotalCallCount() > 0; minted != (c.status == 200) {
				t.Errorf("minted is %v with status %d", minted, c.status)
			}
		})
	}
}

func TestWireAgent(t *testing.T) {
	client, _ := mocked(t, "https://ablo.test/api/v1/capabilities",
		httpmock.NewStringResponder(201, `{"capabilityId":"cap_1","token":"rk_test_1","expiresAt":"2030-01-02T03:04:05.678Z"}`))
	handler := session.Handler(client, func(*http.Request) (ablo.NewCapability, error) {
		return ablo.NewCapability{Operations: []string{"task.read"}}, nil
	})
	expect(t, handler, "POST", "", 200, `{"token":"rk_test_1","expiresAt":"2030-01-02T03:04:05.678Z","credentialKind":"restricted"}`)
}

func TestWireFailedMints(t *testing.T) {
	good := httpmock.NewStringResponder(201, userKey)
	for name, c := range map[string]struct {
		grant   ablo.NewEphemeralKey
		respond httpmock.Responder
		status  int
		body    string
	}{
		"lost reply":  {ann, httpmock.NewErrorResponder(io.ErrUnexpectedEOF).Then(good), 200, issued},
		"revoked key": {ann, httpmock.NewStringResponder(401, `{"code":"apikey_revoked","message":"Revoked."}`), 503, failed},
		"empty grant": {ablo.NewEphemeralKey{}, good, 500, failed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, _ := mocked(t, mintRoute, c.respond)
				handler := session.Handler(client, func(*http.Request) (ablo.NewEphemeralKey, error) { return c.grant, nil })
				expect(t, handler, "POST", "", c.status, c.body)
			})
		})
	}
}
