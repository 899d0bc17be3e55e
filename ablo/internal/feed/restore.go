package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// ErrRestored is ablo.ErrLogRestored.
var ErrRestored = pipeline.NewSentinel("the log was restored, or the position is from another log")

func restored(format string, args ...any) error {
	return fmt.Errorf("ablo: %w: %s; take a cursor from Log.Head, list the rows again, and start after it", ErrRestored, fmt.Sprintf(format, args...))
}

func fingerprintOf(c Change) fingerprint {
	return loggedFingerprint(c.Position, c.Op, c.RowID, c.At, c.Data)
}

// checkStart fails with ErrRestored unless the log still holds the change that the reader's start was taken at.
func (r *reader) checkStart(ctx context.Context) error {
	if !r.start.known() || r.lastSeen.known() && r.lastSeen.Position == r.start.Position && r.start.matches(r.lastSeen) {
		return nil
	}
	// The reader's filter need not select that change, so the whole log is asked.
	whole := *r
	whole.filter, whole.lastSeen = api.ListLogEntriesParams{}, r.start
	page, err := whole.recheck(ctx)
	// If the change has expired, those after it may have too, unless the log goes on at the very next position.
	if err == nil && !whole.lastSeen.known() && len(page.changes) > 0 && page.changes[0].Position > r.position+1 {
		return restored("it now begins at %d, so changes after %d may have been dropped", page.changes[0].Position, r.position)
	}
	return err
}

// recheck reads the last seen change again, with the one after it, and runs checkHistory on that page.
func (r *reader) recheck(ctx context.Context) (logPage, error) {
	r.pageSize = 2
	page, err := r.pageAfter(ctx, r.beforeLastSeen())
	if err == nil {
		err = r.checkHistory(ctx, page)
	}
	if errors.Is(err, pipeline.ErrReplyTooLarge) {
		return logPage{}, nil // skip the check: a large change that was already delivered must not stop the reader
	}
	return page, err
}

// checkHistory fails with ErrRestored if page contradicts what the reader has seen. Each request starts
// just before the last seen change, so the reply must hold that change as it was, and no other
// change between it and the reader's position.
func (r *reader) checkHistory(ctx context.Context, page logPage) error {
	found := false
	for _, change := range page.changes {
		if change.Position > r.lastSeen.Position && change.Position <= r.position {
			return restored("change %d has appeared behind position %d", change.Position, r.position)
		}
		if change.Position == r.lastSeen.Position && r.lastSeen.known() {
			found = true
			if !r.lastSeen.matches(fingerprintOf(change)) {
				return restored("position %d now holds another change", change.Position)
			}
		}
	}
	if found || !r.lastSeen.known() {
		return nil
	}
	// The end is read before the oldest entry, so that a log that was emptied and grows again cannot pass both checks.
	if err := r.checkEnd(ctx); err != nil {
		return err
	}
	// Guess: the log drops its oldest entries first, so if an older one is still there, the last seen change did not just expire.
	oldest, err := r.page(ctx, api.ListLogEntriesParams{After: new(firstCursor), Limit: new(int64(1))})
	if err != nil {
		return err
	}
	if len(oldest.changes) > 0 && oldest.changes[0].Position <= r.lastSeen.Position {
		return restored("change %d is gone, or this key may not see it", r.lastSeen.Position)
	}
	r.lastSeen = fingerprint{Position: r.lastSeen.Position}
	return nil
}

// checkFirstPage checks that the reader's start and model exist, and sets lastSeen to the newest change up to the start.
func (r *reader) checkFirstPage(ctx context.Context, page logPage) error {
	if len(page.changes) > 0 { // the log reaches this far, and the model exists
		r.findLastSeen(page)
		return nil
	}
	if r.waitsOutOutages && r.filter.Model != nil {
		if err := r.checkModel(ctx, *r.filter.Model); err != nil {
			return err
		}
	}
	if r.position == 0 {
		return nil
	}
	if err := r.checkEnd(ctx); err != nil || !r.waitsOutOutages {
		return err
	}
	newest, err := r.page(ctx, r.filter)
	if err != nil {
		return err
	}
	if len(newest.changes) == 0 {
		r.lastSeen = fingerprint{}
	}
	r.findLastSeen(newest)
	return nil
}

func (r *reader) findLastSeen(page logPage) {
	for _, change := range slices.Backward(page.changes) {
		if change.Position <= r.position {
			r.lastSeen = fingerprintOf(change)
			return
		}
	}
}

// checkEnd refuses a position past the end of the log. The newest entry does
// not settle that alone, since a stamp also counts changes that the key cannot see.
func (r *reader) checkEnd(ctx context.Context) error {
	newest, err := r.page(ctx, api.ListLogEntriesParams{Limit: new(int64(1))})
	if err != nil {
		return err
	}
	end, _ := positionOf(newest.next)
	if end >= r.position {
		return nil
	}
	models, err := r.modelsToRead(ctx, newest)
	if err != nil {
		return unlessRefused(err)
	}
	for _, model := range models {
		var stamp int64
		stamp, err = r.stamp(ctx, model)
		if !isFinalRefusal(err) {
			end = max(end, stamp)
			break
		}
	}
	if err != nil || end >= r.position {
		return unlessRefused(err)
	}
	return restored("position %d is past its end, at %d", r.position, end)
}

// modelsToRead returns the models to try listing for a stamp. The key may be refused some of them.
func (r *reader) modelsToRead(ctx context.Context, newest logPage) (models []string, err error) {
	if r.filter.Model != nil {
		return []string{*r.filter.Model}, nil
	}
	if i := slices.IndexFunc(newest.changes, Change.OfRow); i >= 0 {
		return []string{newest.changes[i].Model}, nil
	}
	err = r.retry(ctx, func() (bool, error) {
		schema, err := read.Schema(ctx, r.source.Pipe, &pipeline.Options{})
		for _, model := range schema.Models {
			models = append(models, model.Key)
		}
		return false, err
	})
	return models, err
}

// stamp reads the end of the whole log from a list of one row.
func (r *reader) stamp(ctx context.Context, model string) (stamp int64, err error) {
	err = r.retry(ctx, func() (bool, error) {
		req := pipeline.Built(api.NewListModelRowsRequest(r.source.Pipe.Server(), model, &api.ListModelRowsParams{Limit: new(int64(1))}))
		page, _, err := pipeline.Fetch(ctx, r.source.Pipe, req.Checking("model name", model), &pipeline.Options{}, func(p *api.ModelPage) bool { return p.Data != nil })
		stamp = page.Stamp
		return false, err
	})
	return stamp, err
}

// checkModel refuses a model that does not exist, for which the log would only stay empty.
func (r *reader) checkModel(ctx context.Context, model string) error {
	_, err := r.stamp(ctx, model)
	if e := refusal.Of(err); e != nil && (e.Code == refusal.CodeUnknownModel || e.Code == refusal.CodeModelNotFound) {
		return fmt.Errorf("ablo: watch the model %q: %w", model, err)
	}
	return nil // the log's own route may work where this one does not
}

// unlessRefused returns err unless it is a final refusal. Restore checks use routes that a key may lack, and are then skipped.
func unlessRefused(err error) error {
	if isFinalRefusal(err) {
		return nil
	}
	return err
}

// Checkpoint is the newest change that the rows listed so far may reflect. It shows a restore between the start of a
// listing and the first answer of the watch that follows, which a list's stamp cannot. The zero value checks nothing.
type Checkpoint struct {
	log     Log
	head    string
	covered int64 // a page with a stamp up to here reflects nothing newer than head
}

// Checkpoint notes the end of the log. Call it before the first page is asked for.
func (l Log) Checkpoint(ctx context.Context) (Checkpoint, error) {
	head, err := l.Head(ctx, pipeline.Options{})
	position, _ := positionOf(head) // zero only makes Cover read the head again
	return Checkpoint{log: l, head: head, covered: position}, unlessUnreadable(err)
}

// Cover moves the checkpoint past a page with this stamp, if the log has grown, and verifies the one that it replaces.
func (c *Checkpoint) Cover(ctx context.Context, stamp int64) error {
	if c.head == "" || stamp <= c.covered {
		return nil
	}
	next, err := c.log.Checkpoint(ctx)
	if err != nil || next.head == c.head || next.head == "" {
		c.covered = stamp
		return err
	}
	// The old one is verified after the new one is taken, so that no restore can fall between them.
	if err := c.Verify(ctx); err != nil {
		return err
	}
	next.covered = max(next.covered, stamp)
	*c = next
	return nil
}

// Verify fails with [ErrRestored] if the log has lost the checkpoint. Once it has passed, it checks nothing more.
func (c *Checkpoint) Verify(ctx context.Context) error {
	if c.head == "" {
		return nil
	}
	for change, err := range c.log.All(ctx, Query{Start: AfterCursor(c.head)}) {
		if unlessUnreadable(err) != nil {
			return err
		}
		if err == nil && change.Position <= c.covered {
			return restored("change %d has appeared behind position %d", change.Position, c.covered)
		}
		break
	}
	c.head = ""
	return nil
}

// At returns a checkpoint of the same log, at the change that has this cursor.
func (c *Checkpoint) At(cursor string) Checkpoint { return Checkpoint{log: c.log, head: cursor} }

// unlessUnreadable drops an error that says that this key can never make the check. The feed may still work for it.
func unlessUnreadable(err error) error {
	if e := refusal.Of(err); e != nil && !e.Retryable() || errors.Is(err, pipeline.ErrReplyTooLarge) {
		return nil
	}
	return err
}
