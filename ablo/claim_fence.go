package ablo

import (
	"context"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// Ablo checks a claim only on an operation for the claimed row. So a commit
// that has none gets a fence: an update of that row that changes no value.

// fenceMark stands in a fence's transaction id until it is sent. It goes
// without one, so that the server returns no result for it.
const fenceMark = "fence"

// isFence reports whether an operation, as sent, is a fence.
func isFence(op api.CommitOperation) bool { return op.ClaimID != "" && op.TransactionID == "" }

// claimView is a claim with the state of its row that a commit is guarded on.
type claimView struct {
	*anyClaim
	row rawRow // Data is nil if the row is gone
}

func (c *anyClaim) view(ctx context.Context, w *write) (claimView, error) {
	view := claimView{c, *c.stored.Load()}
	if err := c.lease.Err(); err != nil || !c.behind {
		return view, err
	}
	// A deleted row has no stamp of its own, and the one from before would be stale for good.
	now, err := w.reader().Observe(ctx, c.model.name, c.id)
	if now.Data == nil {
		view.row = now
	}
	return view, err
}

func (v claimView) isFor(model, id string) bool {
	return id == v.id && rowid.Of(model, id) == rowid.Of(v.model.name, v.id)
}

func (v claimView) isWrittenBy(ops []Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return v.isFor(op.wire.Model, op.wire.ID) })
}

// commitUnder commits ops so that the server refuses them unless every claim stands.
func commitUnder(ctx context.Context, w *write, views []claimView, ops []Op) (receipt Receipt, err error) {
	var list claimList
	all := slices.Clone(ops)
	for _, v := range views {
		list, w.premises = append(list, v.anyClaim), v.addPremise(w.premises)
		if v.isWrittenBy(ops) {
			continue
		}
		fence, err := v.rewrite(ctx)
		if err != nil {
			return receipt, err
		}
		all = append(all, fence)
	}
	if len(all) > maxOperations {
		return receipt, w.refuse(fmt.Errorf("the commit has %d operations and needs %d more to carry its claims, and the limit is %d",
			len(ops), len(all)-len(ops), maxOperations))
	}
	receipt, err = list.send(ctx, func() (Receipt, error) {
		for _, v := range views {
			v.sign(all)
		}
		return w.commit(ctx, all)
	})
	if len(receipt.Results) > 0 {
		receipt.MissingIDs = slices.DeleteFunc(slices.Clone(receipt.MissingIDs), func(id string) bool {
			return !slices.ContainsFunc(receipt.Results, func(r OpResult) bool { return r.RowID == id })
		})
		followCommit(ctx, views, ops, receipt.LastSyncID)
	}
	return receipt, err
}

// followCommit brings the claims' rows up to date after a commit that ended at position.
func followCommit(ctx context.Context, views []claimView, ops []Op, position int64) {
	var unknown claimList
	for _, v := range views {
		switch {
		case v.isWrittenBy(ops):
			unknown = append(unknown, v.anyClaim)
		case v.row.Data == nil:
		case len(v.fields) > 0 || position == 0:
			unknown = append(unknown, v.anyClaim)
		default: // the whole row was guarded, and its fence moved only the stamp
			v.row.Stamp = position
			v.stored.Store(&v.row)
		}
	}
	unknown.catchUp(ctx)
}

// addPremise guards a commit on what the claim holds.
func (v claimView) addPremise(premises []api.ReadGuard) []api.ReadGuard {
	i := slices.IndexFunc(premises, func(p api.ReadGuard) bool { return v.isFor(p.Model, p.ID) })
	if i < 0 || len(v.fields) > 0 {
		return append(premises, api.ReadGuard{Model: v.model.name, ID: v.id, Fields: v.fields, ReadAt: v.row.Stamp})
	}
	premises[i].ReadAt = min(premises[i].ReadAt, v.row.Stamp)
	return premises
}

// sign puts the claim on the operations for its row.
func (v claimView) sign(ops []Op) {
	first := true // later operations would be made stale by the first
	for i := range ops {
		op := &ops[i].wire
		if !v.isFor(op.Model, op.ID) {
			continue
		}
		op.ClaimID, op.FenceToken = v.lease.ID(), v.fence
		if first && op.ReadAt == nil {
			op.ReadAt, op.OnStale = &v.row.Stamp, Reject
		}
		first = false
	}
}
