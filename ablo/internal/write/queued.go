package write

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// queuedWrites remembers the writes of one API key whose calls returned before
// reads showed them. A call that decides from a read waits for them first:
// deciding to change nothing sends no guard that could find the read stale.
//
// Rows share a fixed number of buckets, which bounds the memory. A write replaces
// those in its bucket that were accepted before it was sent, since a database's
// changes reach Ablo's log in the order in which they were committed.
type queuedWrites struct {
	mu      sync.Mutex
	buckets map[uint16][]*unconfirmedWrite
	// anyRow is one more bucket, which all rows share.
	anyRow []*unconfirmedWrite
}

var bucketSeed = maphash.MakeSeed()

func bucketOf(model, id string) uint16 {
	return uint16(maphash.Comparable(bucketSeed, rowid.Of(model, id)))
}

// unconfirmedWrite is a write that reads may not show yet.
type unconfirmedWrite struct {
	pipe *pipeline.Pipeline
	key  string
	// acceptedAt is when the server answered "queued". It is zero if the write may never have arrived.
	acceptedAt time.Time
	visible    atomic.Bool
}

func (c *Client) queued() *queuedWrites { return pipeline.Attached[queuedWrites](c.Pipe) }

// noteQueued remembers a write that is still queued, for the calls that go on meanwhile.
func (w *Write) noteQueued(ops []api.CommitOperation) {
	q, write := w.client.queued(), &unconfirmedWrite{pipe: w.pipe, key: w.Key, acceptedAt: time.Now()}
	w.queued = write
	outdated := func(older *unconfirmedWrite) bool {
		return older == write || older.visible.Load() || !older.acceptedAt.After(w.firstSent)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.buckets == nil {
		q.buckets = map[uint16][]*unconfirmedWrite{}
	}
	q.anyRow = append(slices.DeleteFunc(q.anyRow, outdated), write)
	for _, op := range ops {
		bucket := bucketOf(op.Model, op.ID)
		q.buckets[bucket] = append(slices.DeleteFunc(q.buckets[bucket], outdated), write)
	}
}

// awaitOwnWrites returns once reads show every write to the row that this client has left queued.
func (w *Write) awaitOwnWrites(ctx context.Context, model, id string) error {
	q := w.client.queued()
	q.mu.Lock()
	writes := slices.Clone(q.buckets[bucketOf(model, id)])
	q.mu.Unlock()
	return awaitAll(ctx, writes, cmp.Or(w.Asked.ConfirmWithin, defaultConfirmWithin))
}

// AwaitQueued returns once reads show every write that the clients of pipe's API key have left queued.
func AwaitQueued(ctx context.Context, pipe *pipeline.Pipeline) error {
	q := pipeline.Attached[queuedWrites](pipe)
	q.mu.Lock()
	writes := slices.Clone(q.anyRow)
	q.mu.Unlock()
	return awaitAll(ctx, writes, defaultConfirmWithin)
}

func awaitAll(ctx context.Context, writes []*unconfirmedWrite, patience time.Duration) error {
	for _, earlier := range writes {
		if err := earlier.await(ctx, patience); err != nil {
			return err
		}
	}
	return nil
}

// observeAll reads rows to decide on, of which only the model and id are known.
func (w *Write) observeAll(ctx context.Context, r read.Reader, rows []*read.Target) error {
	for _, row := range rows {
		if err := w.awaitOwnWrites(ctx, row.Model, row.ID); err != nil {
			return err
		}
	}
	return r.ObserveAll(ctx, rows)
}

// await follows the write's record until it is no longer queued. A write that was
// accepted and has no record to follow is given the usual time to be confirmed.
func (u *unconfirmedWrite) await(ctx context.Context, patience time.Duration) error {
	waits := pipeline.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}
	for giveUp := time.Now().Add(patience); !u.visible.Load(); {
		record, err := FindRecord(ctx, read.Reader{Pipe: u.pipe}, u.key)
		switch {
		case record != nil && record.Status == api.CommitStatusConfirmed:
			u.visible.Store(true)
			return nil
		case !TookKey(record) && time.Since(u.acceptedAt) >= defaultConfirmWithin && (err == nil || isFinal(err)):
			u.visible.Store(!u.acceptedAt.IsZero())
			return nil
		case err != nil && !isFinal(err):
			return err
		case time.Now().After(giveUp):
			return fmt.Errorf("ablo: reads do not show this client's earlier write %q yet: it is still queued after %v", u.key, patience)
		}
		if err := pipeline.Sleep(ctx, waits.Next()); err != nil {
			return refusal.Prefixed(err)
		}
	}
	return nil
}
