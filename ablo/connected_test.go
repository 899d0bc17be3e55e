package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

type ticket struct {
	ID     string  `json:"id"`
	Status string  `json:"status"`
	Count  int     `json:"count"`
	Owner  *string `json:"owner,omitempty"`
	Email  string  `json:"email,omitempty"`
}

// desk is a connected database with 1 s of lag and tickets "a" and "b", and two clients of one key.
type desk struct {
	claimRig
	mine, rival *ablo.Model[ticket]
}

func onDesk(t *testing.T, name string, test func(desk)) {
	t.Helper()
	schema := ablotest.Model{Key: "tickets", Fields: map[string]ablotest.Field{
		"status": {Type: "string"}, "count": {Type: "number"},
		"owner": {Type: "string", Optional: true}, "email": {Type: "string", Optional: true, Unique: true},
	}}
	t.Run(name, func(t *testing.T) {
		onBothGenerations(t, func(t *testing.T, sim *ablotest.Server) {
			sim.Seed("tickets", ticket{ID: "a", Status: "todo", Email: "a@example.com"}, ticket{ID: "b", Status: "todo"})
			test(desk{claimRig{T: t, sim: sim}, ablo.NewModel[ticket](sim.Client(), "tickets"), ablo.NewModel[ticket](sim.Client(), "tickets")})
			for _, r := range sim.Requests() {
				if strings.Contains(string(r.Body), `"data":{}`) {
					t.Errorf("an empty update was sent: %s", r.Body)
				}
			}
		}, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSchema(schema))
	})
}

// want waits out the lag, and compares a ticket's status, count and owner.
func (d desk) want(id, want string) {
	d.Helper()
	time.Sleep(2 * time.Second)
	row, err := d.rival.Get(d.Context(), id)
	d.is(err, nil)
	got := fmt.Sprint(row.Data.Status, " ", row.Data.Count)
	if row.Data.Owner != nil {
		got += " " + *row.Data.Owner
	}
	d.equal("ticket "+id, got, want)
}

func (d desk) claim(m *ablo.Model[ticket], id string, opts ...ablo.ClaimOption) *ablo.Claim[ticket] {
	d.Helper()
	claim, err := m.Claim(d.Context(), id, opts...)
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { _ = claim.Release() })
	return claim
}

func (d desk) commit(ops ...ablo.Op) error { return errOnly(d.mine.Client().Commit(d.Context(), ops)) }

func setStatus(status string) func(*ticket) error {
	return func(t *ticket) error { t.Status = status; return nil }
}

func finishTicket(t *ticket) error { t.Count, t.Status = t.Count+100, "done"; return nil }

// finishUnconfirmed stops waiting for a write that is still queued.
func (d desk) finishUnconfirmed(claim *ablo.Claim[ticket]) {
	ctx, cancel := context.WithTimeout(d.Context(), 400*time.Millisecond)
	defer cancel()
	d.is(errOnly(claim.Modify(ctx, finishTicket)), ablo.ErrOutcomeUnknown)
}

func TestConnectedClaims(t *testing.T) {
	onDesk(t, "a lost claim commits no other row", func(d desk) {
		claim := d.claim(d.mine, "a")
		d.is(errOnly(claim.Commit(d.Context(), []ablo.Op{d.mine.UpdateOp("b", ablo.Fields{"count": 1})})), nil)
		d.sim.ExpireClaim("tickets", "a")
		d.claim(d.rival, "a")
		d.is(errOnly(claim.Commit(d.Context(), []ablo.Op{d.mine.UpdateOp("b", ablo.Fields{"count": 2})})), ablo.ErrClaimLost)
		d.want("a", "todo 0")
		d.want("b", "todo 1")
	})
	for name, write := range map[string]func(desk, *ablo.Claim[ticket]) error{
		"Modify": func(d desk, c *ablo.Claim[ticket]) error { return errOnly(c.Modify(d.Context(), finishTicket)) },
		"Update": func(d desk, c *ablo.Claim[ticket]) error {
			return errOnly(c.Update(d.Context(), ablo.Fields{"count": 7}))
		},
		"Modify that changes nothing": func(d desk, c *ablo.Claim[ticket]) error { return errOnly(c.Modify(d.Context(), setStatus("todo"))) },
		"Transact that writes nothing": func(d desk, c *ablo.Claim[ticket]) error {
			return errOnly(c.Transact(d.Context(), func(context.Context, *ablo.Tx) error { return nil }))
		},
		"Transact": func(d desk, c *ablo.Claim[ticket]) error {
			return errOnly(c.Transact(d.Context(), func(ctx context.Context, tx *ablo.Tx) error { return d.rival.In(tx).Modify(ctx, "a", finishTicket) }))
		},
	} {
		onDesk(t, "the next holder's "+name+" is stale", func(d desk) {
			d.finishUnconfirmed(d.claim(d.mine, "a"))
			d.sim.ExpireClaim("tickets", "a")
			next := d.claim(d.rival, "a")
			d.equal("at the grant", next.Row().Data.Status, "todo")
			d.is(write(d, next), ablo.ErrStale)
			d.equal("after the refusal", next.Row().Data.Status, "done")
			d.want("a", "done 100")
		})
	}
	onDesk(t, "a change to another field is no reason to refuse", func(d desk) {
		claim := d.claim(d.mine, "a", ablo.OnlyFields("count", "status"))
		d.is(errOnly(d.rival.Update(d.Context(), "a", ablo.Fields{"owner": "ann"}, ablo.AcceptQueued())), nil)
		d.is(errOnly(claim.Modify(d.Context(), finishTicket)), nil)
		d.want("a", "done 100 ann")
	})
	onDesk(t, "Refresh shows a queued write", func(d desk) {
		claim := d.claim(d.mine, "a")
		d.finishUnconfirmed(claim)
		row, err := claim.Refresh(d.Context())
		d.equal("row and error", []any{row.Data.Count, err}, "[100 <nil>]")
	})
	onDesk(t, "Refresh ends the doubt about a request on its way", func(d desk) {
		claim := d.claim(d.mine, "a")
		d.sim.Inject(ablotest.Fault{Route: "PATCH", Status: 504, LateEffect: 10 * time.Second})
		d.finishUnconfirmed(claim)
		d.sim.ClearFaults()
		row, err := claim.Refresh(d.Context())
		d.equal("row and error", []any{row.Data.Count, err}, "[100 <nil>]")
		time.Sleep(time.Minute)
		d.want("a", "done 100")
	})
	onDesk(t, "Release waits for a queued write", func(d desk) {
		claim := d.claim(d.mine, "a")
		d.finishUnconfirmed(claim)
		d.is(claim.Release(), nil)
		d.equal("the next holder's row", d.claim(d.rival, "a").Row().Data.Status, "done")
	})
}

func TestConnectedJobThatChangesNothing(t *testing.T) {
	job := func(d desk) error {
		return errOnly(d.mine.Modify(d.Context(), "a", setStatus("todo"), ablo.IdempotencyKey("k")))
	}
	onDesk(t, "is done for 24 hours, and leaves no log entry", func(d desk) {
		logged := len(d.sim.LastChanges(100))
		d.is(job(d), nil)
		d.is(job(d), ablo.ErrAlreadyApplied)
		d.is(errOnly(d.mine.Client().Commits.Settle(d.Context(), "k")), nil)
		time.Sleep(23 * time.Hour)
		d.equal("log entries", len(d.sim.LastChanges(100)), logged)
		d.is(errOnly(d.rival.Update(d.Context(), "a", ablo.Fields{"status": "done"})), nil)
		d.is(job(d), ablo.ErrAlreadyApplied)
		d.want("a", "done 0")
		time.Sleep(time.Hour)
		d.is(job(d), nil)
		d.want("a", "todo 0")
	})
	onDesk(t, "fails if no record says so", func(d desk) {
		d.sim.Inject(ablotest.Fault{Route: "GET /api/v1/commits/", Status: 200, Body: "null"})
		if err := job(d); ablo.OutcomeOf(err) != ablo.NotApplied || errors.Is(err, ablo.ErrNotFound) {
			d.Errorf("got %v", err)
		}
	})
}

func TestConnectedCallsSeeTheClientsQueuedWrites(t *testing.T) {
	for name, reset := range map[string]func(desk) error{
		"Modify": func(d desk) error { return errOnly(d.mine.Modify(d.Context(), "a", setStatus("todo"))) },
		"Transact": func(d desk) error {
			return errOnly(d.mine.Client().Transact(d.Context(), func(ctx context.Context, tx *ablo.Tx) error {
				return d.mine.In(tx).Modify(ctx, "a", setStatus("todo"))
			}))
		},
		"Claim.Modify": func(d desk) error { return errOnly(d.claim(d.mine, "a").Modify(d.Context(), setStatus("todo"))) },
	} {
		onDesk(t, name, func(d desk) {
			d.is(errOnly(d.mine.Update(d.Context(), "a", ablo.Fields{"status": "running"}, ablo.AcceptQueued())), nil)
			d.is(reset(d), nil)
			d.want("a", "todo 0")
		})
	}
}

func TestConnectedUpdatesOfOneRow(t *testing.T) {
	onDesk(t, "Transact", func(d desk) {
		d.is(errOnly(d.mine.Client().Transact(d.Context(), func(_ context.Context, tx *ablo.Tx) error {
			return errors.Join(d.mine.In(tx).Update("a", ablo.Fields{"count": 1}), d.mine.In(tx).Update("a", ablo.Fields{"status": "done"}))
		})), nil)
		d.want("a", "done 1")
	})
	onDesk(t, "Commit keeps each Where, and gives each a result", func(d desk) {
		first := d.mine.UpdateOp("a", ablo.Fields{"count": 1})
		second := d.mine.UpdateOp("a", ablo.Fields{"status": "done"})
		d.is(d.commit(first.Where(ablo.Fields{"status": "other"}), second), ablo.ErrPrecondition)
		d.is(d.commit(first.ReadAt(0), second), ablo.ErrStale)
		d.is(d.commit(first, second.Where(ablo.Fields{"count": 0})), ablo.ErrInvalid)
		d.is(d.commit(first.ReadAt(0).OnStale(ablo.Notify), second), ablo.ErrInvalid)
		receipt, err := d.mine.Client().Commit(d.Context(), []ablo.Op{first, d.mine.CreateOp(ticket{ID: "c"}), second.Where(ablo.Fields{"count": 1})})
		d.is(err, nil)
		var rows []string
		for _, result := range receipt.Results {
			rows = append(rows, result.RowID+" "+string(result.Status))
		}
		d.equal("results", rows, "[a applied c applied a applied]")
		d.want("a", "done 1")
	})
	onDesk(t, "BulkWriter", func(d desk) {
		w := d.mine.Client().BulkWriter(d.Context())
		for _, set := range []ablo.Fields{{"count": 1}, {"owner": "ann"}, {"status": "done"}} {
			w.Add(d.mine.UpdateOp("a", set))
		}
		d.is(w.Close(), nil)
		d.want("a", "done 1 ann")
	})
}

func TestConnectedWhereNull(t *testing.T) {
	take := func(m *ablo.Model[ticket], owner string, opts ...ablo.WriteOption) error {
		op := m.UpdateOp("a", ablo.Fields{"owner": owner}).Where(ablo.Fields{"owner": nil, "status": "todo"})
		return errOnly(m.Client().Commit(context.Background(), []ablo.Op{op}, opts...))
	}
	onDesk(t, "one of two takes the row", func(d desk) {
		d.is(take(d.rival, "ann", ablo.AcceptQueued()), nil)
		d.is(take(d.mine, "bob"), ablo.ErrPrecondition)
		d.want("a", "todo 0 ann")
	})
	onDesk(t, "a redelivery is replayed", func(d desk) {
		d.is(take(d.rival, "ann", ablo.IdempotencyKey("k")), nil)
		d.is(take(d.mine, "ann", ablo.IdempotencyKey("k")), nil)
		d.is(take(d.mine, "bob", ablo.IdempotencyKey("k")), ablo.ErrKeyReused)
		d.equal("applied", d.sim.Applied("k"), 1)
	})
	onDesk(t, "a misspelt field is not null", func(d desk) {
		if err := d.commit(d.mine.UpdateOp("a", ablo.Fields{"count": 1}).Where(ablo.Fields{"ownr": nil})); err == nil {
			d.Error("the update was applied")
		}
	})
	onDesk(t, "in a bulk writer", func(d desk) {
		d.is(take(d.rival, "ann"), nil)
		w := d.mine.Client().BulkWriter(d.Context())
		w.Add(d.mine.CreateOp(ticket{}))
		var all []*ablo.Pending
		for _, id := range []string{"a", "b"} {
			all = append(all, w.Add(d.mine.UpdateOp(id, ablo.Fields{"owner": "bob"}).Where(ablo.Fields{"owner": nil})))
		}
		d.is(w.Close(), ablo.ErrPartlyApplied)
		d.is(errOnly(all[0].Result()), ablo.ErrPrecondition)
		d.want("b", "todo 0 bob")
	})
}

func TestConnectedUniqueColumns(t *testing.T) {
	clashing := ticket{ID: "c", Email: "a@example.com"}
	wantDuplicate := func(d desk, err error) {
		d.Helper()
		if d.is(err, ablo.ErrDuplicate); errors.Is(err, ablo.ErrExists) {
			d.Errorf("%v matches ErrExists", err)
		}
	}
	onDesk(t, "every way to write", func(d desk) {
		wantDuplicate(d, errOnly(d.mine.Create(d.Context(), clashing)))
		wantDuplicate(d, errOnly(d.mine.Update(d.Context(), "b", ablo.Fields{"email": clashing.Email})))
		wantDuplicate(d, d.commit(d.mine.CreateOp(clashing)))
		wantDuplicate(d, errOnly(d.mine.Client().Transact(d.Context(), func(_ context.Context, tx *ablo.Tx) error { return errOnly(d.mine.In(tx).Create(clashing)) })))
		w := d.mine.Client().BulkWriter(d.Context())
		w.Add(d.mine.CreateOp(ticket{Email: clashing.Email}))
		wantDuplicate(d, w.Close())
		report, err := d.mine.Import(d.Context(), "first", func(yield func(ticket, error) bool) { yield(ticket{Email: clashing.Email}, nil) })
		wantDuplicate(d, err)
		d.equal("unknown rows", len(report.Unknown), 0)
	})
	onDesk(t, "a clash after a lost reply is resumed once the obstacle is gone", func(d desk) {
		d.sim.Inject(ablotest.Fault{Route: "POST /api/v1/models/", LoseReply: true, Times: 1})
		_, err := d.mine.Create(d.Context(), clashing)
		unknown, isUnknown := errors.AsType[*ablo.UnknownOutcomeError](err)
		if _, refused := errors.AsType[*ablo.Error](err); !isUnknown || !refused {
			d.Fatalf("got %v, want an unknown outcome that holds the refusal", err)
		}
		d.is(errOnly(d.mine.Create(d.Context(), clashing, ablo.Resume(unknown))), ablo.ErrOutcomeUnknown)
		d.is(errOnly(d.rival.Delete(d.Context(), "a")), nil)
		d.is(errOnly(d.mine.Create(d.Context(), clashing, ablo.Resume(unknown))), nil)
		row, _ := d.sim.Row("tickets", "c")
		d.equal("email", row["email"], clashing.Email)
	})
	onDesk(t, "an id that was deleted is free", func(d desk) {
		d.is(errOnly(d.mine.Delete(d.Context(), "b")), nil)
		wantDuplicate(d, errOnly(d.mine.Create(d.Context(), ticket{ID: "b", Email: clashing.Email})))
	})
	onDesk(t, "an id whose delete is queued is free", func(d desk) {
		d.is(errOnly(d.rival.Delete(d.Context(), "b", ablo.AcceptQueued())), nil)
		w := d.mine.Client().BulkWriter(d.Context())
		w.Add(d.mine.UpdateOp("x", ablo.Fields{"count": 1}))
		w.Add(d.mine.UpdateOp("y", ablo.Fields{"count": 1}))
		inBulk := w.Add(d.mine.CreateOp(ticket{ID: "b", Email: clashing.Email}))
		wantDuplicate(d, errOnly(d.mine.Create(d.Context(), ticket{ID: "b", Email: clashing.Email})))
		wantDuplicate(d, errOnly(inBulk.Result()))
		d.is(w.Close(), ablo.ErrNotFound)
	})
	onDesk(t, "an id whose create is queued is taken", func(d desk) {
		d.is(errOnly(d.rival.Create(d.Context(), ticket{ID: "c"}, ablo.AcceptQueued())), nil)
		d.is(errOnly(d.mine.Create(d.Context(), ticket{ID: "c"})), ablo.ErrExists)
	})
}

func TestConnectedBulkWriterEndsEveryDoubt(t *testing.T) {
	onDesk(t, "one 504 and one missing row among 500", func(d desk) {
		w := d.mine.Client().BulkWriter(d.Context())
		w.Add(d.mine.UpdateOp("b", ablo.Fields{"count": 1})) // goes alone, so the others share a commit
		time.Sleep(time.Millisecond)
		d.sim.Inject(ablotest.Fault{Route: commitRoute, Times: 1, Status: 504, LateEffect: time.Hour})
		missing := w.Add(d.mine.UpdateOp("late", ablo.Fields{"count": 1}))
		w.Add(d.mine.UpdateOp("a", ablo.Fields{"count": 1}))
		for i := range 498 {
			d.sim.Seed("tickets", ticket{ID: fmt.Sprint(i)})
			w.Add(d.mine.UpdateOp(fmt.Sprint(i), ablo.Fields{"count": 1}))
		}
		d.is(w.Close(), ablo.ErrPartlyApplied)
		d.is(errOnly(missing.Result()), ablo.ErrNotFound)
		d.equal("progress", w.Progress(), ablo.BulkProgress{Added: 501, Applied: 500, NotApplied: 1})
		d.is(d.commit(d.mine.CreateOp(ticket{ID: "late", Status: "new"}), d.mine.UpdateOp("a", ablo.Fields{"count": 2})), nil)
		time.Sleep(2 * time.Hour) // the first request arrives, and would now succeed
		d.want("a", "todo 2")
		d.want("late", "new 0")
	})
	for _, ids := range [][]string{{"x"}, {"x", "y", "z"}} {
		onDesk(t, fmt.Sprint("every row is missing ", ids), func(d desk) {
			d.sim.Inject(ablotest.Fault{Route: commitRoute, Chance: 1, Times: len(ids), Status: 504})
			w := d.mine.Client().BulkWriter(d.Context())
			var all []*ablo.Pending
			for id := range slices.Values(ids) {
				all = append(all, w.Add(d.mine.DeleteOp(id)))
			}
			d.is(w.Close(), ablo.ErrOutcomeUnknown)
			d.is(w.Settle(d.Context()), nil)
			wantPending(d.T, ablo.ErrNotFound, all...)
		})
	}
}
