package check

import (
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// createChanged returns a row as it was read before a write to its first free field, and that write's position.
func (s *session) createChanged(ctx context.Context, fields int) (row testRow, position int64, err error) {
	row, err = s.createEditable(ctx, fields)
	if err != nil {
		return row, 0, err
	}
	read, err := s.rows.Get(ctx, row.id)
	if err != nil {
		return row, 0, err
	}
	row.stamp = read.Stamp
	position, err = s.commit(ctx, s.client, newName(), s.update(row, 0, 1))
	return row, position, err
}

func (s *session) premise(row testRow, fields ...string) api.ReadGuard {
	return api.ReadGuard{Model: s.shape.model.Key, ID: row.id, ReadAt: row.stamp, Fields: fields, OnStale: ablo.Reject}
}

func guarded(op api.CommitOperation, stamp int64) api.CommitOperation {
	op.ReadAt, op.OnStale = &stamp, ablo.Reject
	return op
}

func (s *session) stamp(ctx context.Context) (string, error) {
	row, position, err := s.createChanged(ctx, 1)
	if err != nil {
		return "", err
	}
	_, err = s.commit(ctx, s.client, newName(), guarded(s.update(row, 0, 2), position-1))
	if err := wantRefusal("a guard just before the receipt's position", err, ablo.ErrStale); err != nil {
		return "", err
	}
	_, err = s.commit(ctx, s.client, newName(), guarded(s.update(row, 0, 2), position))
	if errors.Is(err, ablo.ErrStale) {
		return "", broken("a guard at the receipt's position was stale")
	}
	return "a guard at the receipt's position passed, and one before it was stale", err
}

func (s *session) guardRow(ctx context.Context) (string, error) {
	row, _, err := s.createChanged(ctx, 1)
	if err != nil {
		return "", err
	}
	otherField := min(1, len(s.shape.free)-1)
	_, err = s.commit(ctx, s.client, newName(), s.update(row, otherField, 2), s.premise(row))
	return "a write on a stale premise was refused", wantRefusal("a write on a stale premise", err, ablo.ErrStale)
}

func (s *session) guardFields(ctx context.Context) (string, error) {
	row, _, err := s.createChanged(ctx, 2)
	if err != nil {
		return "", err
	}
	_, err = s.commit(ctx, s.client, newName(), guarded(s.update(row, 1, 1), row.stamp), s.premise(row, s.shape.free[1]))
	if errors.Is(err, ablo.ErrStale) {
		return "", broken("a change to another field made the guard stale")
	}
	if err != nil {
		return "", err
	}
	_, err = s.commit(ctx, s.client, newName(), s.update(row, 1, 2), s.premise(row, s.shape.free[0]))
	return "only a change to the guarded field was stale", wantRefusal("a premise on a changed field", err, ablo.ErrStale)
}

func (s *session) guardCreate(ctx context.Context) (string, error) {
	row, err := s.create(ctx, nil)
	if err != nil {
		return "", err
	}
	if _, err := s.rows.Delete(ctx, row.id); err != nil {
		return "", err
	}
	again := s.operation(api.CommitActionCreate, row.id, s.shape.row(row.id, nil))
	_, err = s.commit(ctx, s.client, newName(), guarded(again, 0))
	return "a create of a deleted row's id was stale", wantRefusal("a create of a used id, guarded at 0,", err, ablo.ErrStale)
}

func (s *session) replay(ctx context.Context) (string, error) {
	row, position, err := s.createChanged(ctx, 1)
	if err != nil {
		return "", err
	}
	key, op := newName(), guarded(s.update(row, 0, 2), position)
	first, err := s.commit(ctx, s.client, key, op)
	if err != nil {
		return "", err
	}
	second, err := s.commit(ctx, s.client, key, op)
	switch {
	case errors.Is(err, ablo.ErrStale):
		return "", broken("the repeat of an applied write was refused as stale")
	case err == nil && second != first:
		return "", broken("the repeat got another log position")
	}
	return "the repeat got the first receipt", err
}

func (s *session) keyReuse(ctx context.Context) (string, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	key := newName()
	_, err = s.commit(ctx, s.client, key, s.operation(api.CommitActionUpdate, row.id, ablo.Fields{}))
	if err != nil {
		return "", err
	}
	_, err = s.rows.Update(ctx, row.id, s.patch(row, 0, 1), ablo.IdempotencyKey(key))
	return "the key of an empty update could not be used again", wantRefusal("another write under a spent key", err, ablo.ErrKeyReused)
}

func (s *session) commitRecord(ctx context.Context) (string, error) {
	row, position, err := s.createChanged(ctx, 1)
	if err != nil {
		return "", err
	}
	row.stamp = position
	key, op := newName(), guarded(s.update(row, 0, 2), position)
	op.TransactionID = newName()
	if _, err := s.commit(ctx, s.client, key, op, s.premise(row)); err != nil {
		return "", err
	}
	record, err := s.client.Commits.Get(ctx, key)
	if err != nil {
		return "", err
	}
	keptRead := slices.ContainsFunc(record.Reads, func(r api.ReadGuard) bool { return r.ReadAt == position }) ||
		slices.ContainsFunc(record.ReadSet, func(r api.RecordedRead) bool { return r.Watermark == position })
	switch {
	case record.Status != api.CommitStatusConfirmed:
		return "", broken("the record of a confirmed write is not confirmed")
	case len(record.Operations) != 1:
		return "", broken("the record lists %d operations of 1", len(record.Operations))
	case record.Operations[0].ReadAt == nil || *record.Operations[0].ReadAt != position:
		return "", broken("the record lacks the operation's readAt")
	case record.Operations[0].TransactionID != op.TransactionID:
		return "", broken("the record lacks the operation's transactionId")
	case !keptRead:
		return "", broken("the record lacks the commit's reads")
	}
	return "the record has the reads, readAt and transactionId", nil
}
