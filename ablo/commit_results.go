package ablo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// OpStatus says what became of one operation of a commit.
type OpStatus string

// The ways in which an operation can end.
const (
	// OpApplied was applied.
	OpApplied OpStatus = "applied"
	// OpMissing was skipped, because its row is not there.
	OpMissing OpStatus = "missing"
	// OpHeldBack was skipped, because a guard under [Notify] was stale.
	OpHeldBack OpStatus = "held back"
	// OpUndetermined shares its row id with another operation, and the receipt does not say which of them was skipped.
	OpUndetermined OpStatus = "undetermined"
)

// OpResult is the outcome of one operation of a commit.
type OpResult struct {
	Model, RowID string
	Status       OpStatus
	// Row is the row after the operation, if the server sent it. A replay lacks it.
	Row json.RawMessage
}

// account fills in the results, and returns an error unless every operation was applied.
func (r *Receipt) account(ctx context.Context, c *Client, sent api.CommitRequest, result pipeline.Result) error {
	rows := make(map[string]json.RawMessage, len(r.OperationResults))
	for _, done := range r.OperationResults {
		rows[done.TransactionID] = done.Row
	}
	// missingIds names no model and no operation, so count who could be meant.
	missing, candidates := map[string]int{}, map[string]int{}
	for _, id := range r.MissingIDs {
		missing[id]++
	}
	for _, op := range sent.Operations {
		if _, done := rows[op.TransactionID]; missing[op.ID] > 0 && !done && op.Action != api.CommitActionCreate {
			candidates[op.ID]++
		}
	}
	// The guards are the premises, then one for each operation.
	guards := slices.Clone(sent.Reads)
	for _, op := range sent.Operations {
		guard := api.ReadGuard{ReadAt: -1} // no notification answers this
		if op.ReadAt != nil {
			guard = api.ReadGuard{Model: op.Model, ID: op.ID, ReadAt: *op.ReadAt, OnStale: op.OnStale}
		}
		guards = append(guards, guard)
	}
	held := c.holdsOf(ctx, r.Notifications, guards)
	premiseMoved, counts := false, map[OpStatus]int{}
	for i := range sent.Reads {
		premiseMoved = premiseMoved || held.byGuard[i] != ""
	}
	r.Results = make([]OpResult, len(sent.Operations))
	for i, op := range sent.Operations {
		row, done := rows[op.TransactionID]
		status, own := OpApplied, held.byGuard[len(sent.Reads)+i]
		switch {
		case done:
		case premiseMoved || own != "" && len(rows) > 0:
			status = OpHeldBack
		case own != "":
			status = own
		case missing[op.ID] == 0 || op.Action == api.CommitActionCreate:
		case missing[op.ID] < candidates[op.ID] && len(rows) == 0:
			status = OpUndetermined
		default:
			status = OpMissing
		}
		r.Results[i] = OpResult{Model: op.Model, RowID: op.ID, Status: status, Row: row}
		counts[status]++
	}
	switch {
	case counts[OpApplied] == len(r.Results):
		return nil
	case counts[OpApplied] > 0 || counts[OpUndetermined] > 0:
		return fmt.Errorf("ablo: %w: of %d operations %d were applied, %d held back, %d without their row and %d undetermined",
			ErrPartlyApplied, len(r.Results), counts[OpApplied], counts[OpHeldBack], counts[OpMissing], counts[OpUndetermined])
	case counts[OpHeldBack] > 0:
		return heldBack(result, "the commit", held.conflicts)
	}
	e := errorIn(result, CodeEntityNotFound, "no row that the commit names is there")
	e.MissingIDs = r.MissingIDs
	return e
}
