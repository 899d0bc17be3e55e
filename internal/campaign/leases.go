package campaign

import (
	"context"

	"github.com/surewrite/surewrite/ablo"
)

// lockRow is the id that leases fight over. No row ever has it.
const lockRow = rowCount

func (w *worker) lease(path string)    { w.leaseWith(path, (*ablo.Model[record]).Lease) }
func (w *worker) tryLease(path string) { w.leaseWith(path, (*ablo.Model[record]).TryLease) }

func (w *worker) leaseWith(path string, take func(*ablo.Model[record], context.Context, string, ...ablo.ClaimOption) (*ablo.Lease, error)) {
	w.takeClaims(path, func(ctx context.Context, h *holding, _ int, opts ...ablo.ClaimOption) error {
		lease, err := take(h.process.rows, ctx, rowID(lockRow), opts...)
		if err != nil {
			return err
		}
		h.keep([]*hold{{lease.Context(), lease.ID(), lockRow}}, func(int) {
			if h.op.luck.percent(30) {
				_ = lease.Progress(ctx, ablo.Fields{"by": h.op.name})
			}
		})
		return h.finish(lease.Release)
	})
}
