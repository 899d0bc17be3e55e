package ablo_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

var errCallersBug = errors.New("a bug in the caller's code")

func wantCallersPanic(t *testing.T, what string, call func()) {
	t.Helper()
	defer func() {
		if got := recover(); got != any(errCallersBug) {
			t.Errorf("%s: recovered %v, want the original value", what, got)
		}
	}()
	call()
}

type panickingRow struct {
	ID string `json:"id"`
}

func (*panickingRow) UnmarshalJSON([]byte) error { panic(errCallersBug) }

// panickingLink panics on the requests whose method and path hold its trigger.
type panickingLink struct {
	server  http.RoundTripper
	trigger atomic.Pointer[string]
	panics  atomic.Int32
}

func (l *panickingLink) RoundTrip(req *http.Request) (*http.Response, error) {
	if trigger := l.trigger.Load(); trigger != nil && strings.Contains(req.Method+" "+req.URL.Path, *trigger) {
		l.panics.Add(1)
		panic(errCallersBug)
	}
	return l.server.RoundTrip(req)
}

func overPanickingLink(sim *ablotest.Server) (*ablo.Model[counter], *panickingLink) {
	sim.Seed("counters", counter{ID: "1"})
	sim.Seed("counters", counter{ID: "2"})
	link := &panickingLink{server: sim}
	return counters(sim, ablo.WithHTTPClient(&http.Client{Transport: link})), link
}

func TestPanicInUnmarshalJSONReachesTheCaller(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "1"})
		rows := ablo.NewModel[panickingRow](sim.Client(), "counters")
		wantCallersPanic(t, "GetMany", func() { _, _, _ = rows.GetMany(t.Context(), []string{"1", "2"}) })
		wantCallersPanic(t, "Claim", func() { _, _ = rows.Claim(t.Context(), "1") })
		claim, err := counters(sim).TryClaim(t.Context(), "1")
		if err != nil {
			t.Fatalf("the row is still held: %v", err)
		}
		_ = claim.Release()
	})
}

func TestPanicInTheTransportReachesImport(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		model, link := overPanickingLink(sim)
		for stage, method := range map[string]string{"survey": "GET", "flight": "POST"} {
			link.trigger.Store(&method)
			wantCallersPanic(t, stage, func() {
				_, _ = model.Import(t.Context(), "k", func(yield func(counter, error) bool) { yield(counter{ID: "3"}, nil) })
			})
		}
	})
}

func TestPanicInAReleaseReachesTheCallerAndFreesTheLine(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		model, link := overPanickingLink(sim)
		set, err := model.ClaimAll(t.Context(), []string{"1", "2"})
		if err != nil {
			t.Fatal(err)
		}
		link.trigger.Store(new("DELETE"))
		wantCallersPanic(t, "Release", func() { _ = set.Release() })
		link.trigger.Store(nil)
		claim, err := model.Claim(t.Context(), "1", ablo.MaxWait(time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		_ = claim.Release()
	})
}

func TestPanicInAHeartbeatIsAFailedHeartbeat(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		model, link := overPanickingLink(sim)
		for _, ids := range [][]string{{"1", "2"}, {"1"}} { // in a batch, and alone
			set, err := model.ClaimAll(t.Context(), ids)
			if err != nil {
				t.Fatal(err)
			}
			link.panics.Store(0)
			link.trigger.Store(new("heartbeat"))
			<-set.Context().Done()
			if cause := context.Cause(set.Context()); !errors.Is(cause, ablo.ErrClaimLost) || link.panics.Load() < 2 {
				t.Errorf("%v: ended with %v after %d heartbeats, want a loss after several", ids, cause, link.panics.Load())
			}
			link.trigger.Store(nil)
			_ = set.Release()
		}
	})
}

func TestPanicInTheCredentialSourceReachesTheCaller(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		model := counters(sim, ablo.WithCredentialSource(func(context.Context) (string, time.Time, error) { panic(errCallersBug) }))
		wantCallersPanic(t, "Get", func() { _, _ = model.Get(t.Context(), "1") })
		wantCallersPanic(t, "GetMany", func() { _, _, _ = model.GetMany(t.Context(), []string{"1"}) })
		wantCallersPanic(t, "Claim", func() { _, _ = model.Claim(t.Context(), "1") })
	})
}
