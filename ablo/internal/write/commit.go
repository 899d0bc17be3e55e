package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// MaxOperations is what Ablo allows in one commit.
const MaxOperations = 500

// Commit applies ops atomically and in order.
func (c *Client) Commit(ctx context.Context, ops []Op, o Options) (Receipt, error) {
	w := c.NewWrite(o)
	receipt, err := w.Commit(ctx, ops)
	return receipt, w.doubtStale(ctx, err)
}

// Commit sends ops as one commit under the write's key.
func (w *Write) Commit(ctx context.Context, ops []Op) (Receipt, error) {
	body, err := w.commitRequest(ops)
	if err = cmp.Or(w.Asked.Err, err); err != nil {
		return Receipt{}, w.refuse(err)
	}
	var carriers []int
	if body.Operations, carriers, err = mergeUpdates(body.Operations); err != nil {
		return Receipt{}, w.refuse(err)
	}
	nulls, err := takeNulls(body.Operations)
	if err != nil {
		return Receipt{}, w.refuse(err)
	}
	ids, err := newIDsOf(ops, body.Operations, carriers)
	if err != nil {
		return Receipt{}, w.unsettled(err)
	}
	if err := w.checkUnmarked(ctx); err != nil {
		return Receipt{}, err
	}
	receipt, err := w.whileNull(ctx, body, nulls, func(body api.CommitRequest) (Receipt, error) {
		return w.createIfFree(ctx, ids, func() (Receipt, error) { return w.sendCommit(ctx, withIDGuards(body, ids)) })
	})
	if carriers != nil && errors.Is(err, refusal.ErrDuplicate) {
		err = fmt.Errorf("%w (a row's updates were merged into its last, so a value that an earlier one gives up stays taken until then)", err)
	}
	if merged := receipt.Results; carriers != nil && merged != nil {
		receipt.Results = nil
		for _, carrier := range carriers {
			if carrier < len(merged) { // a fence has no result
				receipt.Results = append(receipt.Results, merged[carrier])
			}
		}
	}
	return receipt, err
}

func (w *Write) sendCommit(ctx context.Context, body api.CommitRequest) (receipt Receipt, err error) {
	req := pipeline.Built(api.NewCommitRequestWithBody(w.pipe.Server(), nil, "application/json", nil))
	ctx, span := w.pipe.BeginRequest(ctx, req.HTTP, &w.Asked.Options)
	defer span.EndRequest(&w.Sent, &err)
	w.nameRows(span, body.Operations)
	w.nameRows(w.jobSpan, body.Operations)
	receipt, err = w.submitOps(ctx, req.WithJSON(&body), body.Operations...)
	if err != nil {
		return receipt, err
	}
	return receipt, receipt.account(ctx, w.client, body, w.Sent)
}

func (w *Write) commitRequest(ops []Op) (body api.CommitRequest, err error) {
	if w.Asked.DatabaseID {
		return body, errors.New("DatabaseID fits only a Create")
	}
	if len(ops) > MaxOperations {
		return body, fmt.Errorf("the commit has %d operations, and the limit is %d: for a bulk load use Import", len(ops), MaxOperations)
	}
	if len(ops) == 0 && len(w.Asked.Track) == 0 {
		return body, errors.New("the commit has no operation")
	}
	var (
		own     []api.ReadGuard
		guarded = map[rowid.Row]int64{} // the earliest stamp among the premises
	)
	for _, guard := range w.premises {
		own, guarded[rowid.Of(guard.Model, guard.ID)] = append(own, guard), guard.ReadAt
	}
	body.Operations = make([]api.CommitOperation, len(ops))
	for i, op := range ops {
		if op.Wire.Action == "" {
			op.Err = errors.New("it is the zero Op")
		}
		if op.Err != nil {
			return body, fmt.Errorf("operation %d: %w", i+1, op.Err)
		}
		wire := w.complete(op.Wire, i)
		// As on a single write, a premise makes the guard cover the whole row.
		row := rowid.Of(wire.Model, wire.ID)
		if stamp, has := guarded[row]; wire.OnStale == api.OnStaleReject && (!has || *wire.ReadAt < stamp) {
			guarded[row] = *wire.ReadAt
			own = append(own, api.ReadGuard{Model: wire.Model, ID: wire.ID, ReadAt: *wire.ReadAt, OnStale: api.OnStaleReject})
		}
		body.Operations[i] = wire
	}
	body.Track = slices.Clone(w.Asked.Track)
	if len(ops) == 0 {
		body.Operations = nil
		for i := range body.Track {
			body.Track[i].Model = strings.ToLower(body.Track[i].Model) // as Ablo's own client spells it here
		}
	}
	body.Reads, err = w.Asked.premises(own...)
	return body, err
}

// complete gives the operation at index what depends on its commit.
func (w *Write) complete(op api.CommitOperation, index int) api.CommitOperation {
	if op.ID == "" {
		op.ID = derivedOpRowID(op.Model, w.Key, index)
	}
	if op.TransactionID == fenceMark {
		op.TransactionID = ""
	} else if !w.NoResults {
		op.TransactionID = operationID(w.Key, w.Tag, index)
	}
	if op.ReadAt == nil {
		op.ReadAt = w.readAt
	}
	op.OnStale = w.Asked.mode(op.OnStale)
	if op.ReadAt == nil || op.OnStale == api.OnStaleOverwrite {
		op.ReadAt, op.OnStale = nil, ""
	}
	return op
}

// derivedOpRowID joins with a space, which no key holds, so that it never gives a single create's id.
func derivedOpRowID(model, key string, index int) string {
	return rowid.Derive(model, key+" "+strconv.Itoa(index))
}
