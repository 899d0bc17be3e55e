package campaign

import (
	"context"

	"github.com/surewrite/surewrite/ablo"
)

// touchNeighbour has two unrelated jobs on one client claim a row each. One then writes or deletes the other's.
func (w *worker) touchNeighbour(path string) {
	owner, o := w.beginDrill(path), w.beginDrill(path)
	theirs, ours := w.addTicket(owner.name), w.addTicket(o.name)
	tickets, set := w.process.tickets, ablo.Fields{"status": done}
	w.withTicket(owner, theirs, func(*ablo.Claim[ticket]) {
		w.withTicket(o, ours, func(claim *ablo.Claim[ticket]) {
			_ = o.attempt(nil, func(ctx context.Context) error {
				if o.luck.percent(30) {
					return errorOf(claim.Transact(ctx, func(_ context.Context, tx *ablo.Tx) error { return tickets.In(tx).Update(theirs, set) }))
				}
				return errorOf(claim.Commit(ctx, []ablo.Op{pick(o.luck, tickets.UpdateOp(theirs, set), tickets.DeleteOp(theirs))}))
			})
			o.expect(ablo.ErrClaimed)
			o.audit = func() { o.compare(times(w.storedTicket(theirs).Status != todo), false) }
		})
	})
}
