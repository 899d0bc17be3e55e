package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
)

// maxOperations is what Ablo allows in one commit.
const maxOperations = 500

// Commit applies up to 500 operations, on any models, atomically and in order.
// It is never split. [ReadAt] guards each operation that has no guard of its own.
//
// Several updates of one row are sent as one.
//
// On a connected database an operation whose row is missing fails the commit with
// [ErrNotFound]. Ablo's own storage skips it, as any storage does one that [Notify]
// holds back, and applies the rest. Commit then returns the receipt with
// [ErrPartlyApplied], or with [ErrNotFound] or [ErrStale] if nothing was applied;
// Receipt.Results tells which. For all or nothing on any storage, use [Client.Transact].
func (c *Client) Commit(ctx context.Context, ops []Op, opts ...WriteOption) (Receipt, error) {
	w := c.newWrite(collect(opts))
	receipt, err := w.commit(ctx, ops)
	return receipt, w.doubtStale(ctx, err)
}

func (w *write) commit(ctx context.Context, ops []Op) (Receipt, error) {
	body, err := w.commitRequest(ops)
	if err = cmp.Or(w.asked.Err, err); err != nil {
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
	if carriers != nil && errors.Is(err, ErrDuplicate) {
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

func (w *write) sendCommit(ctx context.Context, body api.CommitRequest) (receipt Receipt, err error) {
	req := built(api.NewCommitRequestWithBody(w.pipe.Server(), nil, jsonType, nil))
	ctx, span := w.pipe.BeginRequest(ctx, req.HTTP, &w.asked.Options)
	defer span.EndRequest(&w.sent, &err)
	receipt, err = w.submitOps(ctx, req.WithJSON(&body), body.Operations...)
	w.noteQueued(receipt, body.Operations...)
	if err != nil {
		return receipt, err
	}
	return receipt, receipt.account(ctx, w.client, body, w.sent)
}

func (w *write) commitRequest(ops []Op) (body api.CommitRequest, err error) {
	if len(ops) > maxOperations {
		return body, fmt.Errorf("the commit has %d operations, and the limit is %d: for a bulk load use Import", len(ops), maxOperations)
	}
	if len(ops) == 0 && len(w.asked.track) == 0 {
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
		if op.wire.Action == "" {
			op.err = errors.New("it is the zero Op")
		}
		if op.err != nil {
			return body, fmt.Errorf("operation %d: %w", i+1, op.err)
		}
		wire := w.complete(op.wire, i)
		// As on a single write, a premise makes the guard cover the whole row.
		row := rowid.Of(wire.Model, wire.ID)
		if stamp, has := guarded[row]; wire.OnStale == Reject && (!has || *wire.ReadAt < stamp) {
			guarded[row] = *wire.ReadAt
			own = append(own, api.ReadGuard{Model: wire.Model, ID: wire.ID, ReadAt: *wire.ReadAt, OnStale: Reject})
		}
		body.Operations[i] = wire
	}
	body.Track = slices.Clone(w.asked.track)
	if len(ops) == 0 {
		body.Operations = nil
		for i := range body.Track {
			body.Track[i].Model = strings.ToLower(body.Track[i].Model) // as Ablo's own client spells it here
		}
	}
	body.Reads, err = w.asked.premises(own...)
	return body, err
}

// complete gives the operation at index what depends on its commit.
func (w *write) complete(op api.CommitOperation, index int) api.CommitOperation {
	if op.ID == "" {
		op.ID = derivedOpRowID(op.Model, w.key, index)
	}
	if op.TransactionID == fenceMark {
		op.TransactionID = ""
	} else if !w.noResults {
		op.TransactionID = operationID(w.key, w.tag, index)
	}
	if op.ReadAt == nil {
		op.ReadAt = w.readAt
	}
	op.OnStale = w.asked.mode(op.OnStale)
	if op.ReadAt == nil || op.OnStale == Overwrite {
		op.ReadAt, op.OnStale = nil, ""
	}
	return op
}

// derivedOpRowID joins with a space, which no key holds, so that it never gives a single create's id.
func derivedOpRowID(model, key string, index int) string {
	return rowid.Derive(model, key+" "+strconv.Itoa(index))
}
