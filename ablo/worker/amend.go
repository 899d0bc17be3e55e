package worker

import (
	"context"
	"errors"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// amendment is a write to the pool's own fields of a row that it does not hold.
// It lapses once any field that it writes changes, since the row has then been tried or reset.
type amendment struct {
	id    string
	patch ablo.Fields
	// values are the row's at the position stamp.
	values values
	stamp  int64
}

// outlasts moves the amendment past a change of its row, and reports whether it still stands.
func (a *amendment) outlasts(ch change) bool {
	if ch.position <= a.stamp {
		return true
	}
	a.stamp = ch.position
	for name := range a.patch {
		if value, has := ch.values[name]; has && value != a.values.of(name) {
			return false
		}
	}
	return ch.values != nil // a change without its data may be any
}

// amend makes the write unless it has lapsed. It waits for claims to end, since a rival may take a short look at the row.
func (p *pool) amend(ctx context.Context, a amendment) error {
	for {
		_, err := p.rows.Update(ctx, a.id, a.patch, ablo.ReadAt(a.stamp))
		if errors.Is(err, ablo.ErrNotFound) {
			return nil
		}
		if !errors.Is(err, ablo.ErrClaimed) && !errors.Is(err, ablo.ErrStale) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(jittered(patience)):
		}
		for ch, err := range p.changesFrom(ctx, ablo.AfterPosition(a.stamp)) {
			if err != nil || ch.id == a.id && !a.outlasts(ch) {
				return err
			}
		}
	}
}
