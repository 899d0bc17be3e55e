package ablo_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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

func TestRedeliveredCreateIsUnknownIfTheRecordHasNoOperations(t *testing.T) {
	sim := ablotest.New()
	tickets := ablo.NewModel[ticket](rewritten{sim, func(_ *http.Request, status int, body string) (int, string) {
		return status, strings.ReplaceAll(body, `"operations":`, `"omitted":`)
	}}.client(), "tickets")
	sim.Seed("tickets", ticket{ID: "a"}) // an id that has been used makes the first delivery change its guard
	if _, err := tickets.Delete(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}

	for _, want := range []error{nil, ablo.ErrOutcomeUnknown} {
		if _, err := tickets.Create(t.Context(), ticket{ID: "a"}, ablo.IdempotencyKey("create")); !errors.Is(err, want) {
			t.Errorf("Create gave %v, want %v", err, want)
		}
	}
}

func TestResumedTransactStaysUnknownIfTheRecordHasNoTransactionIDs(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("tickets", ticket{ID: "a"})
	client := rewritten{sim, func(_ *http.Request, status int, body string) (int, string) {
		return status, strings.ReplaceAll(body, `"transactionId":`, `"omitted":`)
	}}.client()
	addOne := func(ctx context.Context, tx *ablo.Tx) error {
		return ablo.NewModel[ticket](client, "tickets").In(tx).Modify(ctx, "a", func(t *ticket) error { t.Count++; return nil })
	}
	if _, err := client.Transact(t.Context(), addOne, ablo.IdempotencyKey("add")); err != nil {
		t.Fatal(err)
	}

	earlier := &ablo.UnknownOutcomeError{IdempotencyKey: "add", ResumeBefore: time.Now().Add(time.Hour)}
	if _, err := client.Transact(t.Context(), addOne, ablo.Resume(earlier)); !errors.Is(err, ablo.ErrOutcomeUnknown) {
		t.Errorf("Transact gave %v, want an unknown outcome", err)
	}
}
