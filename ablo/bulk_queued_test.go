package ablo_test

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestBulkWorkWaitsForTheLagOnlyOnce(t *testing.T) {
	const lag = 5 * time.Second // a commit takes from half of this to one and a half times as long
	for name, work := range map[string]func(*testing.T, bulkWorld){
		"many rows, some missing": func(t *testing.T, w bulkWorld) {
			for i := range 5000 {
				w.Add(w.set(i+i%500/499*5000, 1))
			}
			w.wantClose(t, ablo.PartlyApplied)
			if got := w.Progress(); got != (ablo.BulkProgress{Added: 5000, Applied: 4990, NotApplied: 10}) {
				t.Errorf("got %+v", got)
			}
			w.wantN(t, 4998, 1)
		},
		"one row": func(t *testing.T, w bulkWorld) {
			for n := range 20 {
				w.Add(w.set(0, n+1).Where(ablo.Fields{"n": n}))
			}
			time.Sleep(lag / 2)
			if got := w.Progress(); got.Applied > 0 {
				t.Errorf("got %+v before any confirmation", got)
			}
			w.wantClose(t, ablo.Applied)
			w.wantN(t, 0, 20)
		},
		"import": func(t *testing.T, w bulkWorld) {
			start := time.Now()
			_, err := w.parcels.Import(t.Context(), "load", numbered(5000), ablo.ImportInFlight(1), ablo.OnImportProgress(func(p ablo.ImportProgress) {
				if time.Since(start) < lag/2 {
					t.Errorf("got %+v before any confirmation", p)
				}
			}))
			if rows := len(w.sim.Rows("parcels")); err != nil || rows != 10_000 {
				t.Errorf("got %d rows and %v", rows, err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newBulkWorld(t.Context(), 5000, ablotest.WithConnectedDatabase(lag))
				w.sim.Inject(ablotest.Fault{Delay: 40 * time.Millisecond})
				start := time.Now()
				work(t, w)
				if took := time.Since(start); took < lag/2 || took >= 2*lag {
					t.Errorf("took %v", took)
				}
			})
		})
	}
}

func TestBulkWriterSendsAGuardOnlyOnceItsRowIsConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newBulkWorld(t.Context(), 1, ablotest.WithConnectedDatabase(time.Second))
		w.Add(w.set(0, 1))
		wantPending(t, ablo.ErrStale, w.Add(w.set(0, 2).ReadAt(1)))
		if got := w.Progress(); got.Applied != 1 {
			t.Errorf("got %+v", got)
		}
		w.wantClose(t, ablo.PartlyApplied)
	})
}

func TestBulkWriterSettlesSeveralQueuedCommitsOfOneRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newBulkWorld(t.Context(), 1, ablotest.WithConnectedDatabase(time.Hour))
		all := []*ablo.Pending{w.Add(w.set(0, 1)), w.Add(w.set(0, 2)), w.Add(w.set(0, 3))}
		wantPending(t, ablo.ErrOutcomeUnknown, all...)
		time.Sleep(2 * time.Hour)
		if err := w.Settle(t.Context()); err != nil {
			t.Fatal(err)
		}
		w.wantClose(t, ablo.Applied)
		w.wantN(t, 0, 3)
	})
}

func TestManyLateChunksAreNotConfirmedOneByOne(t *testing.T) {
	for seed := range uint64(4) {
		onNewest(t, func(t *testing.T, sim *ablotest.Server) {
			sim.Inject(ablotest.Fault{Delay: 40 * time.Millisecond})
			start := time.Now()
			mustImport(t, sim, numbered(10_000))
			if took := time.Since(start); took > 2500*time.Millisecond {
				t.Errorf("seed %d took %v", seed, took)
			}
		}, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSeed(seed))
	}
}

// queuesThenRefuses calls the first commit queued without applying it, and refuses every later request under its key.
type queuesThenRefuses struct {
	http.RoundTripper
	once sync.Once
	key  string
}

func (s *queuesThenRefuses) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost {
		return s.RoundTripper.RoundTrip(req)
	}
	key, first := req.Header.Get("Idempotency-Key"), false
	s.once.Do(func() { s.key, first = key, true })
	switch {
	case first:
		return httpmock.NewStringResponse(200, `{"status":"queued","clientTxId":"`+key+`","correlationId":"c1"}`), nil
	case key == s.key:
		time.Sleep(10 * time.Second) // long enough for the next commit to overtake this one
		return httpmock.NewStringResponse(404, `{"code":"entity_not_found","message":"no such row"}`), nil
	}
	return s.RoundTripper.RoundTrip(req)
}

func TestBulkWriterLeavesUnknownACommitThatIsRefusedAfterItWasQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newBulkWorld(t.Context(), 1, ablotest.WithConnectedDatabase(time.Second))
		w.wantClose(t, ablo.Applied)
		server := &queuesThenRefuses{RoundTripper: w.sim}
		w.BulkWriter = w.sim.Client(ablo.WithHTTPClient(&http.Client{Transport: server})).BulkWriter(t.Context())
		first := w.Add(w.set(0, 1))
		synctest.Wait()
		wantPending(t, nil, w.Add(w.set(0, 2)))
		wantPending(t, ablo.ErrOutcomeUnknown, first)
		wantIs(t, w.Settle(t.Context()), ablo.ErrOutcomeUnknown)
		w.wantN(t, 0, 2)
		_ = w.Close()
	})
}
