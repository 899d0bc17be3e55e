package ablo

import (
	"context"
	"errors"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
)

// Modify reads a row, lets change edit it, and writes the fields that changed,
// guarded on the read. If another writer got there first it starts again, so
// change may run many times and should do nothing but edit the value. An error
// from change ends the call and is returned as it is.
//
// Fields that T lacks are kept, and a field set to its zero value is sent even
// under omitempty. If nothing changed, nothing is written.
//
// With an [IdempotencyKey], a job that is delivered twice applies once: the
// second call gives [ErrAlreadyApplied], which means "done".
func (m *Model[T]) Modify(ctx context.Context, id string, change func(*T) error, opts ...WriteOption) (Row[T], error) {
	o := collect(opts)
	if o.readAt != nil {
		o.refuse(errors.New("ReadAt does not fit Modify, which guards on its own read"))
	}
	var row Row[T]
	err := m.client.untilFresh(ctx, &o, contest{
		round: func(o *options) (err error) {
			if row, err = m.get(ctx, id, o.forReads()); errors.Is(err, ErrNotFound) {
				return gaveUp{err}
			} else if err != nil {
				return err
			}
			row, err = m.applyChange(ctx, row, change, o)
			return err
		},
		isThisWork: func(record *api.CommitRecord) (bool, error) { return m.client.wroteRow(ctx, record, m.name, id) },
	})
	if err != nil {
		return Row[T]{}, err
	}
	return row, nil
}

// applyChange lets change edit row, and writes the difference guarded on its stamp.
func (m *Model[T]) applyChange(ctx context.Context, row Row[T], change func(*T) error, o *options) (Row[T], error) {
	before, err := encodeMembers(&row.Data)
	if err != nil {
		return row, prefixed(err)
	}
	if err := change(&row.Data); err != nil {
		return row, gaveUp{err}
	}
	patch, err := encodeChanges(before, &row.Data)
	if err != nil {
		return row, prefixed(err)
	}
	if patch == nil {
		return row, nil
	}
	o.readAt = new(row.Stamp)
	receipt, err := m.update(ctx, row.ID, patch, o)
	if err != nil {
		return row, err
	}
	// Guess: the whole row was guarded, so the write's position is its stamp.
	row.Stamp = max(row.Stamp, receipt.LastSyncID)
	if results := receipt.OperationResults; len(results) == 1 {
		// The stored row may have fields that the server computes.
		var stored T
		if codec.Unmarshal(results[0].Row, &stored) == nil {
			row.Data = stored
		}
	}
	return row, nil
}
