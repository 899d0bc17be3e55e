package ablo

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
)

// spendKey records under the caller's key that work, which read these rows,
// decided to change nothing. Otherwise a second delivery could decide
// differently, and undo what others have written since.
//
// A commit needs an operation, so this one updates no field of a row that does
// not exist. Guess: Ablo skips that and keeps the key. A server that refuses it
// gets the same empty update for a row that was read.
func (w *write) spendKey(ctx context.Context, reads []*txRow, tag string) (Receipt, error) {
	w.premises, w.tag = premisesOn(reads), tag+noChangeTag
	targets := []*txRow{{model: reads[0].model, rawRow: rawRow{ID: derivedRowID(reads[0].model, w.key+" unused")}}}
	if i := slices.IndexFunc(reads, func(row *txRow) bool { return row.Data != nil }); i >= 0 {
		targets = append(targets, reads[i])
	}
	for _, row := range targets {
		empty := Op{wire: api.CommitOperation{Action: api.CommitActionUpdate, Model: row.model, ID: row.ID, Data: json.RawMessage("{}")}}
		receipt, err := w.commit(ctx, []Op{empty})
		refusal, _ := errors.AsType[*Error](err)
		switch {
		case refusal == nil:
			return receipt, err
		case refusal.Status == http.StatusOK && errors.Is(err, ErrNotFound):
			return receipt, nil
		case !isRefused(refusal) && refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusUnprocessableEntity:
			return receipt, err
		case errors.Is(err, ErrOutcomeUnknown) && w.sent.Attempts > 1:
			return receipt, err
		}
	}
	// The server has no write that this key may make here. The work is done all the same.
	return Receipt{}, nil
}

func premisesOn(rows []*txRow) []api.ReadGuard {
	premises := make([]api.ReadGuard, len(rows))
	for i, row := range rows {
		premises[i] = api.ReadGuard{Model: row.model, ID: row.ID, ReadAt: row.Stamp}
	}
	return premises
}
