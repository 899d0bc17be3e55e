package ablo_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// observed is a client whose observations and log are kept. Its one row has an id and a value that neither may show.
type observed struct {
	*testing.T
	sim    *ablotest.Server
	client *ablo.Client
	tasks  *ablo.Model[ablo.Fields]
	log    strings.Builder

	mu   sync.Mutex
	seen []ablo.Observation
}

const observedRow = "private-id"

func observing(t *testing.T, test func(*observed), opts ...ablotest.Option) {
	synctest.Test(t, func(t *testing.T) {
		o := &observed{T: t, sim: ablotest.New(opts...)}
		o.sim.Seed("tasks", ablo.Fields{"id": observedRow, "note": "private note"})
		keep := func(_ context.Context, seen ablo.Observation) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.seen = append(o.seen, seen)
			if text := fmt.Sprint(seen); strings.Contains(text, "private") {
				t.Errorf("an observation shows a row: %s", text)
			}
		}
		o.client = o.sim.Client(ablo.WithObserver(ablo.Observer{Observe: keep}), ablo.WithLogger(slog.New(slog.NewTextHandler(&o.log, nil))))
		o.tasks = ablo.NewModel[ablo.Fields](o.client, "tasks")
		test(o)
	})
}

func (o *observed) last(kind ablo.ObservationKind) (last ablo.Observation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, seen := range o.seen {
		if seen.Kind == kind {
			last = seen
		}
	}
	return last
}

func (o *observed) want(want string, got ...any) {
	o.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		o.Errorf("got %q, want %q", text, want)
	}
}

func (o *observed) wantLogged(line string) {
	o.Helper()
	if !strings.Contains(o.log.String(), line) {
		o.Errorf("the log lacks %s:\n%s", line, &o.log)
	}
}

func TestObserverSeesOutcomes(t *testing.T) {
	observing(t, func(o *observed) {
		update := func(id string) ablo.Observation {
			_, _ = o.tasks.Update(o.Context(), id, ablo.Fields{"note": "private"})
			return o.last(ablo.ObservedRequest)
		}
		o.sim.Inject(ablotest.Fault{Status: 503, Times: 1})
		seen := update(observedRow)
		o.want("PATCH /v1/models/{model}/{id} tasks applied 2 200 true", seen.Operation, seen.Model, seen.Outcome, seen.Attempts, seen.Status, seen.RequestID != "")
		o.want("http_503", o.last(ablo.ObservedRetry).Code)

		seen = update("private-missing")
		o.want("not applied entity_not_found", seen.Outcome, seen.Code)

		o.sim.Inject(ablotest.Fault{LoseReply: true})
		seen = update(observedRow)
		o.want("unknown failed", seen.Outcome, seen.Code)
		o.wantLogged(`level=ERROR msg="ablo: outcome unknown"`)
	})
}

func TestObserverSeesRateLimitWait(t *testing.T) {
	observing(t, func(o *observed) {
		began := time.Now()
		for range 5 {
			_, _ = o.tasks.Get(o.Context(), observedRow)
		}
		var waited time.Duration
		for _, seen := range o.seen {
			waited += seen.RateLimitWait
		}
		o.want("true true", waited > 0, waited == time.Since(began))
	}, ablotest.WithRateLimit(2, 10*time.Second))
}

func TestObserverSeesRounds(t *testing.T) {
	observing(t, func(o *observed) {
		rival, runs := ablo.NewModel[ablo.Fields](o.sim.Client(), "tasks"), 0
		_, err := o.tasks.Modify(o.Context(), observedRow, func(row *ablo.Fields) (err error) {
			runs++
			(*row)["note"] = "private edit"
			if runs < 20 {
				_, err = rival.Update(o.Context(), observedRow, ablo.Fields{"note": fmt.Sprint(runs)})
			}
			return err
		})
		seen := o.last(ablo.ObservedRounds)
		o.want("<nil> Modify tasks applied 20", err, seen.Operation, seen.Model, seen.Outcome, seen.Rounds)
		o.wantLogged(`level=WARN msg="ablo: many rounds"`)
	})
}

func TestObserverSeesPanic(t *testing.T) {
	observing(t, func(o *observed) {
		defer func() { o.want("private panic", recover(), o.last(ablo.ObservedRounds).Code) }()
		_, _ = o.client.Transact(o.Context(), func(context.Context, *ablo.Tx) error { panic("private") })
	})
}

func TestObserverSeesClaims(t *testing.T) {
	observing(t, func(o *observed) {
		for _, lost := range []bool{false, true} {
			claim, err := o.tasks.Claim(o.Context(), observedRow)
			if err != nil {
				o.Fatal(err)
			}
			if lost {
				o.sim.ExpireClaim("tasks", observedRow)
				time.Sleep(time.Hour)
			}
			_ = claim.Release()
			o.want(fmt.Sprint("tasks ", lost), o.last(ablo.ObservedClaimGranted).Model, o.last(ablo.ObservedClaimLost).Duration > 0)
		}
		o.wantLogged(`level=WARN msg="ablo: claim lost" model=tasks`)
	})
}

func TestObserverSeesFeedLag(t *testing.T) {
	observing(t, func(o *observed) {
		_, _ = o.tasks.Update(o.Context(), observedRow, ablo.Fields{"note": "private"})
		time.Sleep(time.Minute)
		for _, err := range o.tasks.Watch(o.Context(), ablo.FromBeginning()) {
			o.want("<nil>", err)
			break
		}
		o.want("1m0s", o.last(ablo.ObservedFeedLag).Duration)
	})
}

func TestObserverNamesEveryRoute(t *testing.T) {
	spec, err := os.ReadFile("api/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	observing(t, func(o *observed) {
		o.sim.Inject(ablotest.Fault{Status: 400})
		client, _ := o.client.With(ablo.WithBaseURL("http://localhost"))
		get := func(path string) string {
			req, _ := http.NewRequestWithContext(o.Context(), http.MethodGet, "http://localhost/api"+path, nil)
			if resp, err := client.Do(req); err == nil {
				_ = resp.Body.Close()
			}
			return o.last(ablo.ObservedRequest).Operation
		}
		for _, route := range regexp.MustCompile(`(?m)^  (/\S+):`).FindAllStringSubmatch(string(spec), -1) {
			o.want("GET "+route[1], get(strings.NewReplacer("{", "", "}", "").Replace(route[1])))
		}
		o.want("GET", get("/v1/new/private-id"))
	})
}
