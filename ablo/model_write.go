package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// rowIDSpace is the UUID namespace in which Ablo's own client derives row ids.
var rowIDSpace = uuid.MustParse("aa4ba6d4-bf0b-5b38-9c45-116f79a6e548")

func derivedRowID(model, key string) string {
	return uuid.NewSHA1(rowIDSpace, []byte(model+":"+key)).String()
}

// Create adds a row. Its id is data's "id" member or, if that is empty, one
// derived from the idempotency key, so that a resumed call is the same request.
// Receipt.RowID holds it, even beside an unknown outcome. An id that is taken
// gives [ErrExists].
func (m *Model[T]) Create(ctx context.Context, data T, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	id, encoded, err := m.shape.NewRow(&data)
	if err != nil {
		return Receipt{}, o.Invalid(&service, err)
	}
	if o.ensureKey(); id == "" {
		id = derivedRowID(m.name, o.Key)
	}
	return m.write(ctx, api.CommitActionCreate, id, encoded, &o)
}

// Update sets the given top-level fields and keeps the others. The last writer
// wins unless you pass [ReadAt]; to change a field by its old value use
// [Model.Modify]. A missing row gives [ErrNotFound].
func (m *Model[T]) Update(ctx context.Context, id string, set Fields, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	patch, err := m.shape.Update(id, set)
	if err != nil {
		return Receipt{}, o.Invalid(&service, err)
	}
	return m.update(ctx, id, patch, &o)
}

func (m *Model[T]) update(ctx context.Context, id string, patch json.RawMessage, o *options) (Receipt, error) {
	return m.write(ctx, api.CommitActionUpdate, id, patch, o)
}

// Delete removes a row. A missing row gives [ErrNotFound].
func (m *Model[T]) Delete(ctx context.Context, id string, opts ...WriteOption) (Receipt, error) {
	o := collect(opts)
	return m.delete(ctx, id, &o)
}

func (m *Model[T]) delete(ctx context.Context, id string, o *options) (Receipt, error) {
	return m.write(ctx, api.CommitActionDelete, id, nil, o)
}

func (m *Model[T]) write(ctx context.Context, action api.CommitAction, id string, data json.RawMessage, o *options) (Receipt, error) {
	if len(o.track) > 0 {
		// Newer servers drop track from a model route in silence, and refuse it on a commit.
		op := m.op(action, id)
		op.wire.Data, o.opTag = data, rowTag
		receipt, err := m.client.commit(ctx, []Op{op}, o)
		receipt.RowID = id
		return receipt, err
	}
	// Ablo's spec names the body field for the key, and its own client sends the header.
	o.ensureKey()
	body := api.ModelWrite{Data: data, IdempotencyKey: o.Key, Claim: o.claimID, FenceToken: o.fence}
	var own []api.ReadGuard
	if mode := o.mode(""); o.readAt != nil && mode != Overwrite {
		// The guard on the write may cover only the fields written; the premise covers the row.
		body.ReadAt, body.OnStale = o.readAt, mode
		own = []api.ReadGuard{{Model: m.name, ID: id, Fields: o.readFields, ReadAt: *o.readAt}}
	}
	var err error
	body.Reads, err = o.premises(own...)
	o.Refuse(cmp.Or(m.checkRow(id), err))
	if action != api.CommitActionCreate {
		return m.send(ctx, action, id, body, o)
	}
	ids := []newID{{model: m.name, id: id, freeAt: new(int64(0))}}
	return m.client.createIfFree(ctx, ids, o, func() (Receipt, error) {
		guarded := body
		guarded.ID = id
		if ids[0].freeAt != nil {
			guarded.ReadAt, guarded.OnStale = ids[0].freeAt, Reject
		}
		return m.send(ctx, action, id, guarded, o)
	})
}

// send makes one write on the model's own route, and reads from its receipt whether it was skipped.
func (m *Model[T]) send(ctx context.Context, action api.CommitAction, id string, body api.ModelWrite, o *options) (Receipt, error) {
	var req request
	switch server := m.client.pipe.Server(); action {
	case api.CommitActionCreate:
		req = built(api.NewCreateModelRowRequestWithBody(server, m.name, nil, jsonType, nil))
	case api.CommitActionUpdate:
		req = built(api.NewUpdateModelRowRequestWithBody(server, m.name, id, nil, jsonType, nil))
	default:
		req = built(api.NewDeleteModelRowRequestWithBody(server, m.name, id, nil, jsonType, nil))
	}
	if req.Err = cmp.Or(o.Err, req.Err); req.Err == nil {
		req.Body, req.Err = json.Marshal(&body)
	}
	if req.Err == nil && o.fence != nil {
		req.HTTP.Header.Set("Ablo-Claim-Continuation", o.claimID) // spares the write from load shedding
	}

	receipt, err := m.client.submit(ctx, req, o)
	receipt.RowID = id
	switch {
	case errors.Is(err, ErrClaimed) && m.client.hasClaimed(keyOf(m.name, id)):
		return receipt, fmt.Errorf("%w (this client has claimed the row: write through the claim)", err)
	case err != nil:
		return receipt, err
	case slices.Contains(receipt.MissingIDs, id):
		return receipt, rowNotFound(o.sent, m.name, id)
	}
	guards := body.Reads
	if action == api.CommitActionCreate && body.ReadAt != nil {
		guards = append(slices.Clip(guards), api.ReadGuard{Model: m.name, ID: id, ReadAt: *body.ReadAt})
	}
	if conflicts := m.client.holdsOf(ctx, receipt.Notifications, guards).conflicts; len(conflicts) > 0 {
		return receipt, heldBack(o.sent, fmt.Sprintf("the write to %s %q", m.name, id), conflicts)
	}
	return receipt, nil
}

func (o *options) ensureKey() {
	if o.Key == "" {
		o.Key = pipeline.NewKey()
	}
}
