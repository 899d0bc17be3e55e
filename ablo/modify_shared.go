package ablo

import (
	"context"
	"errors"
	"net/http"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// sendShared returns the function by which a round writes the edits of its callers to a row.
func (m *anyModel) sendShared(id string) turns.Send {
	return func(ctx context.Context, shared turns.Write) (int64, turns.Fate, error) {
		w := m.client.newWrite(options{Options: pipeline.Options{Key: shared.Key, BeforeAttempt: shared.BeforeAttempt}})
		w.readAt, w.readFields = &shared.ReadAt, shared.Seen
		receipt, err := m.writeEdit(ctx, w, id, shared.Patch)
		return receipt.LastSyncID, fateOf(err), err
	}
}

func fateOf(err error) turns.Fate {
	refused := refusal.Of(err)
	switch {
	// A caller that gave up waiting has gone on by itself, and taken the key to shut this write out.
	case keyOwner(err) != nil:
		return turns.Again
	case refused == nil, errors.Is(err, ErrOutcomeUnknown), refused.Retryable() && !errors.Is(err, ErrStale):
		return turns.Final
	case errors.Is(err, ErrStale):
		return turns.Again
	case errors.Is(err, ErrNotFound), refused.Status == http.StatusUnauthorized:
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
func (w *write) afterSharedWrite(ctx context.Context, sharedKey, model, id string) error {
	probe := w.client.newWrite(options{Options: w.asked.Options})
	probe.key, probe.tag = sharedKey, noChangeTag
	_, err := probe.commit(ctx, []Op{deleteNothing(model, sharedKey)})
	record := keyOwner(err)
	refused := refusal.Of(err)
	switch {
	case record != nil:
	case refused != nil && errors.Is(refused, ErrNotFound):
		return nil
	case err == nil, refused != nil && refusesShape(refused):
		if record, err = readRecord(ctx, w.reader(), sharedKey); err != nil {
			return w.unknown(err)
		}
	default:
		return w.unknown(causeOf(err))
	}
	wasThisWrite := func(record *CommitRecord) (bool, error) {
		return w.client.modifiedRow(ctx, record, sharedKey, model, id)
	}
	err = probe.settleKey(ctx, contest{isThisWork: wasThisWrite}, record, nil)
	if errors.Is(err, ErrOutcomeUnknown) {
		return w.unknown(causeOf(err))
	}
	return err
}

// causeOf drops the unknown outcome around an error, whose key is not the caller's.
func causeOf(err error) error {
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		return unknown.Err
	}
	return err
}
