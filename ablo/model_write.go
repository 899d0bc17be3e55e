package ablo

import (
	"context"

	"github.com/google/uuid"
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
	w, op := m.client.newWrite(collect(opts)), m.CreateOp(data)
	if op.wire.ID == "" && op.err == nil {
		op.wire.ID = derivedRowID(m.name, w.key)
	}
	return w.row(ctx, op)
}

// Update sets the given top-level fields and keeps the others. The last writer
// wins unless you pass [ReadAt]; to change a field by its old value use
// [Model.Modify]. A missing row gives [ErrNotFound].
func (m *Model[T]) Update(ctx context.Context, id string, set Fields, opts ...WriteOption) (Receipt, error) {
	return m.client.newWrite(collect(opts)).row(ctx, m.UpdateOp(id, set))
}

// Delete removes a row. A missing row gives [ErrNotFound].
func (m *Model[T]) Delete(ctx context.Context, id string, opts ...WriteOption) (Receipt, error) {
	return m.client.newWrite(collect(opts)).row(ctx, m.DeleteOp(id))
}
