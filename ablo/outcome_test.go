package ablo_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// lostCreate applies a create, and returns the unknown outcome of its lost reply.
func lostCreate(t *testing.T, sim *ablotest.Server, opts ...ablo.Option) *ablo.UnknownOutcomeError {
	t.Helper()
	sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/", LoseReply: true, Times: 1})
	_, err := counters(sim, append(opts, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))...).Create(t.Context(), counter{Count: 1})
	unknown, ok := errors.AsType[*ablo.UnknownOutcomeError](err)
	if !ok {
		t.Fatal(err)
	}
	return unknown
}

func TestBadlyResumedCallStaysUnknown(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		unknown := lostCreate(t, sim)
		ctx, resume, other := t.Context(), ablo.Resume(unknown), ablo.IdempotencyKey("other")
		rows, loose := counters(sim), ablo.NewModel[ablo.Fields](sim.Client(), "counters")
		errOf := func(_ any, err error) error { return err }
		twice := []ablo.Op{rows.CreateOp(counter{ID: "c"}), rows.CreateOp(counter{ID: "c"})}
		for i, err := range []error{
			errOf(rows.Create(ctx, counter{Count: 1}, resume, other)),
			errOf(rows.Create(ctx, counter{Count: 1}, other, resume)),
			errOf(counters(sim, ablo.WithAPIKey("sk_other")).Create(ctx, counter{Count: 1}, resume)),
			errOf(rows.Modify(ctx, "c", increment, resume, other)),
			errOf(loose.Create(ctx, ablo.Fields{"count": math.NaN()}, resume)),
			errOf(loose.Update(ctx, "c", nil, resume)),
			errOf(loose.Delete(ctx, "", resume)),
			errOf(sim.Client().Commit(ctx, nil, resume)),
			errOf(sim.Client().Commit(ctx, twice, resume)),
		} {
			if still, ok := errors.AsType[*ablo.UnknownOutcomeError](err); !ok || still.IdempotencyKey != unknown.IdempotencyKey || !still.CanResume() {
				t.Errorf("call %d gave %v", i, err)
			}
		}
		if sim.RequestCount() != 1 {
			t.Errorf("sent %d requests", sim.RequestCount())
		}
	})
}

func TestUnknownOutcomeResumesFromJSON(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sourceOf := func(key string) ablo.Option {
			return ablo.WithCredentialSource(func(context.Context) (string, time.Time, error) { return key, time.Time{}, nil })
		}
		unknown := lostCreate(t, sim, sourceOf("sk_first"))
		stored, err := json.Marshal(unknown)
		var loaded *ablo.UnknownOutcomeError
		if err = errors.Join(err, json.Unmarshal(stored, &loaded)); err != nil || loaded.Error() != unknown.Error() || bytes.Contains(stored, []byte("sk_first")) {
			t.Fatalf("%s reads as %v (%v)", stored, loaded, err)
		}
		// Another API key may be another participant, for whom the idempotency key is new.
		_, err = counters(sim, sourceOf("sk_second")).Create(t.Context(), counter{Count: 1}, ablo.Resume(loaded))
		wantIs(t, err, ablo.ErrOutcomeUnknown)
		_, err = counters(sim, ablo.WithAPIKey("sk_second")).Create(t.Context(), counter{Count: 1}, ablo.Resume(loaded))
		wantIs(t, err, ablo.ErrOutcomeUnknown)
		_, err = counters(sim, sourceOf("sk_first")).Create(t.Context(), counter{Count: 1}, ablo.Resume(loaded))
		if wantIs(t, err, nil); len(sim.Rows("counters")) != 1 {
			t.Errorf("stored %v", sim.Rows("counters"))
		}
	})
}

func TestAnotherCallsOutcomeIsNotTakenForThisOnes(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		rows := counters(sim)
		for _, theirs := range []error{ablo.ErrAlreadyApplied, ablo.ErrPartlyApplied, ablo.ErrKeyReused, lostCreate(t, sim)} {
			own := fmt.Errorf("%w: %w", io.EOF, theirs)
			_, modified := rows.Modify(t.Context(), "c", func(*counter) error { return own })
			transacted := transactUnder(t, sim, "k", func(context.Context, ablo.TxModel[counter]) error { return own })
			_, imported := rows.Import(t.Context(), "load", func(yield func(counter, error) bool) { yield(counter{}, own) })
			ended, end := context.WithCancelCause(t.Context())
			end(own)
			_, cancelled := rows.Delete(ended, "c")
			for _, err := range []error{modified, transacted, imported, cancelled} {
				_, resumable := errors.AsType[*ablo.UnknownOutcomeError](err)
				if ablo.OutcomeOf(err) != ablo.NotApplied || errors.Is(err, ablo.ErrKeyReused) || resumable || !errors.Is(err, io.EOF) {
					t.Errorf("%v is %s", err, ablo.OutcomeOf(err))
				}
			}
		}
		if _, err := rows.Modify(t.Context(), "c", func(*counter) error { return io.EOF }); err != io.EOF { //nolint:errorlint // identity is the point
			t.Errorf("an ordinary error came back as %#v", err)
		}

		_, missing := rows.Get(t.Context(), "missing")
		ended, end := context.WithCancelCause(t.Context())
		end(missing)
		if _, err := rows.Get(ended, "c"); errors.Is(err, ablo.ErrNotFound) {
			t.Errorf("a row that is there gives %v", err)
		}
	})
}

func TestWriteThatBypassesItsTransactionIsRefused(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "c"})
		rows := counters(sim)
		for name, write := range map[string]func(context.Context) (any, error){
			"Modify": func(ctx context.Context) (any, error) { return rows.Modify(ctx, "c", increment) },
			"Update": func(ctx context.Context) (any, error) { return rows.Update(ctx, "c", ablo.Fields{"count": 1}) },
			"Create": func(ctx context.Context) (any, error) { return rows.Create(ctx, counter{}) },
			"Commit": func(ctx context.Context) (any, error) { return sim.Client().Commit(ctx, []ablo.Op{rows.DeleteOp("c")}) },
			"Import": func(ctx context.Context) (any, error) {
				return rows.Import(ctx, "load", func(func(counter, error) bool) {})
			},
		} {
			err := transactUnder(t, sim, name, func(ctx context.Context, inside ablo.TxModel[counter]) error {
				_, err := write(ctx)
				wantIs(t, err, ablo.ErrInvalid)
				return inside.Modify(ctx, "c", increment) // the refusal dooms this too
			})
			if wantIs(t, err, ablo.ErrInvalid); storedCount(sim, "c") != 0 || len(sim.Rows("counters")) != 1 {
				t.Errorf("%s stored %v", name, sim.Rows("counters"))
			}
		}
	})
}

func TestNilOptionsDoNothing(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		rows := counters(sim, nil)
		_, err := rows.Create(t.Context(), counter{ID: "c"}, nil, ablo.Capture(nil))
		wantIs(t, err, nil)
		_, err = rows.Get(t.Context(), "c", nil)
		wantIs(t, err, nil)
		wantIs(t, rows.WithClaim(t.Context(), "c", func(context.Context, *ablo.Claim[counter]) error { return nil }, nil), nil)
	})
}
