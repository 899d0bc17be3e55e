package write

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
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
	*Claim
	row read.Row // Data is nil if the row is gone
}

func (c *Claim) view(ctx context.Context, w *Write) (claimView, error) {
	if !c.keepsRow() {
		row := read.NewTarget(c.model, c.id)
		err := c.Lease.Err()
		if err == nil {
			err = w.observeAll(ctx, w.reader(), []*read.Target{row})
		}
		return claimView{c, row.Row}, err
	}
	view := claimView{c, *c.stored.Load()}
	if err := c.Lease.Err(); err != nil || !c.behind {
		return view, err
	}
	// A deleted row has no stamp of its own, and the one from before would be stale for good.
	now, err := w.reader().Observe(ctx, c.model, c.id)
	if now.Data == nil {
		view.row = now
	}
	return view, err
}

func (v claimView) isFor(model, id string) bool {
	return id == v.id && rowid.Of(model, id) == rowid.Of(v.model, v.id)
}

func (v claimView) isWrittenBy(ops []Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return v.isFor(op.Wire.Model, op.Wire.ID) })
}

// commitUnder commits ops so that the server refuses them unless every claim stands.
func commitUnder(ctx context.Context, w *Write, views []claimView, ops []Op) (receipt Receipt, err error) {
	var list Claims
	all := slices.Clone(ops)
	for _, v := range views {
		list, w.premises = append(list, v.Claim), v.addPremise(w.premises)
		if v.isWrittenBy(ops) {
			continue
		}
		fence, err := v.rewrite(ctx)
		if err != nil {
			return receipt, err
		}
		all = append(all, fence)
	}
	if len(all) > MaxOperations {
		return receipt, w.refuse(fmt.Errorf("the commit has %d operations and needs %d more to carry its claims, and the limit is %d",
			len(ops), len(all)-len(ops), MaxOperations))
	}
	receipt, err = list.send(ctx, func() (Receipt, error) {
		for _, v := range views {
			v.sign(all)
		}
		return w.Commit(ctx, all)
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
	var unknown Claims
	for _, v := range views {
		switch {
		case !v.keepsRow():
		case v.isWrittenBy(ops):
			unknown = append(unknown, v.Claim)
		case v.row.Data == nil:
		case len(v.fields) > 0 || position == 0:
			unknown = append(unknown, v.Claim)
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
		return append(premises, api.ReadGuard{Model: v.model, ID: v.id, Fields: v.fields, ReadAt: v.row.Stamp})
	}
	premises[i].ReadAt = min(premises[i].ReadAt, v.row.Stamp)
	return premises
}

// sign puts the claim on the operations for its row.
func (v claimView) sign(ops []Op) {
	first := true // later operations would be made stale by the first
	for i := range ops {
		op := &ops[i].Wire
		if !v.isFor(op.Model, op.ID) {
			continue
		}
		op.ClaimID, op.FenceToken = v.Lease.ID(), v.fence
		if first && op.ReadAt == nil {
			op.ReadAt, op.OnStale = &v.row.Stamp, api.OnStaleReject
		}
		first = false
	}
}

// rewrite returns an update that carries the claim and leaves the row as it is: it
// sets one held field to the value that it has. The guard on the row makes that safe.
func (v claimView) rewrite(ctx context.Context) (Op, error) {
	declared, err := v.client.Names.Fields(ctx, v.model)
	if err != nil {
		return Op{}, err
	}
	rewrites := map[string]json.RawMessage{}
	for name, value := range membersOf(v.row.Data) {
		if rewrite := rewriteOf(name, value, declared); rewrite != nil && v.holds(name) {
			rewrites[name] = rewrite
		}
	}
	if len(rewrites) == 0 {
		return Op{}, refusal.Invalid(fmt.Errorf("a commit must write %s %q to carry its claim, and the row is gone "+
			"or has no held field that can safely be written back: add a write to that row", v.model, v.id))
	}
	name := slices.MinFunc(slices.Sorted(maps.Keys(rewrites)), func(a, b string) int { return cmp.Compare(rewriteCost(rewrites[a]), rewriteCost(rewrites[b])) })
	op := patchOp(v.model, v.id, objectOf(map[string]json.RawMessage{name: rewrites[name]}))
	op.Wire.TransactionID = fenceMark
	return op, nil
}

var (
	// undeclaredColumns come in replies whether or not a model declares them. Ablo removes
	// such a name from an update, and drops an update that is then empty.
	undeclaredColumns = []string{"id", "organizationId", "createdAt", "updatedAt", "createdBy", "archivedAt"}
	// timeText matches a time, which a read cuts to milliseconds.
	timeText = regexp.MustCompile(`^"(\d{4}-\d\d-\d\d|\d\d:\d\d)`)
	// exactNumberText matches a number that came as text and that a double holds exactly enough.
	exactNumberText = regexp.MustCompile(`^"-?(0|[1-9]\d{0,8})(\.\d{1,6})?"$`)
)

// rewriteOf returns what to write so that a field keeps the value that was read, or nil
// if the value may not survive the trip. declared is empty if the schema is not known.
func rewriteOf(name string, value json.RawMessage, declared map[string]api.SchemaField) json.RawMessage {
	field, isDeclared := declared[name]
	switch {
	case name == "id", len(declared) > 0 && !isDeclared, len(declared) == 0 && slices.Contains(undeclaredColumns, name):
		return nil
	case field.Merge != "", field.Type == api.FieldTypeJSON, value[0] == '{', value[0] == '[', timeText.Match(value):
		return nil
	case field.Type == api.FieldTypeNumber && exactNumberText.Match(value):
		return value[1 : len(value)-1]
	case (field.Type == api.FieldTypeNumber || field.Type == api.FieldTypeDate) && value[0] == '"':
		return nil
	}
	return value
}

// rewriteCost prefers short values, and puts numbers last: if the schema is not
// known, a number may be a counter, whose pending increments a rewrite would fail.
func rewriteCost(value json.RawMessage) int {
	if value[0] == '-' || value[0] >= '0' && value[0] <= '9' {
		return 1 << 30
	}
	return len(value)
}
