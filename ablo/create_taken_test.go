package ablo_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// waysToCreate add the counter "c" through each call that can.
var waysToCreate = map[string]func(context.Context, *ablo.Client, counter, ...ablo.WriteOption) error{
	"Create": func(ctx context.Context, c *ablo.Client, row counter, opts ...ablo.WriteOption) error {
		_, err := ablo.NewModel[counter](c, "counters").Create(ctx, row, opts...)
		return err
	},
	"Commit": func(ctx context.Context, c *ablo.Client, row counter, opts ...ablo.WriteOption) error {
		rows := ablo.NewModel[counter](c, "counters")
		_, err := c.Commit(ctx, []ablo.Op{rows.CreateOp(counter{ID: "other"}), rows.CreateOp(row)}, opts...)
		return err
	},
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func TestCreatingATakenIDGivesErrExists(t *testing.T) {
	for name, create := range waysToCreate {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				// The row is still queued, so reads do not show it yet.
				wantIs(t, waysToCreate["Create"](t.Context(), sim.Client(), counter{"c", 1}, ablo.AcceptQueued()), nil)
				for _, opts := range [][]ablo.WriteOption{nil, {ablo.IdempotencyKey("k")}, {ablo.ReadAt(1000)}, {ablo.OnStale(ablo.Overwrite)}} {
					wantIs(t, create(t.Context(), sim.Client(), counter{"c", 2}, opts...), ablo.ErrExists)
				}
				if rows := sim.Rows("counters"); len(rows) != 1 || storedCount(sim, "c") != 1 {
					t.Errorf("stored %v", rows)
				}
			}, ablotest.WithConfirmationLag(time.Second))
		})
	}
}

func TestDeletedIDIsFreeAndItsCreateIsReplayed(t *testing.T) {
	for name, create := range waysToCreate {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				sim.Seed("counters", counter{"c", 1})
				_, err := counters(sim).Delete(t.Context(), "c")
				wantIs(t, err, nil)
				key := ablo.IdempotencyKey("k")
				wantIs(t, create(t.Context(), sim.Client(), counter{"c", 2}, key), nil)
				wantIs(t, create(t.Context(), sim.Client(), counter{"c", 2}, key), nil)
				wantIs(t, create(t.Context(), sim.Client(), counter{"c", 3}, key), ablo.ErrKeyReused)
				if sim.Applied("k") != 1 || storedCount(sim, "c") != 2 {
					t.Errorf("applied %d times, stored %v", sim.Applied("k"), sim.Rows("counters"))
				}
			})
		})
	}
}

func TestCreateKeepsTheCallersOwnGuard(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{"parent", 1})
		rows := counters(sim)
		_, err := rows.Create(t.Context(), counter{ID: "c"}, ablo.Reads(rows.Premise("parent").At(0)))
		if wantIs(t, err, ablo.ErrStale); sim.RequestCount() != 1 {
			t.Errorf("sent %d requests", sim.RequestCount())
		}
	})
}

func TestCommitMayDeleteAndCreateARowButNotCreateItTwice(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{"c", 1})
		rows := counters(sim)
		_, err := sim.Client().Commit(t.Context(), []ablo.Op{rows.DeleteOp("c"), rows.CreateOp(counter{"c", 2})})
		wantIs(t, err, nil)
		_, err = sim.Client().Commit(t.Context(), []ablo.Op{rows.CreateOp(counter{"d", 1}), rows.CreateOp(counter{"d", 2})})
		if wantIs(t, err, ablo.ErrExists); storedCount(sim, "c") != 2 || len(sim.Rows("counters")) != 1 {
			t.Errorf("stored %v", sim.Rows("counters"))
		}
	})
}

func TestImportOfATakenIDLeavesItsChunkOut(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{"c", 1})
		report, err := counters(sim).Import(t.Context(), "load", func(yield func(counter, error) bool) {
			_ = yield(counter{"b", 2}, nil) && yield(counter{"c", 2}, nil)
		})
		if wantIs(t, err, ablo.ErrExists); report.Written != 0 || len(sim.Rows("counters")) != 1 {
			t.Errorf("reported %+v, stored %v", report, sim.Rows("counters"))
		}
	})
}

// sendAsV010 makes a request with the bytes that v0.1.0 sent.
func sendAsV010(t *testing.T, sim *ablotest.Server, path, key, body string) {
	t.Helper()
	req := httptest.NewRequest(http.MethodPost, "/api/v1/"+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+ablotest.APIKey)
	req.Header.Set("Idempotency-Key", key)
	reply := httptest.NewRecorder()
	if sim.ServeHTTP(reply, req); reply.Code != http.StatusOK {
		t.Fatal(reply.Body)
	}
}

func TestCreateThatV010MadeIsReplayed(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sendAsV010(t, sim, "models/counters", "k", `{"data":{"count":1},"id":"c","idempotencyKey":"k"}`)
		_, err := counters(sim).Create(t.Context(), counter{"c", 1}, ablo.IdempotencyKey("k"))
		wantIs(t, err, nil)
	})
}

func TestTakenIDGivesErrExistsWhicheverReplyIsLost(t *testing.T) {
	for seed := range uint64(20) {
		onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
			sim.Seed("counters", counter{"c", 1})
			sim.Inject(ablotest.Fault{LoseReply: true, Chance: 0.4})
			for _, create := range waysToCreate {
				wantIs(t, create(t.Context(), sim.Client(), counter{"c", 2}), ablo.ErrExists)
			}
		}, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSeed(seed))
	}
}
