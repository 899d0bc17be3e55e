package write

import (
	"errors"
	"fmt"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Receipt is Ablo's answer to a write, with the outcome of each operation if the write was a commit.
type Receipt struct {
	RowID   string
	Results []OpResult
	api.CommitReceipt
}

// OutcomeOf says what the error of a write, nil included, means.
func OutcomeOf(err error) surewrite.Outcome {
	switch {
	case errors.Is(err, pipeline.ErrOutcomeUnknown):
		return pipeline.Unknown
	case errors.Is(err, refusal.ErrPartlyApplied):
		return pipeline.PartlyApplied
	case err == nil, errors.Is(err, refusal.ErrAlreadyApplied):
		return pipeline.Applied
	}
	return pipeline.NotApplied
}

// advance takes in the next answer to the same write.
func (r *Receipt) advance(body []byte, key string) error {
	var reply struct {
		api.CommitReceipt
		Success *bool `json:"success"` // only a stated failure counts
	}
	err := codec.Unmarshal(body, &reply)
	next := &reply.CommitReceipt
	next.Success = reply.Success == nil || *reply.Success
	switch {
	case err != nil:
		return err
	case !next.Success:
		return errors.New(`the receipt has "success": false`)
	case next.Status != api.CommitStatusConfirmed && next.Status != api.CommitStatusQueued:
		return fmt.Errorf(`the receipt's "status" is %q, and not "confirmed" or "queued"`, next.Status)
	case next.ClientTxID != "" && next.ClientTxID != key:
		return fmt.Errorf("the receipt is for idempotency key %q, not %q", next.ClientTxID, key)
	case r.CorrelationID != "" && next.CorrelationID != "" && next.CorrelationID != r.CorrelationID:
		return fmt.Errorf("the receipt's correlation id changed from %q to %q", r.CorrelationID, next.CorrelationID)
	}
	// Replays carry no rows, and are not promised to repeat the rest.
	if len(next.OperationResults) == 0 {
		next.OperationResults = r.OperationResults
	}
	if len(next.MissingIDs) == 0 {
		next.MissingIDs = r.MissingIDs
	}
	if len(next.Notifications) == 0 {
		next.Notifications = r.Notifications
	}
	r.CommitReceipt = *next
	return nil
}
