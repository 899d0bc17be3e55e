package ablo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/cursor"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// ErrLogRestored means that the log no longer holds the history that a reader
// has followed: the server was restored to an earlier point, it has dropped the
// change that a cursor names, or the cursor is from another branch or from a key
// that sees more. Take a new cursor from [Log.Head], list the rows again, and start after it.
var ErrLogRestored = pipeline.NewSentinel("the log was restored, or the position is from another log")

func restored(format string, args ...any) error {
	return fmt.Errorf("ablo: %w: %s; take a cursor from Log.Head, list the rows again, and start after it", ErrLogRestored, fmt.Sprintf(format, args...))
}

func markOf(c Change) cursor.Mark { return cursor.Logged(c.Position, c.Op, c.RowID, c.At, c.Data) }

// checkStart fails with ErrLogRestored unless the log still holds the change that the reader's start was taken at.
func (r *logReader) checkStart(ctx context.Context) error {
	if !r.start.Known() || r.last.Known() && r.last.Position == r.start.Position && r.start.Matches(r.last) {
		return nil
	}
	// The reader's filter need not select that change, so the whole log is asked.
	whole := *r
	whole.filter, whole.last, whole.pageSize = api.ListLogEntriesParams{}, r.start, 2
	page, err := whole.pageAfter(ctx, whole.beforeLandmark())
	if err == nil {
		err = whole.checkHistory(ctx, page)
	}
	if errors.Is(err, ErrReplyTooLarge) {
		return nil // a large change that was already delivered must not stop the reader
	}
	// If the change has expired, those after it may have too, unless the log goes on at the very next position.
	if err == nil && !whole.last.Known() && len(page.changes) > 0 && page.changes[0].Position > r.position+1 {
		return restored("it now begins at %d, so changes after %d may have been dropped", page.changes[0].Position, r.position)
	}
	return err
}

// checkHistory fails with ErrLogRestored if page contradicts the landmark, which is the last entry that the reader
// has seen. Each request starts just before the landmark, so the reply must hold it unchanged, and no other
// entry between it and the reader's position.
func (r *logReader) checkHistory(ctx context.Context, page logPage) error {
	found := false
	for _, change := range page.changes {
		switch {
		case change.Position > r.last.Position && change.Position <= r.position:
			return restored("change %d has appeared behind position %d", change.Position, r.position)
		case change.Position != r.last.Position || !r.last.Known():
		case !r.last.Matches(markOf(change)):
			return restored("position %d now holds another change", change.Position)
		default:
			found = true
		}
	}
	if found || !r.last.Known() {
		return nil
	}
	// Guess: the log drops its oldest entries first, so if an older one is still there, the landmark did not just expire.
	oldest, err := r.page(ctx, api.ListLogEntriesParams{After: new(firstCursor), Limit: new(int64(1))})
	if err != nil {
		return err
	}
	if len(oldest.changes) > 0 && oldest.changes[0].Position <= r.last.Position {
		return restored("change %d is gone, or this key may not see it", r.last.Position)
	}
	if err := r.checkEnd(ctx); err != nil {
		return err
	}
	r.last = cursor.Mark{Position: r.last.Position}
	return nil
}

// orient checks that a reader's start and model exist, given its first page, and finds its first landmark.
func (r *logReader) orient(ctx context.Context, page logPage) error {
	if len(page.changes) > 0 { // the log reaches this far, and the model exists
		r.takeLandmark(page)
		return nil
	}
	if r.patient && r.filter.Model != nil {
		if err := r.checkModel(ctx, *r.filter.Model); err != nil {
			return err
		}
	}
	if r.position == 0 {
		return nil
	}
	if err := r.checkEnd(ctx); err != nil || !r.patient {
		return err
	}
	newest, err := r.page(ctx, r.filter)
	if err != nil {
		return err
	}
	if len(newest.changes) == 0 {
		r.last = cursor.Mark{}
	}
	r.takeLandmark(newest)
	return nil
}

func (r *logReader) takeLandmark(page logPage) {
	for _, change := range slices.Backward(page.changes) {
		if change.Position <= r.position {
			r.last = markOf(change)
			return
		}
	}
}

// checkEnd refuses a position past the end of the log. The newest entry does
// not settle that alone, since a stamp also counts changes that the key cannot see.
func (r *logReader) checkEnd(ctx context.Context) error {
	newest, err := r.page(ctx, api.ListLogEntriesParams{Limit: new(int64(1))})
	if err != nil {
		return err
	}
	end, _ := cursor.Position(newest.next)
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
func (r *logReader) modelsToRead(ctx context.Context, newest logPage) (models []string, err error) {
	if r.filter.Model != nil {
		return []string{*r.filter.Model}, nil
	}
	if i := slices.IndexFunc(newest.changes, Change.ofRow); i >= 0 {
		return []string{newest.changes[i].Model}, nil
	}
	err = r.persist(ctx, func() (bool, error) {
		schema, err := r.client.Schema(ctx)
		for _, model := range schema.Models {
			models = append(models, model.Key)
		}
		return false, err
	})
	return models, err
}

// stamp reads the end of the whole log from a list of one row.
func (r *logReader) stamp(ctx context.Context, model string) (stamp int64, err error) {
	err = r.persist(ctx, func() (bool, error) {
		for page, err := range NewModel[struct{}](r.client, model).Pages(ctx, Query{Limit: 1}) {
			stamp = page.Stamp
			return false, err
		}
		return false, nil
	})
	return stamp, err
}

// checkModel refuses a model that does not exist, for which the log would only stay empty.
func (r *logReader) checkModel(ctx context.Context, model string) error {
	_, err := r.stamp(ctx, model)
	if e, refused := errors.AsType[*refusal.Error](err); refused && (e.Code == CodeUnknownModel || e.Code == CodeModelNotFound) {
		return fmt.Errorf("ablo: watch the model %q: %w", model, err)
	}
	return nil // the log's own route may work where this one does not
}

func isFinalRefusal(err error) bool {
	_, refused := errors.AsType[*refusal.Error](err)
	return refused && !isOutage(err)
}

// unlessRefused returns err unless it is a final refusal. Restore checks use routes that a key may lack, and are then skipped.
func unlessRefused(err error) error {
	if isFinalRefusal(err) {
		return nil
	}
	return err
}
