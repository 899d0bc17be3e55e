package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
)

// Ablo checks a claim only on an operation for the claimed row. So a commit
// that has none gets a fence: an update of that row that changes no value.
//
// Guess: an update that names no field is accepted, and its claim is checked
// even if the row is missing.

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
	now, err := w.reader().observe(ctx, c.model.name, c.id)
	if now.Data == nil {
		view.row = now
	}
	return view, err
}

func (v claimView) isFor(model, id string) bool {
	return id == v.id && lease.RowOf(model, id) == lease.RowOf(v.model.name, v.id)
}

func (v claimView) isWrittenBy(ops []Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return v.isFor(op.wire.Model, op.wire.ID) })
}

// commitUnder commits ops so that the server refuses them unless every claim stands.
func commitUnder(ctx context.Context, w *write, views []claimView, ops []Op) (receipt Receipt, err error) {
	var (
		list   claimList
		fences [][]Op // the choices for each claim whose row ops leave alone
	)
	for _, v := range views {
		list, w.premises = append(list, v.anyClaim), v.addPremise(w.premises)
		if !v.isWrittenBy(ops) {
			fences = append(fences, v.fences())
		}
	}
	if len(ops)+len(fences) > maxOperations {
		return receipt, w.refuse(fmt.Errorf("the commit has %d operations and needs %d more to carry its claims, and the limit is %d",
			len(ops), len(fences), maxOperations))
	}
	for choice := 0; ; choice++ {
		all, more := slices.Clone(ops), false
		for _, choices := range fences {
			all, more = append(all, choices[min(choice, len(choices)-1)]), more || choice+1 < len(choices)
		}
		receipt, err = list.send(ctx, func() (Receipt, error) {
			for _, v := range views {
				v.sign(all)
			}
			return w.commit(ctx, all)
		})
		if !mayBlameFence(err, choice) {
			break
		}
		if !more {
			if choice > 0 {
				err = fmt.Errorf("%w (the commit rewrites a held field to carry its claim; if that was refused, add a write to the claimed row)", err)
			}
			break
		}
	}
	if len(receipt.Results) > 0 {
		receipt.MissingIDs = slices.DeleteFunc(slices.Clone(receipt.MissingIDs), func(id string) bool {
			return !slices.ContainsFunc(receipt.Results, func(r OpResult) bool { return r.RowID == id })
		})
		followCommit(ctx, views, ops, receipt.LastSyncID)
	}
	return receipt, err
}

// mayBlameFence reports whether the next choice of fence could cure a refusal.
func mayBlameFence(err error, choice int) bool {
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case !refused || errors.Is(err, ErrOutcomeUnknown):
		return false
	case choice == 0:
		return errors.Is(err, ErrClaimed)
	}
	return refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusUnprocessableEntity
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
		// With no field named, a guard on the operation would cover fields that the claim does not hold.
		if first && op.ReadAt == nil && string(op.Data) != "{}" {
			op.ReadAt, op.OnStale = &v.row.Stamp, Reject
		}
		first = false
	}
}

// fences lists the updates that leave the row as it is, best first. One with
// no field counts as a write to the whole row, which a holder of other fields
// blocks. The rest each set a held field to the value that it has.
func (v claimView) fences() []Op {
	var stored map[string]json.RawMessage
	_ = json.Unmarshal(v.row.Data, &stored) // a row that is gone has no values
	names := slices.Clone(v.fields)
	for name := range stored {
		for i := range names {
			if stored[names[i]] == nil && strings.EqualFold(name, names[i]) { // claims ignore case
				names[i] = name
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rewriteCost(stored[a]), rewriteCost(stored[b])) })

	fences := []Op{v.model.patchOp(v.id, json.RawMessage("{}"))}
	for _, name := range names {
		patch, _ := json.Marshal(map[string]json.RawMessage{name: stored[name]}) // decoded above
		fence := v.model.patchOp(v.id, patch)
		if stored[name] == nil && v.row.Data != nil {
			fence.wire.Where = patch // null must not replace a value that the read left out
		}
		fences = append(fences, fence)
	}
	for i := range fences {
		fences[i].wire.TransactionID = fenceMark
	}
	return fences
}

// rewriteCost ranks values by what writing them back may do.
func rewriteCost(value json.RawMessage) int {
	switch {
	case value == nil: // absent, and becomes null
		return 2
	case value[0] == '"': // refused if it is a text field
		return 1
	case json.Unmarshal(value, new(float64)) == nil && string(value) != "null": // starts a new epoch if it is a counter
		return 3
	}
	return 0
}
