package ablo_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// rewritten is a simulator whose replies pass through a function.
type rewritten struct {
	sim     *ablotest.Server
	rewrite func(req *http.Request, status int, body string) (int, string)
}

func (r rewritten) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.sim.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	status, text := r.rewrite(req, resp.StatusCode, string(body))
	return &http.Response{StatusCode: status, Header: resp.Header, Body: io.NopCloser(strings.NewReader(text))}, err
}

func (r rewritten) client() *ablo.Client {
	return r.sim.Client(ablo.WithHTTPClient(&http.Client{Transport: r}))
}

func TestRedeliveryIsNotStaleByItsOwnChange(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("tickets", ticket{ID: "a"}, ticket{ID: "b"})
	seen := map[string]bool{}
	client := rewritten{sim, func(req *http.Request, status int, body string) (int, string) {
		key := req.Header.Get("Idempotency-Key")
		if key != "" && seen[key] { // this server checks guards before it replays
			return http.StatusConflict, `{"code":"stale_context"}`
		}
		seen[key] = true
		return status, body
	}}.client()
	tickets, set := ablo.NewModel[ticket](client, "tickets"), ablo.Fields{"status": "done"}

	for _, want := range []error{nil, ablo.ErrOutcomeUnknown} {
		if _, err := tickets.Update(t.Context(), "a", set, ablo.ReadAt(2), ablo.IdempotencyKey("update")); !errors.Is(err, want) {
			t.Errorf("Update gave %v, want %v", err, want)
		}
		if _, err := client.Commit(t.Context(), []ablo.Op{tickets.UpdateOp("b", set).ReadAt(2)}, ablo.IdempotencyKey("commit")); !errors.Is(err, want) {
			t.Errorf("Commit gave %v, want %v", err, want)
		}
	}
	if _, err := tickets.Update(t.Context(), "a", set, ablo.ReadAt(2), ablo.IdempotencyKey("late")); !errors.Is(err, ablo.ErrStale) {
		t.Errorf("a write that is truly stale gave %v", err)
	}
}

func TestRedeliveredNullWhereIsUnknownIfTheRecordHasNoGuards(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("tickets", ablo.Fields{"id": "a", "owner": nil})
	client := rewritten{sim, func(_ *http.Request, status int, body string) (int, string) {
		return status, strings.Replace(body, `"reads":`, `"omitted":`, 1)
	}}.client()
	take := ablo.NewModel[ticket](client, "tickets").UpdateOp("a", ablo.Fields{"owner": "me"}).Where(ablo.Fields{"owner": nil})

	for _, want := range []error{nil, ablo.ErrOutcomeUnknown} {
		if _, err := client.Commit(t.Context(), []ablo.Op{take}, ablo.IdempotencyKey("take")); !errors.Is(err, want) {
			t.Errorf("Commit gave %v, want %v", err, want)
		}
	}
}
