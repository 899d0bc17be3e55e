package write

import (
	"context"
	"errors"
	"fmt"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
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

// follow looks at the record of a queued write, and takes over its confirmation.
func (r *Receipt) follow(ctx context.Context, records read.Reader, key string) pipeline.Progress {
	record, err := FindRecord(ctx, records, key)
	refused := refusal.Of(err)
	switch {
	case refused != nil && !refused.Retryable():
		return pipeline.Unfollowable
	case record == nil:
		return pipeline.Unseen
	case !TookKey(record) || !r.isRecordedAs(record, key):
		return pipeline.Unfollowable
	case record.Status == api.CommitStatusQueued:
		return pipeline.Pending
	}
	r.Status, r.StatusAt, r.LastSyncID = record.Status, record.StatusAt, record.LastSyncID
	return pipeline.Confirmed
}

// isRecordedAs reports whether record is of this very write, and not of another caller's under the same key.
func (r *Receipt) isRecordedAs(record *api.CommitRecord, key string) bool {
	ours, theirs := r.Authority, record.Authority
	return record.ID == key && record.Receipt.ClientTxID == key && record.CorrelationID == r.CorrelationID &&
		record.Actor == api.Participant{ID: ours.ParticipantID, Kind: ours.ParticipantKind} &&
		theirs.ParticipantID == ours.ParticipantID && theirs.ParticipantKind == ours.ParticipantKind &&
		theirs.OrganizationID == ours.OrganizationID && theirs.ProjectID == ours.ProjectID && theirs.BranchID == ours.BranchID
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
