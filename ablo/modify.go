package ablo

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/surewrite/surewrite/ablo/api"
)

// Modify reads a row, lets change edit it, and writes the fields that changed,
// guarded on the read. If another writer got there first it starts again, so
// change may run many times and should do nothing but edit the value. An error
// from change ends the call and is returned as it is, except that the outcome
// of another call in it is hidden: this one applied nothing.
//
// Members that T lacks are kept at any depth, and stay with their element when
// change sorts or moves it. An edit that would leave their owner in doubt gives
// [ErrInvalid]. A field set to its zero value is sent even under omitempty. If
// nothing changed, nothing is written. The row returned is the value as change left it.
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], which means "done". No row comes with it.
// The first call spends the key even if it changes nothing.
func (m *Model[T]) Modify(ctx context.Context, id string, change func(*T) error, opts ...WriteOption) (Row[T], error) {
	o := collect(opts)
	o.refuseOwnGuard("Modify")
	var changed Row[T]
	w := m.client.newWrite(o)
	err := w.untilFresh(ctx, contest{
		round: func(w *write) error {
			stored, err := reader{w.pipe, o.ForSideCall()}.row(ctx, m.name, id)
			if errors.Is(err, ErrNotFound) {
				return gaveUp{err}
			} else if err != nil {
				return err
			}
			var patch json.RawMessage
			if changed, patch, err = m.edit(stored, change); err != nil {
				return err
			}
			var receipt Receipt
			if patch != nil {
				w.readAt = &stored.Stamp
				receipt, err = w.row(ctx, m.patchOp(id, patch))
			} else if w.keyGiven() {
				receipt, err = w.spendKey(ctx, []*txRow{{model: m.name, rawRow: stored}}, rowTag)
			}
			// Guess: the whole row was guarded, so the write's position is its stamp.
			changed.Stamp = max(changed.Stamp, receipt.LastSyncID)
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) {
			return m.client.modifiedRow(ctx, record, w.key, m.name, id)
		},
	})
	if err != nil {
		return Row[T]{}, err
	}
	return changed, nil
}

// edit lets change edit a stored row, and returns the patch that does the same, or nil.
func (m *Model[T]) edit(stored rawRow, change func(*T) error) (row Row[T], patch json.RawMessage, err error) {
	if row, err = m.decodeRow(stored); err != nil {
		return row, nil, err
	}
	edit, err := m.shape.Edit(stored.Data, &row.Data)
	if err != nil {
		return row, nil, invalid(err)
	}
	if err := change(&row.Data); err != nil {
		return row, nil, gaveUp{err}
	}
	if patch, err = edit.Patch(); err != nil {
		return row, nil, invalid(err)
	}
	return row, patch, nil
}
