package ablo

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// ErrLogRestored means that the log no longer holds the history that a reader
// has followed: the server was restored to an earlier point, or the cursor is
// from another branch. Positions may have been used again, so list the rows
// again and start after the first page's Stamp.
var ErrLogRestored = pipeline.NewSentinel("the log was restored, or the position is from another log")

func restored(format string, args ...any) error {
	return fmt.Errorf("ablo: %w: %s; list the rows again and start after that list's stamp", ErrLogRestored, fmt.Sprintf(format, args...))
}

// landmark is the last entry that a reader has seen, and is how it notices a restore.
// Each request starts just before the landmark, so the reply must hold it unchanged,
// and no other entry between it and the reader's position.
type landmark struct {
	position int64
	op       ChangeOp // empty if only the position is known
	rowID    string
	at       time.Time
	checksum uint32 // of the data; zero if there was none
	// fromSocket is set if the entry came over a socket, which may round its time differently from the log.
	fromSocket bool
}

func landmarkOf(c Change) landmark {
	return landmark{position: c.Position, op: c.Op, rowID: c.RowID, at: c.At, checksum: crc32.ChecksumIEEE(c.Data)}
}

// matches compares the fields that both entries have.
func (m landmark) matches(other landmark) bool {
	sameTime := m.at.IsZero() || other.at.IsZero() || m.at.Equal(other.at) || m.fromSocket && m.at.Sub(other.at).Abs() < time.Second
	sameData := m.checksum == 0 || other.checksum == 0 || m.checksum == other.checksum
	return m.op == other.op && m.rowID == other.rowID && sameTime && sameData
}

// checkHistory fails with ErrLogRestored if page, read from just before the landmark, contradicts it.
func (r *logReader) checkHistory(ctx context.Context, page logPage) error {
	found := false
	for _, change := range page.changes {
		switch {
		case change.Position > r.last.position && change.Position <= r.position:
			return restored("change %d has appeared behind position %d", change.Position, r.position)
		case change.Position != r.last.position || r.last.op == "":
		case !r.last.matches(landmarkOf(change)):
			return restored("position %d now holds another change", change.Position)
		default:
			found = true
		}
	}
	if found || r.last.op == "" {
		return nil
	}
	// Guess: the log drops its oldest entries first, so if an older one is still there, the landmark did not just expire.
	oldest, err := r.page(ctx, api.ListLogEntriesParams{After: new(firstCursor), Limit: new(int64(1))})
	if err != nil {
		return err
	}
	if len(oldest.changes) > 0 && oldest.changes[0].Position <= r.last.position {
		return restored("change %d is gone", r.last.position)
	}
	if err := r.checkEnd(ctx); err != nil {
		return err
	}
	r.last = landmark{position: r.last.position}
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
		r.last = landmark{}
	}
	r.takeLandmark(newest)
	return nil
}

func (r *logReader) takeLandmark(page logPage) {
	for _, change := range slices.Backward(page.changes) {
		if change.Position <= r.position {
			r.last = landmarkOf(change)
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
	end, _ := cursorPosition(newest.next)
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
	if e, refused := errors.AsType[*Error](err); refused && (e.Code == CodeUnknownModel || e.Code == CodeModelNotFound) {
		return fmt.Errorf("ablo: watch the model %q: %w", model, err)
	}
	return nil // the log's own route may work where this one does not
}

func isFinalRefusal(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused && !isOutage(err)
}

// unlessRefused returns err unless it is a final refusal. Restore checks use routes that a key may lack, and are then skipped.
func unlessRefused(err error) error {
	if isFinalRefusal(err) {
		return nil
	}
	return err
}
