package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// withTicket runs work under a claim on the whole row or on some fields, if the faults let it have one.
func (w *worker) withTicket(o *op, id string, work func(*ablo.Claim[ticket])) {
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, &call{op: o, cancel: func() {}}))
	defer cancel()
	opts := []ablo.ClaimOption{ablo.TTL(w.ticks(2 * claimTTL)), ablo.MaxWait(w.ticks(3 * claimTTL))}
	if o.luck.percent(30) {
		opts = append(opts, ablo.OnlyFields("status", "count"))
	}
	claim, err := w.process.tickets.Claim(ctx, id, opts...)
	o.logf("claimed %s: %v", id, err)
	if err == nil {
		work(claim)
		_ = claim.Release() // the lease runs out by itself
	}
}

// finishTicket adds 100 to a row that its caller saw as todo, by any of a claim's writes.
func (w *worker) finishTicket(ctx context.Context, o *op, claim *ablo.Claim[ticket]) error {
	seen := claim.Row()
	set := ablo.Fields{"status": done, "count": seen.Data.Count + 100, "owner": o.name}
	finish := func(t *ticket) error { //nolint:unparam // Modify's signature
		t.Status, t.Count, t.Owner = done, t.Count+100, &o.name
		return nil
	}
	way := pick(o.luck, pathClaimModify, pathClaimModify, pathClaimUpdate, pathClaimCommit, pathClaimTransact)
	o.logf("%s, on %+v", way, seen)
	switch way {
	case pathClaimModify:
		return errorOf(claim.Modify(ctx, finish))
	case pathClaimUpdate:
		return errorOf(claim.Update(ctx, set))
	case pathClaimCommit:
		return errorOf(claim.Commit(ctx, []ablo.Op{w.process.tickets.UpdateOp(seen.ID, set)}))
	}
	return errorOf(claim.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
		return w.process.tickets.In(tx).Modify(ctx, seen.ID, finish)
	}))
}

// commitAfterClaimEnded writes another row through a claim that the server has ended, unknown to its holder.
func (w *worker) commitAfterClaimEnded(path string) {
	o := w.beginDrill(path)
	held, other := w.addTicket(o.name), w.addTicket(o.name+"-other")
	w.withTicket(o, held, func(claim *ablo.Claim[ticket]) {
		time.Sleep(w.ticks(maxLateness + 1)) // a late copy of the acquire would take the row again under the same id
		w.ablo.ExpireClaim(ticketModel, held)
		if o.luck.percent(50) {
			if rival, err := ablo.NewModel[ticket](w.bystander(), ticketModel).TryClaim(context.Background(), held); err == nil {
				defer rival.Release() //nolint:errcheck // a lease that is left fails the episode
			}
		}
		set := ablo.Fields{"status": done}
		_ = o.attempt(nil, func(ctx context.Context) error {
			if o.luck.percent(50) {
				return errorOf(claim.Commit(ctx, []ablo.Op{w.process.tickets.UpdateOp(other, set)}))
			}
			return errorOf(claim.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return w.process.tickets.In(tx).Update(other, set) }))
		})
		o.expect(ablo.ErrClaimLost)
		o.audit = func() {
			written := w.storedTicket(other).Status == done
			if written {
				o.failf("write under an ended claim (reported %s)", o.outcome)
			}
			o.compare(times(written), false)
		}
	})
}

// writeOverOutsider has a claimed row change behind Ablo's claims, as a write straight to the database would.
func (w *worker) writeOverOutsider(path string) {
	o := w.beginDrill(path)
	id := w.addTicket(o.name)
	w.withTicket(o, id, func(claim *ablo.Claim[ticket]) {
		changed := newTicket(id)
		changed.Status = "cancelled"
		w.ablo.Seed(ticketModel, changed)
		_ = o.attempt(nil, func(ctx context.Context) error { return w.finishTicket(ctx, o, claim) })
		o.expect(ablo.ErrStale)
		o.audit = func() {
			written := w.storedTicket(id) != changed
			if written {
				o.failf("write on a false premise (its caller saw the row before another's change)")
			}
			o.compare(times(written), false)
		}
	})
}

// handOver gives a holder less time than its write may need. The next holder finishes the row if it sees it as todo.
func (w *worker) handOver(path string) {
	first, next := w.beginDrill(path), w.beginDrill(path)
	id := w.addTicket(first.name)
	var refreshed, inherited string // the statuses that Refresh and the next holder saw
	released := false
	w.withTicket(first, id, func(claim *ablo.Claim[ticket]) {
		_ = first.attempt(nil, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, w.ticks(1+w.setup.databaseLag/2))
			defer cancel()
			return w.finishTicket(ctx, first, claim)
		})
		switch first.luck.below(3) {
		case 0:
			ctx, cancel := context.WithTimeout(context.Background(), w.ticks(callTimeout))
			defer cancel()
			row, err := claim.Refresh(ctx)
			first.logf("Refresh gave %+v, %v", row, err)
			if err == nil {
				refreshed = row.Data.Status
			}
		case 1:
			w.ablo.ExpireClaim(ticketModel, id)
		default:
			err := claim.Release()
			first.logf("Release gave %v", err)
			released = err == nil && first.calm.Load()
		}
	})
	w.withTicket(next, id, func(claim *ablo.Claim[ticket]) {
		if inherited = claim.Row().Data.Status; inherited == todo {
			_ = next.attempt(nil, func(ctx context.Context) error { return w.finishTicket(ctx, next, claim) })
		}
	})
	first.audit = func() {
		landed := first.timesApplied() > 0
		switch stored := w.storedTicket(id); {
		case stored.Count > 100 || landed && next.timesApplied() > 0:
			next.failf("task finished twice (by two holders, to a count of %d)", stored.Count)
		case landed && refreshed == todo:
			first.failf("stale read (Refresh showed the row from before the holder's own write)")
		case landed && released && inherited == todo:
			first.failf("released too soon (the next holder saw the row from before the write)")
		case errors.Is(next.err, ablo.ErrStale) && !landed && next.calm.Load():
			next.failf("wrong end without a fault (%v)", next.err)
		}
		for _, o := range []*op{first, next} {
			if o.calls > 0 {
				o.compare(o.timesApplied(), false)
			}
		}
	}
}
