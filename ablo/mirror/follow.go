package mirror

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	pageSize = 1000
	// idsInQuery keeps the URL of a look-up short.
	idsInQuery = 50
	// patientReads is how many reads in a row may be of no use before Status says so.
	patientReads = 10
)

var (
	errScopeChanged = errors.New("mirror: the key's sync groups changed")
	errOutpaced     = errors.New("mirror: rows that must be read change faster than the reads are answered: " +
		"use a Where with fewer rows entering, or one that can be judged locally")
)

// follower turns the log into states that the mirror may show. It alone writes to the mirror.
//
// Only the end of the log and a read's stamp are known to lie between two commits, so
// changes gather in a draft until the feed has reached what is, or once was, the end.
// A row that is read may be newer than the draft, which is therefore held until
// the feed has passed the read.
type follower[T any] struct {
	mirror *Mirror[T]
	config config
	raw    *ablo.Model[json.RawMessage]
	shape  *rowjson.Shape

	open, held *draft[T] // held may be nil
	position   int64
	listed     feed.Checkpoint   // what the listing saw of the log, until the feed has confirmed it
	newest     feed.Checkpoint   // the newest change that the rows reflect
	doubted    []feed.Checkpoint // what newest was each time that a shared reader started afresh
	lastRead   time.Time         // when the latest read of rows ended
	vainReads  int               // how many reads in a row led to no state that could be shown
}

// run follows the log until the mirror stops. err is how the first listing ended.
func (f *follower[T]) run(ctx context.Context, err error) {
	waits := &pipeline.Backoff{Min: 500 * time.Millisecond, Max: 30 * time.Second, Jitter: 0.5}
	if err == nil {
		err = f.follow(ctx, waits)
	}
	for ctx.Err() == nil && f.outlasts(err) {
		f.report(err)
		_ = pipeline.Sleep(ctx, waits.Next()) // an ended context fails the listing
		if err = f.list(ctx); err == nil {
			err = f.follow(ctx, waits)
		}
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("mirror: %w", context.Cause(ctx))
	}
	f.open, f.held = nil, nil
	f.mirror.update(func() { f.mirror.status.Stopped = err })
}

// outlasts reports whether to list again after a failure. Until the first load, a refusal is Start's to return.
func (f *follower[T]) outlasts(err error) bool {
	loaded := !f.mirror.asOf.IsZero()
	return !errors.Is(err, ErrTooManyRows) && (loaded || errors.Is(err, ablo.ErrLogRestored) || errors.Is(err, errScopeChanged))
}

func (f *follower[T]) report(err error) { f.mirror.update(func() { f.mirror.status.LastError = err }) }

// list drafts the replacement of every row. Its pages are of different moments, which replaying the log evens out.
func (f *follower[T]) list(ctx context.Context) (err error) {
	f.listed, err = feed.Log(f.raw.Client().Log).Checkpoint(ctx)
	if err != nil {
		return err
	}
	f.open, f.held = newDraft[T](), nil
	for id := range f.mirror.rows {
		f.open.rows[id] = drafted[T]{}
	}
	for id := range f.mirror.misfits {
		f.open.rows[id] = drafted[T]{}
	}
	query, count, first := f.config.query, 0, true
	// The id never changes, so no row can move past the cursor unseen.
	query.OrderBy, query.PageSize = "id", pageSize
	for page, err := range f.raw.Pages(ctx, query) {
		if err == nil {
			err = f.listed.Cover(ctx, page.Stamp)
		}
		if err != nil {
			return err
		}
		if first {
			f.position, first = page.Stamp, false
		}
		for _, row := range page.Rows {
			f.open.rows[row.ID] = f.decode(ctx, row)
		}
		count += len(page.Rows)
		if err := f.checkSize(count); err != nil {
			return err
		}
		f.config.progress(count)
	}
	f.lastRead, f.newest, f.doubted = time.Now(), f.listed, nil
	return nil
}

// feedFailed notes an outage, or that the feed has started afresh and its history must be verified.
func (f *follower[T]) feedFailed(err error) {
	if errors.Is(err, errRewound) {
		f.doubted = append(f.doubted, f.newest)
	} else {
		f.report(err)
	}
}

func (f *follower[T]) checkSize(rows int) error {
	if rows > f.config.maxRows {
		return fmt.Errorf("%w: %s has more than %d that match: narrow Where, or raise MaxRows", ErrTooManyRows, f.raw.Name(), f.config.maxRows)
	}
	return nil
}

// follow returns why the feed ended.
func (f *follower[T]) follow(outer context.Context, waits *pipeline.Backoff) error {
	ctx, stop := context.WithCancelCause(outer)
	defer stop(nil)
	ctx = ablo.WithFeedTrace(ctx, ablo.FeedTrace{Failed: f.feedFailed, CaughtUp: func(asOf time.Time) {
		waits.Reset()
		switch err := f.caughtUp(ctx, asOf); {
		case errors.Is(err, ErrTooManyRows), errors.Is(err, ablo.ErrLogRestored):
			stop(err)
		case err != nil:
			f.report(err) // the next catch-up tries again
		}
	}})
	for change, err := range f.config.source(ctx, f.position) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			f.newest = f.newest.At(change.Cursor)
			err = f.apply(ctx, change)
		}
		if err != nil {
			return err
		}
	}
	return errors.New("mirror: the source ended")
}

func (f *follower[T]) caughtUp(ctx context.Context, asOf time.Time) error {
	if !asOf.After(f.lastRead) {
		return nil // a row that was read may be ahead of the feed
	}
	if err := f.listed.Verify(ctx); err != nil {
		return err
	}
	for ; len(f.doubted) > 0; f.doubted = f.doubted[1:] {
		if err := f.doubted[0].Verify(ctx); err != nil {
			return err
		}
	}
	if f.held != nil {
		if err := f.settleHeld(); err != nil {
			return err
		}
	}
	unread := f.open.unread()
	if err := f.read(ctx, unread); err != nil {
		return err
	}
	closed := f.closeDraft(asOf)
	if len(unread) == 0 {
		return f.publish(closed)
	}
	f.held = closed
	return nil
}

// settleHeld shows the held draft, once the feed has given every change that its reads reflect, and none after.
// If the reads were ahead of the draft, it shows the state at the feed's position instead, provided that is known.
func (f *follower[T]) settleHeld() error {
	held := f.held
	f.held = nil
	if !held.overtaken {
		return f.publish(held)
	}
	f.open = held.absorb(f.open)
	if len(f.open.unread()) > 0 {
		f.vainReads++
		if f.vainReads >= patientReads {
			f.report(errOutpaced)
		}
		return nil
	}
	return f.publish(f.closeDraft(held.asOf))
}

// closeDraft ends the open draft at the feed's position, and opens a new one.
func (f *follower[T]) closeDraft(asOf time.Time) *draft[T] {
	closed := f.open
	closed.position, closed.asOf = f.position, asOf
	f.open = newDraft[T]()
	return closed
}

// read asks the server which of some rows match, and what they hold. On an error the draft is as it was.
func (f *follower[T]) read(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	found, readThrough := map[string]drafted[T]{}, f.position
	for some := range slices.Chunk(ids, idsInQuery) {
		query := ablo.Query{Where: append(slices.Clip(f.config.query.Where), ablo.In("id", some...))}
		var readAt int64 // the first page's stamp, which the later pages reflect too
		for page, err := range f.raw.Pages(ctx, query) {
			if err != nil {
				return err
			}
			readAt = cmp.Or(readAt, max(page.Stamp, f.position))
			readThrough = max(readThrough, page.Stamp)
			for _, row := range page.Rows {
				found[row.ID] = f.decode(ctx, row)
			}
		}
		for _, id := range some {
			row := found[id]
			row.readAt = readAt
			found[id] = row
		}
	}
	maps.Copy(f.open.rows, found)
	f.open.readThrough = readThrough
	f.lastRead = time.Now()
	return nil
}

func (f *follower[T]) publish(d *draft[T]) error {
	m := f.mirror
	if err := f.checkSize(d.sizeOver(m.rows)); err != nil {
		return err
	}
	f.vainReads = 0
	m.show(d)
	return nil
}
