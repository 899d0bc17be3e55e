package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

func (s *session) replay(ctx context.Context) (string, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	w := s.newWrite(guarded(s.update(row, 0, 1), row.stamp))
	if err := w.send(ctx); err != nil {
		return "", err
	}
	repeat := func() error {
		err := w.send(ctx)
		if errors.Is(err, ablo.ErrStale) {
			return broken("the repeat of an applied write was refused as stale")
		}
		return err
	}
	// One repeat comes while the write is queued, if writes are, and one after it is confirmed.
	if err := repeat(); err != nil {
		return "", err
	}
	position, err := w.position(ctx)
	if err != nil {
		return "", err
	}
	if err := repeat(); err != nil {
		return "", err
	}
	if !w.queued() && w.receipt.LastSyncID != position {
		return "", broken("the repeat got another log position")
	}
	return "the repeat got the first receipt", nil
}

func (s *session) keyReuse(ctx context.Context) (string, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	key := ablo.IdempotencyKey(newName())
	if _, err := s.rows.Update(ctx, row.id, s.patch(row, 0, 1), key); err != nil {
		return "", err
	}
	_, err = s.rows.Update(ctx, row.id, s.patch(row, 0, 2), key)
	return "another write under a spent key was refused", wantRefusal("another write under a spent key", err, ablo.ErrKeyReused)
}

func (s *session) refusalRecord(ctx context.Context) (string, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	// This write's receipt gives the time on the server's clock.
	earlier := s.newWrite(s.update(row, 0, 1))
	if err := earlier.send(ctx); err != nil {
		return "", err
	}
	op := guarded(s.update(row, 0, 2), row.stamp-1)
	op.TransactionID = newName()
	stale := s.newWrite(op)
	if err := wantRefusal("a stale write", stale.send(ctx), ablo.ErrStale); err != nil {
		return "", err
	}
	record, err := s.client.Commits.Get(ctx, stale.key)
	switch {
	case errors.Is(err, ablo.ErrNotFound):
		return "", broken("a refused commit left no record")
	case err != nil:
		return "", err
	case record.Status != ablo.CommitRejected:
		return "", broken("the record of a refused commit does not say rejected")
	case len(record.Operations) != 1 || record.Operations[0].TransactionID != op.TransactionID:
		return "", broken("the record lacks the operation's transactionId")
	case record.CreatedAt.Sub(earlier.receipt.CreatedAt).Abs() > time.Minute:
		return "", broken("the record lacks the time of the refusal")
	}
	return "a refused commit's record has its transactionId and its time", nil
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
