package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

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
	again := guarded(s.operation(api.CommitActionCreate, row.id, s.shape.row(row.id, nil)), 0)
	if _, err := s.commit(ctx, s.client, newName(), again); !errors.Is(err, ablo.ErrExists) {
		if err := wantRefusal("a create of a taken id, guarded at 0,", err, ablo.ErrStale); err != nil {
			return "", err
		}
	}
	if _, err := s.rows.Delete(ctx, row.id); err != nil {
		return "", err
	}
	_, err = s.commit(ctx, s.client, newName(), again)
	return "a create of a used id was refused, also after a delete", wantRefusal("a create of a used id, guarded at 0,", err, ablo.ErrStale)
}

func (s *session) guardMissing(ctx context.Context) (string, error) {
	other, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	id := newRowID()
	read, err := s.rows.Get(ctx, id)
	if !errors.Is(err, ablo.ErrNotFound) {
		return "", cmp.Or(err, broken("a row that was never made was found"))
	}
	absence := s.premise(testRow{id, read.Stamp})
	if _, err := s.commit(ctx, s.client, newName(), s.update(other, 0, 1), absence); isRefusal(err) {
		return "", broken("a premise on a row that was still missing was refused with %s", describe(err))
	} else if err != nil {
		return "", err
	}
	// A create that was cut short could land after the delete that cleans up.
	creating, cancel := uninterrupted(ctx)
	defer cancel()
	s.deleteAfterwards(id)
	create := s.newWrite(s.operation(api.CommitActionCreate, id, s.shape.row(id, nil)))
	if err := create.send(creating); err != nil {
		return "", err
	}
	// The first try meets the create while it is queued, if writes are. The second meets it in the log.
	_, early := s.commit(ctx, s.client, newName(), s.update(other, 0, 2), absence)
	if _, err := create.position(creating); err != nil {
		return "", err
	}
	_, late := s.commit(ctx, s.client, newName(), s.update(other, 0, 3), absence)
	return "a create made a read of the missing row stale", cmp.Or(
		wantRefusal("a premise that a row is missing, after its create,", late, ablo.ErrStale),
		wantRefusal("a premise that a row is missing, while its create was queued,", early, ablo.ErrStale))
}

func (s *session) commitAtomic(ctx context.Context) (string, error) {
	bystander, target, err := s.createPair(ctx)
	if err != nil {
		return "", err
	}
	// Ablo judges a guard itself, and leaves a where to the database.
	unmet := s.update(target, 0, 1)
	unmet.Where = json.RawMessage(encoded(ablo.Fields{"id": newRowID()}))
	for _, doomed := range []api.CommitOperation{guarded(s.update(target, 0, 1), target.stamp-1), unmet} {
		err := s.wantUntouched(ctx, bystander, target, func() error {
			err := s.newWrite(s.update(bystander, 0, 1), doomed).send(ctx)
			if isRefusal(err) {
				return nil
			}
			return cmp.Or(err, broken("a commit with a stale guard or an unmet where was accepted"))
		})
		if err != nil {
			return "", err
		}
	}
	return "a stale guard and an unmet where each stopped the whole commit", nil
}

// wantUntouched runs refused, which sends a commit that must fail, and checks that bystander did not change.
// It first waits for a later write to spare, since a part of that commit could still be queued.
func (s *session) wantUntouched(ctx context.Context, bystander, spare testRow, refused func() error) error {
	before, err := s.get(ctx, bystander)
	if err != nil {
		return err
	}
	if err := refused(); err != nil {
		return err
	}
	if _, err := s.commit(ctx, s.client, newName(), s.update(spare, 0, 2)); err != nil {
		return err
	}
	after, err := s.get(ctx, bystander)
	if err == nil && after.value != before.value {
		return broken("a part of a refused commit was applied")
	}
	return err
}
