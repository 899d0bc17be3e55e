package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// step is the work of a transaction on counters.
type step func(ctx context.Context, rows ablo.TxModel[counter]) error

func transactUnder(t *testing.T, sim *ablotest.Server, key string, work step) error {
	client := sim.Client()
	rows := ablo.NewModel[counter](client, "counters")
	_, err := client.Transact(t.Context(), func(ctx context.Context, tx *ablo.Tx) error { return work(ctx, rows.In(tx)) }, ablo.IdempotencyKey(key))
	return err
}

// adding increments each row.
func adding(ids ...string) step {
	return func(ctx context.Context, rows ablo.TxModel[counter]) error {
		for _, id := range ids {
			if err := rows.Modify(ctx, id, increment); err != nil {
				return err
			}
		}
		return nil
	}
}

// after reads a row, and lets its count choose the work.
func after(id string, choose func(count int) step) step {
	return func(ctx context.Context, rows ablo.TxModel[counter]) error {
		row, err := rows.Get(ctx, id)
		if err != nil {
			return err
		}
		return choose(row.Data.Count)(ctx, rows)
	}
}

func creating(id string) step {
	return func(_ context.Context, rows ablo.TxModel[counter]) error {
		_, err := rows.Create(counter{ID: id})
		return err
	}
}

func TestTransactTellsARedeliveryFromAnotherUseOfItsKey(t *testing.T) {
	var (
		invoice = after("a", func(count int) step {
			return func(ctx context.Context, rows ablo.TxModel[counter]) error {
				return errors.Join(adding("a")(ctx, rows), creating(fmt.Sprint("invoice-", count))(ctx, rows))
			}
		})
		once = after("a", func(count int) step {
			if count > 0 {
				return func(context.Context, ablo.TxModel[counter]) error { return io.EOF }
			}
			return adding("a", "b")
		})
		withSettings = func(id string) step { return after("c", func(int) step { return adding(id) }) }
		deleting     = func(_ context.Context, rows ablo.TxModel[counter]) error { return rows.Delete("a") }
		updating     = func(_ context.Context, rows ablo.TxModel[counter]) error {
			return rows.Update("a", ablo.Fields{"count": 5})
		}
	)
	for name, c := range map[string]struct {
		first, second step
		want          error
	}{
		"the same":              {adding("a", "b"), adding("a", "b"), ablo.ErrAlreadyApplied},
		"an id from a counter":  {invoice, invoice, ablo.ErrAlreadyApplied},
		"gives up once done":    {once, once, ablo.ErrAlreadyApplied},
		"another row":           {adding("a"), adding("b"), ablo.ErrKeyReused},
		"another second row":    {adding("a", "b"), adding("a", "c"), ablo.ErrKeyReused},
		"one row more":          {adding("a"), adding("a", "b"), ablo.ErrKeyReused},
		"a shared row read":     {withSettings("a"), withSettings("b"), ablo.ErrKeyReused},
		"writes what was read":  {withSettings("a"), adding("c"), ablo.ErrKeyReused},
		"another new row":       {creating("x"), creating("y"), ablo.ErrKeyReused},
		"another action, blind": {updating, deleting, ablo.ErrKeyReused},
	} {
		t.Run(name, func(t *testing.T) {
			onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
				sim.Seed("counters", counter{ID: "a"}, counter{ID: "b"}, counter{ID: "c"})
				key := strings.Repeat("k", 255) // too long to fit in an operation's id
				wantIs(t, transactUnder(t, sim, key, c.first), nil)
				if wantIs(t, transactUnder(t, sim, key, c.second), c.want); sim.Applied(key) != 1 {
					t.Errorf("applied %d times", sim.Applied(key))
				}
			}, ablotest.WithTypenameReplies())
		})
	}
}

func TestTransactWhoseReadFailsIsNotTakenForARedelivery(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "a"}, counter{ID: "b"})
		wantIs(t, transactUnder(t, sim, "k", adding("a")), nil)
		sim.Inject(ablotest.Fault{Route: "GET /api/v1/models/counters/b", Status: 429})
		wantIs(t, transactUnder(t, sim, "k", adding("a", "b")), ablo.ErrRateLimited)
	})
}

func TestRedeliveryMayFollowAnIDInARowThatItRead(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("queue", ablo.Fields{"id": "head", "next": "a"}, ablo.Fields{"id": "a", "next": "b"}, ablo.Fields{"id": "b", "next": ""})
		client := sim.Client()
		pop := func(ctx context.Context, tx *ablo.Tx) error {
			queue := ablo.NewModel[ablo.Fields](client, "queue").In(tx)
			head, _ := queue.Get(ctx, "head")
			first, _ := queue.Get(ctx, head.Data["next"].(string))
			return errors.Join(queue.Delete(first.ID), queue.Update("head", ablo.Fields{"next": first.Data["next"]}))
		}
		for _, want := range []error{nil, ablo.ErrAlreadyApplied} {
			_, err := client.Transact(t.Context(), pop, ablo.IdempotencyKey("k"))
			wantIs(t, err, want)
		}
	})
}

func TestTransactThatV010MadeIsRecognised(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "a"}, counter{ID: "b"})
		sendAsV010(t, sim, "commits", "k", `{"operations":[{"action":"update","data":{"count":1},"id":"a","model":"counters",`+
			`"onStale":"reject","readAt":2,"transactionId":"k:tx0"}],"reads":[{"id":"a","model":"counters","onStale":"reject","readAt":2}]}`)
		wantIs(t, transactUnder(t, sim, "k", adding("a")), ablo.ErrAlreadyApplied)
		wantIs(t, transactUnder(t, sim, "k", adding("b")), ablo.ErrKeyReused)
	})
}

func TestModifyDoesNotTakeAnUpdateForItsOwnWork(t *testing.T) {
	onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("counters", counter{ID: "a"})
		_, err := counters(sim).Update(t.Context(), "a", ablo.Fields{"count": 5}, ablo.IdempotencyKey("k"))
		wantIs(t, err, nil)
		_, err = counters(sim).Modify(t.Context(), "a", increment, ablo.IdempotencyKey("k"))
		wantIs(t, err, ablo.ErrKeyReused)
	})
}

func TestJobThatChangesNothingSpendsItsKey(t *testing.T) {
	setOne := func(c *counter) error { c.Count = 1; return nil }
	jobs := map[string]func(*testing.T, *ablotest.Server) error{
		"Modify": func(t *testing.T, sim *ablotest.Server) error {
			_, err := counters(sim).Modify(t.Context(), "a", setOne, ablo.IdempotencyKey("k"))
			return err
		},
		"Transact": func(t *testing.T, sim *ablotest.Server) error {
			return transactUnder(t, sim, "k", func(ctx context.Context, rows ablo.TxModel[counter]) error { return rows.Modify(ctx, "a", setOne) })
		},
	}
	for name, job := range jobs {
		test := func(t *testing.T, sim *ablotest.Server) {
			sim.Seed("counters", counter{"a", 1})
			wantIs(t, job(t, sim), nil)
			_, err := sim.Client().Commits.Settle(t.Context(), "k")
			wantIs(t, err, nil)
			_, err = counters(sim).Update(t.Context(), "a", ablo.Fields{"count": 7})
			wantIs(t, err, nil)
			if wantIs(t, job(t, sim), ablo.ErrAlreadyApplied); storedCount(sim, "a") != 7 || len(sim.Rows("counters")) != 1 {
				t.Errorf("stored %v", sim.Rows("counters"))
			}
		}
		t.Run(name, func(t *testing.T) { onBothGenerations(t, test) })
		t.Run(name+" with 404s", func(t *testing.T) { onBothGenerations(t, test, ablotest.WithMissingAs404()) })
	}
}
