package ablo_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestDatabaseID(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		r, rows := claimRig{T: t, sim: sim}, counters(sim)
		create := func(count int, opts ...ablo.WriteOption) string {
			t.Helper()
			receipt, err := rows.Create(t.Context(), counter{Count: count}, append(opts, ablo.DatabaseID())...)
			r.is(err, nil)
			r.equal("the count of row "+receipt.RowID, storedCount(sim, receipt.RowID), count)
			return receipt.RowID
		}
		if errOnly(rows.Create(t.Context(), counter{Count: 9})) == nil {
			t.Error("the table took a UUID")
		}
		r.equal("the first id", create(1), "1")
		sim.Inject(ablotest.Fault{Route: commitRoute, LoseReply: true, Times: 1})
		r.equal("after a lost reply", create(2, ablo.IdempotencyKey("k")), "2")
		keep := func(*counter) error { return nil }
		r.is(errOnly(rows.Modify(t.Context(), "1", keep, ablo.IdempotencyKey("job"))), nil)
		r.is(errOnly(rows.Modify(t.Context(), "1", keep, ablo.IdempotencyKey("job"))), ablo.ErrAlreadyApplied)
		sim.Inject(ablotest.Fault{Route: "GET /api/v1/commits/", Status: 200, Body: "null"})
		r.equal("a redelivery that only the log can answer", create(2, ablo.IdempotencyKey("k")), "2")
		r.equal("rows", len(sim.Rows("counters")), 2)
		r.is(errOnly(rows.Create(t.Context(), counter{ID: "7"}, ablo.DatabaseID())), ablo.ErrInvalid)
		r.is(errOnly(rows.Client().Commit(t.Context(), []ablo.Op{rows.CreateOp(counter{})}, ablo.DatabaseID())), ablo.ErrInvalid)
	}, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSchema(ablotest.Model{Key: "counters", Identity: true}))
}

func TestLeaseTransact(t *testing.T) {
	onDesk(t, "creates its row, and writes only while it stands", func(d desk) {
		held, err := d.mine.Lease(d.Context(), "new")
		d.is(err, nil)
		defer held.Release()
		under := func(work func(context.Context, ablo.TxModel[ticket]) error) error {
			return errOnly(held.Transact(d.Context(), func(ctx context.Context, tx *ablo.Tx) error { return work(ctx, d.mine.In(tx)) }))
		}
		finishB := func(ctx context.Context, rows ablo.TxModel[ticket]) error { return rows.Modify(ctx, "b", finishTicket) }
		createOrFinish := func(ctx context.Context, rows ablo.TxModel[ticket]) error {
			if err := rows.Modify(ctx, "new", finishTicket); !errors.Is(err, ablo.ErrNotFound) {
				return err
			}
			return errOnly(rows.Create(ticket{ID: "new", Status: "todo"}))
		}
		d.is(under(finishB), ablo.ErrInvalid)
		d.is(under(createOrFinish), nil)
		d.is(under(createOrFinish), nil)
		d.is(under(finishB), nil)
		d.sim.ExpireClaim("tickets", "new")
		d.is(under(finishB), ablo.ErrClaimLost)
		d.want("new", "done 100")
		d.want("b", "done 100")
	})
}

func TestErrorLineNamesTheKeyAndTheRow(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
		var log bytes.Buffer
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}), ablo.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))))
		sim.Inject(ablotest.Fault{LoseReply: true})
		set := ablo.Fields{"note": "private"}
		_, _ = rows.Update(t.Context(), "c", set, ablo.IdempotencyKey("k1"))
		_, _ = rows.Client().Commit(t.Context(), []ablo.Op{rows.UpdateOp("c", set)}, ablo.IdempotencyKey("k2"))
		for _, want := range []string{"idempotency_key=k1", "row=c", "idempotency_key=k2", "rows=[counters/c]", "resume_before="} {
			if !strings.Contains(log.String(), want) || strings.Contains(log.String(), "private") {
				t.Errorf("want %s and no data in:\n%s", want, &log)
			}
		}
	})
}

func TestEveryErrorLineOfATransactionNamesItsRows(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
		var log bytes.Buffer
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}), ablo.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))))
		sim.Inject(ablotest.Fault{Route: "POST /api/v1/commits", LoseReply: true})
		_, err := rows.Client().Transact(t.Context(), func(_ context.Context, tx *ablo.Tx) error {
			return rows.In(tx).Update("c", ablo.Fields{"note": "private"})
		})
		wantIs(t, err, ablo.ErrOutcomeUnknown)
		if !strings.Contains(log.String(), "operation=Transact") {
			t.Errorf("no line for the call in:\n%s", &log)
		}
		for line := range strings.Lines(log.String()) {
			if !strings.Contains(line, "rows=[counters/c]") {
				t.Errorf("no row in: %s", line)
			}
		}
	})
}

func TestErrorLineUnderAClaimNamesTheRowAndOffersNoResume(t *testing.T) {
	onSharedRow(t, func(t *testing.T, sim *ablotest.Server, _ *ablo.Model[counter]) {
		var log bytes.Buffer
		rows := counters(sim, ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}), ablo.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))))
		claim := granted(rows.Claim(t.Context(), "c"))
		defer claim.Release()
		sim.Inject(ablotest.Fault{Route: commitRoute, LoseReply: true, Times: 1})
		_, err := claim.Transact(t.Context(), func(_ context.Context, tx *ablo.Tx) error { return rows.In(tx).Update("c", ablo.Fields{"note": "x"}) })
		wantIs(t, err, ablo.ErrOutcomeUnknown)
		if !strings.Contains(log.String(), "row=c") || strings.Contains(log.String(), "resume_before") {
			t.Errorf("want the row and no resume_before in:\n%s", &log)
		}
	})
}

func TestCallbackErrorDoesNotShowAnotherCallsOutcome(t *testing.T) {
	onSharedRow(t, func(t *testing.T, _ *ablotest.Server, rows *ablo.Model[counter]) {
		other := &ablo.UnknownOutcomeError{IdempotencyKey: "other", Err: errors.New("connection reset")}
		_, err := rows.Modify(t.Context(), "c", func(*counter) error { return fmt.Errorf("audit: %w", other) })
		if ablo.OutcomeOf(err) != ablo.NotApplied || !strings.HasPrefix(err.Error(), "audit: ") || strings.HasPrefix(err.Error(), "audit: outcome unknown") {
			t.Errorf("got %v: %v", ablo.OutcomeOf(err), err)
		}
	})
}
