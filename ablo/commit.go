package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

// maxOperations is what Ablo allows in one commit.
const maxOperations = 500

// Commit applies up to 500 operations, on any models, atomically and in order.
// It is never split. [ReadAt] guards each operation that has no guard of its own.
//
// Ablo skips an operation whose row is missing, or that [Notify] holds back,
// and applies the rest. Commit then returns the receipt with [ErrPartlyApplied],
// or with [ErrNotFound] or [ErrStale] if nothing was applied; Receipt.Results
// tells which. For all or nothing, use [Client.Transact].
func (c *Client) Commit(ctx context.Context, ops []Op, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	return c.commit(ctx, ops, &o)
}

func (c *Client) commit(ctx context.Context, ops []Op, o *options) (Receipt, error) {
	o.ensureKey()
	body, err := commitRequest(ops, o)
	o.Refuse(err)
	if o.Err != nil {
		return c.submit(ctx, request{}, o) // which refuses it
	}
	ids, err := newIDsOf(ops, body.Operations)
	switch {
	case err != nil:
		return Receipt{}, o.unsettled(err)
	case len(ids) == 0:
		return c.sendCommit(ctx, body, o)
	}
	return c.createIfFree(ctx, ids, o, func() (Receipt, error) { return c.sendCommit(ctx, withIDGuards(body, ids), o) })
}

func (c *Client) sendCommit(ctx context.Context, body api.CommitRequest, o *options) (Receipt, error) {
	req := built(api.NewCommitRequestWithBody(c.pipe.Server(), nil, jsonType, nil))
	if req.Err == nil {
		req.Body, req.Err = json.Marshal(&body)
	}
	receipt, err := c.submit(ctx, req, o)
	if err != nil {
		return receipt, err
	}
	return receipt, receipt.account(ctx, c, body, o.sent)
}

func commitRequest(ops []Op, o *options) (body api.CommitRequest, err error) {
	if len(ops) > maxOperations {
		return body, fmt.Errorf("the commit has %d operations, and the limit is %d: for a bulk load use Import", len(ops), maxOperations)
	}
	if len(ops) == 0 && len(o.track) == 0 {
		return body, errors.New("the commit has no operation")
	}
	var (
		own     []api.ReadGuard
		guarded = map[rowKey]int64{} // the earliest stamp among the premises
	)
	for _, guard := range o.ownReads {
		own, guarded[keyOf(guard.Model, guard.ID)] = append(own, guard), guard.ReadAt
	}
	body.Operations = make([]api.CommitOperation, len(ops))
	for i, op := range ops {
		if op.wire.Action == "" {
			op.err = errors.New("it is the zero Op")
		}
		if op.err != nil {
			return body, fmt.Errorf("operation %d: %w", i+1, op.err)
		}
		wire := o.complete(op.wire, i)
		// As on a single write, a premise makes the guard cover the whole row.
		row := keyOf(wire.Model, wire.ID)
		if stamp, has := guarded[row]; wire.OnStale == Reject && (!has || *wire.ReadAt < stamp) {
			guarded[row] = *wire.ReadAt
			own = append(own, api.ReadGuard{Model: wire.Model, ID: wire.ID, ReadAt: *wire.ReadAt, OnStale: Reject})
		}
		body.Operations[i] = wire
	}
	body.Track = slices.Clone(o.track)
	if len(ops) == 0 {
		body.Operations = nil
		for i := range body.Track {
			body.Track[i].Model = strings.ToLower(body.Track[i].Model) // as Ablo's own client spells it here
		}
	}
	body.Reads, err = o.premises(own...)
	return body, err
}

// complete gives the operation at index what depends on its commit.
func (o *options) complete(op api.CommitOperation, index int) api.CommitOperation {
	if op.ID == "" {
		op.ID = derivedOpRowID(op.Model, o.Key, index)
	}
	if !o.noResults {
		op.TransactionID = operationID(o.Key, o.opTag, index)
	}
	if op.ReadAt == nil {
		op.ReadAt = o.readAt
	}
	if op.OnStale = o.mode(op.OnStale); op.ReadAt == nil || op.OnStale == Overwrite {
		op.ReadAt, op.OnStale = nil, ""
	}
	return op
}

// derivedOpRowID joins with a space, which no key holds, so that it never gives a single create's id.
func derivedOpRowID(model, key string, index int) string {
	return derivedRowID(model, key+" "+strconv.Itoa(index))
}
