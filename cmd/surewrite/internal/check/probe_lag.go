package check

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
)

// The probes in this file are about the time between a write's acceptance and its confirmation.

var errNotQueued = untestable("no write was queued: needs --write on a connected database")

// inLag runs a trial that must happen while a write is queued, until one does.
func (s *session) inLag(trial func() (inTime bool, err error)) error {
	for range 3 {
		if inTime, err := trial(); inTime || err != nil {
			return err
		}
	}
	if !s.sawQueued.Load() {
		return errNotQueued
	}
	return untestable("each write was confirmed before it could be tested")
}

// sight is a row's first free field as a read showed it. A database may spell a value
// otherwise than it was sent, so probes compare one sight with another.
type sight struct {
	value string
	stamp int64
}

// A viewer reads a row by one route.
type viewer func(context.Context, testRow) (sight, error)

func (s *session) get(ctx context.Context, row testRow) (sight, error) {
	read, err := s.rows.Get(ctx, row.id)
	return sight{encoded(read.Data[s.shape.free[0]]), read.Stamp}, err
}

func (s *session) listed(ctx context.Context, row testRow) (sight, error) {
	page, err := s.rows.List(ctx, where(ablo.In("id", row.id)))
	if err != nil {
		return sight{}, err
	}
	if len(page.Rows) != 1 {
		return sight{}, broken("a list lacks a row whose create was confirmed")
	}
	return sight{encoded(page.Rows[0].Data[s.shape.free[0]]), page.Stamp}, nil
}

// change is an update that was accepted and may still be queued.
type change struct {
	*write
	row    testRow
	before sight
}

// startChange makes a row, views it, and sends an update of it.
func (s *session) startChange(ctx context.Context, view viewer) (change, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return change{}, err
	}
	before, err := view(ctx, row)
	if err != nil {
		return change{}, err
	}
	row.stamp = before.stamp
	w := s.newWrite(s.update(row, 0, 1))
	return change{w, row, before}, w.send(ctx)
}

func (s *session) guardQueued(ctx context.Context) (string, error) {
	return "a readAt from before a queued write was stale", s.wantStaleInLag(ctx, "a readAt", func(read testRow) *write {
		return s.newWrite(guarded(s.update(read, 0, 2), read.stamp))
	})
}

func (s *session) premiseQueued(ctx context.Context) (string, error) {
	other, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	return "a premise from before a queued write was stale", s.wantStaleInLag(ctx, "a premise", func(read testRow) *write {
		w := s.newWrite(s.update(other, 0, 1))
		w.body.Reads = append(w.body.Reads, s.premise(read))
		return w
	})
}

// wantStaleInLag checks that a write which rests on a read is refused while a change to that row is queued.
func (s *session) wantStaleInLag(ctx context.Context, guard string, restingOn func(read testRow) *write) error {
	return s.inLag(func() (bool, error) {
		first, err := s.startChange(ctx, s.get)
		if err != nil {
			return false, err
		}
		if !first.queued() {
			return false, nil
		}
		if err := wantRefusal(guard+" from before a queued write", restingOn(first.row).send(ctx), ablo.ErrStale); err != nil {
			return false, err
		}
		// The refusal proves something only if the first write is still queued after it.
		err = first.send(ctx)
		return first.queued(), err
	})
}

func (s *session) readStamp(ctx context.Context) (string, error) {
	return "a read that lacked a queued write had a stamp before it", s.wantHonestStamps(ctx, "a read", s.get)
}

func (s *session) pageStamp(ctx context.Context) (string, error) {
	return "a list that lacked a queued write had a stamp before it", s.wantHonestStamps(ctx, "a list", s.listed)
}

// wantHonestStamps views a row until a queued write shows. No view without the write may have a stamp that covers it.
func (s *session) wantHonestStamps(ctx context.Context, what string, view viewer) error {
	return s.inLag(func() (bool, error) {
		c, err := s.startChange(ctx, view)
		if err != nil {
			return false, err
		}
		if !c.queued() {
			return false, nil
		}
		var oldStamps []int64
		err = poll(ctx, func() (bool, error) {
			now, err := view(ctx, c.row)
			if now.value == c.before.value {
				oldStamps = append(oldStamps, now.stamp)
			}
			return now.value != c.before.value, err
		})
		if err != nil || len(oldStamps) == 0 {
			return false, err
		}
		position, err := c.position(ctx)
		if err == nil && slices.Max(oldStamps) >= position {
			return false, broken("%s had the old value, with a stamp that covers the new one", what)
		}
		return true, err
	})
}

func (s *session) confirmedRead(ctx context.Context) (string, error) {
	return "reads showed a write as soon as its receipt said confirmed", s.wantShownOnceConfirmed(ctx, "receipt", func(w *write) (bool, error) {
		if !w.queued() {
			return true, nil
		}
		err := w.send(ctx)
		return !w.queued(), err
	})
}

func (s *session) confirmedRecord(ctx context.Context) (string, error) {
	return "reads showed a write as soon as its record said confirmed", s.wantShownOnceConfirmed(ctx, "record", func(w *write) (bool, error) {
		record, err := s.client.Commits.Get(ctx, w.key)
		return record.Status == ablo.CommitConfirmed, err
	})
}

// wantShownOnceConfirmed checks that a read and a list each show a write right after confirmed reports it.
func (s *session) wantShownOnceConfirmed(ctx context.Context, source string, confirmed func(*write) (bool, error)) error {
	for _, view := range []viewer{s.get, s.listed} {
		c, err := s.startChange(ctx, view)
		if err != nil {
			return err
		}
		if err := poll(ctx, func() (bool, error) { return confirmed(c.write) }); err != nil {
			return err
		}
		now, err := view(ctx, c.row)
		if err != nil {
			return err
		}
		if now.value == c.before.value {
			return broken("a read lacked a write whose %s said confirmed", source)
		}
	}
	return nil
}

// logOrder follows the log while several writes race, and then reads the same stretch again.
func (s *session) logOrder(ctx context.Context) (string, error) {
	rows := make([]testRow, 4)
	for i := range rows {
		var err error
		if rows[i], err = s.createEditable(ctx, 1); err != nil {
			return "", err
		}
	}
	var writers errgroup.Group
	for _, row := range rows {
		writers.Go(func() error {
			_, err := s.commit(ctx, s.client, newName(), s.update(row, 0, 1))
			return err
		})
	}
	written := make(chan error, 1)
	go func() { written <- writers.Wait() }()

	start := rows[len(rows)-1].stamp
	head, served := start, map[int64]bool{}
	following := poll(ctx, func() (bool, error) {
		lastRound := len(written) > 0
		for change, err := range s.client.Log.All(ctx, ablo.AfterPosition(head), ablo.LogFilter{}) {
			if err != nil {
				return false, err
			}
			head, served[change.Position] = max(head, change.Position), true
		}
		return lastRound, nil
	})
	if err := cmp.Or(<-written, following); err != nil {
		return "", err
	}
	if len(served) == 0 {
		return "", broken("the log lacks writes that were confirmed")
	}
	for change, err := range s.client.Log.All(ctx, ablo.AfterPosition(start), ablo.LogFilter{}) {
		if err != nil {
			return "", err
		}
		if change.Position > head {
			break
		}
		if !served[change.Position] {
			return "", broken("a change appeared below a position already served")
		}
	}
	return "a reader that followed racing writes missed none", nil
}
