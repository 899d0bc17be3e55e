package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const leakKey = "sk_test_0123456789abcdefghij"

type leakRow struct {
	ID    string `json:"id"`
	Note  string `json:"note,omitempty"`
	Count int    `json:"count,omitempty"`
}

func answering(respond httpmock.Responder) *http.Client {
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(respond)
	return &http.Client{Transport: mock}
}

func leakClient(t *testing.T, base string, through *http.Client) *ablo.Client {
	client, err := ablo.NewClient(ablo.WithAPIKey(leakKey), ablo.WithBaseURL(base), ablo.WithHTTPClient(through),
		ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// net/http keeps "localhost" from a proxy, and no other spelling of it.
func TestLoopbackHasTheSpellingThatNoProxyGets(t *testing.T) {
	for _, base := range []string{"http://Localhost:8080", "http://LOCALHOST:8080", "http://localhoſt:8080"} {
		var hosts []string
		client := leakClient(t, base, answering(func(req *http.Request) (*http.Response, error) {
			hosts = append(hosts, req.URL.Host)
			return httpmock.NewStringResponse(http.StatusNotFound, ""), nil
		}))
		_, _ = ablo.NewModel[leakRow](client, "rows").Get(t.Context(), "a")
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localHost:8080/api/v1/things", nil)
		if resp, err := client.Do(req); err == nil {
			resp.Body.Close()
		}
		if got := strings.Join(hosts, " "); got != "localhost:8080 localhost:8080" {
			t.Errorf("%s: sent to %s", base, got)
		}
	}
}

func TestEchoedKeyIsHiddenExceptInRows(t *testing.T) {
	echo := func(status int, body string) httpmock.Responder {
		return httpmock.NewStringResponder(status, strings.ReplaceAll(body, "KEY", leakKey)).
			HeaderSet(http.Header{"X-Request-Id": {leakKey}, "X-Echo": {"a", "Bearer " + leakKey}})
	}
	for name, respond := range map[string]httpmock.Responder{
		"refusal":     echo(400, `{}`),
		"status":      echo(200, `{"status":"KEY"}`),
		"other write": echo(200, `{"status":"confirmed","clientTxId":"KEY"}`),
		"wrong type":  echo(200, `{"data":{"id":"a","count":"KEY"},"stamp":1}`),
		"broken":      echo(200, `{"data":KEY`),
		"transport":   httpmock.NewErrorResponder(fmt.Errorf("malformed HTTP response %q", leakKey[:20])),
	} {
		rows := ablo.NewModel[leakRow](leakClient(t, "https://ablo.test", answering(respond)), "rows")
		var read, written ablo.Response
		_, readErr := rows.Get(t.Context(), "a", ablo.Capture(&read))
		_, writeErr := rows.Update(t.Context(), "a", ablo.Fields{"note": "n"}, ablo.Capture(&written))
		shown := fmt.Sprintf("%+v %+v %+v %+v", readErr, writeErr, read, written)
		if readErr == nil || writeErr == nil || strings.Contains(shown, leakKey[8:20]) {
			t.Errorf("%s: %s", name, shown)
		}
	}
	client := leakClient(t, "https://ablo.test", answering(echo(200, `{"data":{"id":"a","note":"KEY"},"stamp":1}`)))
	if row, err := ablo.NewModel[leakRow](client, "rows").Get(t.Context(), "a"); err != nil || row.Data.Note != leakKey {
		t.Errorf("the row became %+v: %v", row, err)
	}
}

func TestMockActivatedLaterIsObeyed(t *testing.T) {
	through := answering(httpmock.NewErrorResponder(errors.New("the mock was bypassed")))
	rows := ablo.NewModel[leakRow](leakClient(t, "https://ablo.test", through), "rows")
	httpmock.ActivateNonDefault(through)
	defer httpmock.DeactivateAndReset()
	httpmock.RegisterNoResponder(httpmock.NewStringResponder(200, `{"data":{"id":"a"},"stamp":1}`))
	if _, err := rows.Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
}

func TestDerivedClientClaimsThroughItsOwnTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		var throughParent atomic.Int32
		parent := leakClient(t, "https://ablo.test", answering(func(req *http.Request) (*http.Response, error) {
			throughParent.Add(1)
			return sim.RoundTrip(req)
		}))
		parent, _ = parent.With(ablo.WithAPIKey(ablotest.APIKey))
		child, _ := parent.With(ablo.WithHTTPClient(&http.Client{Transport: sim}))
		ours, theirs := ablo.NewModel[leakRow](child, "rows"), ablo.NewModel[leakRow](parent, "rows")
		if _, err := theirs.Create(t.Context(), leakRow{ID: "a"}); err != nil {
			t.Fatal(err)
		}
		first, err := theirs.Claim(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		_ = first.Release()

		throughParent.Store(0)
		claim, err := ours.Claim(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		defer claim.Release()
		time.Sleep(61 * time.Minute) // past the life of the minted key
		if n, lost := throughParent.Load(), context.Cause(claim.Context()); n != 0 || lost != nil {
			t.Errorf("%d requests went through the parent; claim lost: %v", n, lost)
		}
		if _, err := theirs.TryClaim(t.Context(), "a"); !errors.Is(err, ablo.ErrClaimed) {
			t.Errorf("the parent's claim on the held row: %v", err)
		}
	})
}

func TestEchoedKeyIsHiddenWhenItsPunctuationIsEscaped(t *testing.T) {
	for _, pieces := range [][]string{{"sk_test_0123456789ab", "cdefghijklmnopqr"}, {"sk_A1b2", "C3d4e5", "F6g7h8", "J9k0m1"}} {
		for _, slash := range []string{`\/`, `\u002f`, "%2F", "&#47;"} {
			echo := strings.Join(pieces, slash)
			refusal := httpmock.NewStringResponder(400, `{"code":"bad","message":"`+echo+`"}`).HeaderSet(http.Header{"X-Echo": {echo}})
			client, _ := leakClient(t, "https://ablo.test", answering(refusal)).With(ablo.WithAPIKey(strings.Join(pieces, "/")))
			var response ablo.Response
			_, err := ablo.NewModel[leakRow](client, "rows").Get(t.Context(), "a", ablo.Capture(&response))
			shown := fmt.Sprintf("%+v %+v", err, response)
			if !strings.Contains(shown, "[redacted]") || slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(shown, piece) }) {
				t.Errorf("%s: %s", slash, shown)
			}
		}
	}
}

func TestKeyInARowThatDoesNotFitIsHidden(t *testing.T) {
	type dated struct {
		At time.Time `json:"at"`
	}
	reply := httpmock.NewStringResponder(200, `{"data":{"id":"a","at":"`+leakKey+`"},"stamp":1}`)
	_, err := ablo.NewModel[dated](leakClient(t, "https://ablo.test", answering(reply)), "rows").Get(t.Context(), "a")
	misfit, ok := errors.AsType[*ablo.RowError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	if shown := fmt.Sprintf("%+v %+v", err, misfit.Err); misfit.Field != "at" || strings.Contains(shown, leakKey) {
		t.Error(shown)
	}
}
