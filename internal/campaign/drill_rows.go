package campaign

import (
	"context"
	"errors"
	"sync"

	"github.com/surewrite/surewrite/ablo"
)

// modifyAfterQueued sets a field back to the value that reads still show.
func (w *worker) modifyAfterQueued(path string) {
	o := w.beginDrill(path)
	id, tickets := w.addTicket(o.name), w.process.tickets
	if o.attempt(nil, func(ctx context.Context) error {
		if o.luck.percent(50) {
			return errorOf(w.process.client.Commit(ctx, []ablo.Op{tickets.UpdateOp(id, ablo.Fields{"status": "running"})}, ablo.AcceptQueued()))
		}
		return errorOf(tickets.Update(ctx, id, ablo.Fields{"status": "running"}, ablo.AcceptQueued()))
	}) != nil {
		return
	}
	reset := func(t *ticket) error { //nolint:unparam // Modify's signature
		t.Status = todo
		return nil
	}
	_ = o.attempt(nil, func(ctx context.Context) error {
		if o.luck.percent(50) {
			return errorOf(tickets.Modify(ctx, id, reset))
		}
		return errorOf(w.process.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return tickets.In(tx).Modify(ctx, id, reset) }))
	})
	o.expect(nil)
	o.audit = func() { o.compare(times(w.storedTicket(id).Status == todo), false) }
}

// updateTwice sends two updates of one row that share one field and differ in another.
func (w *worker) updateTwice(path string) {
	o := w.beginDrill(path)
	id, tickets, transact := w.addTicket(o.name), w.process.tickets, o.luck.percent(50)
	first, second := ablo.Fields{"status": done, "count": 1}, ablo.Fields{"owner": o.name, "count": 2}
	w.resuming(o, func(ctx context.Context, earlier *ablo.UnknownOutcomeError) error {
		if !transact {
			return errorOf(w.process.client.Commit(ctx, []ablo.Op{tickets.UpdateOp(id, first), tickets.UpdateOp(id, second)}, resumeOf(earlier)...))
		}
		return errorOf(w.process.client.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error {
			return errors.Join(tickets.In(tx).Update(id, first), tickets.In(tx).Update(id, second))
		}, resumeOf(earlier)...))
	})
	o.expect(nil)
	o.audit = func() {
		stored := w.storedTicket(id)
		if stored != newTicket(id) && (stored.Status != done || stored.Owner == nil || stored.Count != 2) {
			o.failf("lost write (one of two updates, which left %+v)", stored)
		}
		o.compare(o.timesApplied(), false)
	}
}

func resumeOf(earlier *ablo.UnknownOutcomeError) []ablo.WriteOption {
	if earlier == nil {
		return nil
	}
	return []ablo.WriteOption{ablo.Resume(earlier)}
}

// race runs two operations at about the same time, each with its resumes.
func (w *worker) race(rivals [2]*op, send func(ctx context.Context, i int, opts ...ablo.WriteOption) error) {
	var crew sync.WaitGroup
	for i, o := range rivals {
		crew.Go(func() {
			_ = pause(context.Background(), w.ticks(o.luck.below(pick(o.luck, 1, 10, 100))))
			w.resuming(o, func(ctx context.Context, earlier *ablo.UnknownOutcomeError) error {
				return send(ctx, i, resumeOf(earlier)...)
			})
		})
	}
	crew.Wait()
}

// takeIfUnowned has two callers take one row if it has no owner. One of them must get it.
func (w *worker) takeIfUnowned(path string) {
	rivals := [2]*op{w.beginDrill(path), w.beginDrill(path)}
	id := w.addTicket(rivals[0].name)
	w.race(rivals, func(ctx context.Context, i int, opts ...ablo.WriteOption) error {
		take := w.process.tickets.UpdateOp(id, ablo.Fields{"owner": rivals[i].name}).Where(ablo.Fields{"owner": nil})
		return errorOf(w.process.client.Commit(ctx, []ablo.Op{take}, opts...))
	})
	for i, o := range rivals {
		o.audit = func() {
			beaten := rivals[1-i].timesApplied() > 0
			switch {
			case beaten && o.timesApplied() > 0:
				o.failf("write on a false premise (both took the row)")
			case beaten:
				o.expect(ablo.ErrPrecondition)
			case errors.Is(o.err, ablo.ErrPrecondition):
				o.failf("false refusal (the row had no owner)")
			default:
				o.expect(nil)
			}
			o.compare(o.timesApplied(), false)
		}
	}
}

// createIfAbsent has two transactions each create a row if the other's is missing.
func (w *worker) createIfAbsent(path string) {
	rivals := [2]*op{w.beginDrill(path), w.beginDrill(path)}
	errBeaten := errors.New("the other row is there")
	w.race(rivals, func(ctx context.Context, i int, opts ...ablo.WriteOption) error {
		return errorOf(w.process.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
			tickets := w.process.tickets.In(tx)
			switch _, err := tickets.Get(ctx, rivals[1-i].name); {
			case err == nil:
				return errBeaten
			case !errors.Is(err, ablo.ErrNotFound):
				return err
			}
			_ = pause(ctx, w.ticks(pick(rivals[i].luck, 0, 40, 400))) // lets the other in
			return errorOf(tickets.Create(newTicket(rivals[i].name)))
		}, opts...))
	})
	for i, o := range rivals {
		o.audit = func() {
			if o.timesApplied() > 0 && rivals[1-i].timesApplied() > 0 {
				o.failf("write on a false premise (each saw the other's row as missing)")
			}
			o.compare(times(w.storedTicket(o.name).ID != ""), false)
		}
	}
}

// createClashing creates a row whose id is taken or, in a connected database, whose email is.
func (w *worker) createClashing(path string) {
	o := w.beginDrill(path)
	there, made := newTicket(w.addTicket(o.name)), newTicket(o.name+"-new")
	want, wrong := ablo.ErrExists, ablo.ErrDuplicate
	ways := []string{"Create", "Commit", "Transact", "BulkWriter"}
	if w.setup.connected() && o.luck.percent(70) {
		made.Email, want, wrong = there.Email, wrong, want
		ways = append(ways, "Import")
	} else {
		made.ID = there.ID
	}
	way := pick(o.luck, ways...)
	o.logf("%s of %+v", way, made)
	_ = o.attempt(nil, func(ctx context.Context) error { return w.process.createTicket(ctx, way, made) })
	if errors.Is(o.err, wrong) && o.outcome == notApplied {
		o.failf("false refusal (%v, not %v)", o.err, want)
	} else {
		o.expect(want)
	}
	o.audit = func() { o.compare(times(w.storedTicket(made.ID) == made), false) }
}

func (p *process) createTicket(ctx context.Context, way string, made ticket) error {
	switch way {
	case "Create":
		return errorOf(p.tickets.Create(ctx, made))
	case "Commit":
		return errorOf(p.client.Commit(ctx, []ablo.Op{p.tickets.CreateOp(made)}))
	case "Transact":
		return errorOf(p.client.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return errorOf(p.tickets.In(tx).Create(made)) }))
	case "Import":
		return errorOf(p.tickets.Import(ctx, made.ID, func(yield func(ticket, error) bool) { yield(made, nil) }))
	}
	writer := p.client.BulkWriter(ctx)
	pending := writer.Add(p.tickets.CreateOp(made))
	_ = writer.Close() // the operation has the result
	return errorOf(pending.Result())
}
