package write

import (
	"context"
	"errors"
	"net/http"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// sendShared writes the edits of all the calls in a round.
func (c *modification) sendShared(ctx context.Context, shared turns.Write) (int64, turns.Fate, error) {
	w := c.client.NewWrite(Options{Options: pipeline.Options{Key: shared.Key, BeforeAttempt: shared.BeforeAttempt}})
	w.readAt, w.readFields = &shared.ReadAt, shared.Seen
	receipt, err := c.writePatch(ctx, w, shared.Patch)
	return receipt.LastSyncID, fateOf(err), err
}

func fateOf(err error) turns.Fate {
	refused := refusal.Of(err)
	switch {
	// A caller that gave up waiting has gone on by itself, and taken the key to shut this write out.
	case KeyOwner(err) != nil:
		return turns.Again
	case refused == nil, errors.Is(err, pipeline.ErrOutcomeUnknown), refused.Retryable() && !errors.Is(err, refusal.ErrStale):
		return turns.Final
	case errors.Is(err, refusal.ErrStale):
		return turns.Again
	case errors.Is(err, pipeline.ErrNotFound), refused.Status == http.StatusUnauthorized:
		return turns.Final
	}
	return turns.Split
}

// afterSharedWrite is for a call whose key was given out with the unknown outcome of a
// shared write to a row. It returns ErrAlreadyApplied if that write was applied.
//
// It sends a commit that changes nothing under the shared key, which conflicts if the
// write was applied. Any other answer shows only that it has not been so far. It may
// yet arrive, but it and the caller's own write are guarded on the same row, so whichever
// comes second is stale.
func (w *Write) afterSharedWrite(ctx context.Context, sharedKey, model, id string) error {
	probe := w.client.NewWrite(Options{Options: w.Asked.Options})
	probe.Key, probe.Tag = sharedKey, noChangeTag
	_, err := probe.Commit(ctx, []Op{DeleteNothing(model, id, sharedKey)})
	record := KeyOwner(err)
	refused := refusal.Of(err)
	switch {
	case record != nil:
	case refused != nil && errors.Is(refused, pipeline.ErrNotFound):
		return nil
	case err == nil, refused != nil && refusesShape(refused):
		if record, err = FindRecord(ctx, w.reader(), sharedKey); err != nil {
			return w.Unknown(err)
		}
	default:
		return w.Unknown(CauseOf(err))
	}
	wasThisWrite := func(record *api.CommitRecord) (bool, error) {
		return w.client.modifiedRow(ctx, record, sharedKey, model, id)
	}
	err = probe.settleKey(ctx, job{isThisWork: wasThisWrite}, record, nil)
	if errors.Is(err, pipeline.ErrOutcomeUnknown) {
		return w.Unknown(CauseOf(err))
	}
	return err
}

// CauseOf drops the unknown outcome around an error, whose key is not the caller's.
func CauseOf(err error) error {
	if unknown, ok := errors.AsType[*pipeline.UnknownOutcomeError](err); ok {
		return unknown.Err
	}
	return err
}
