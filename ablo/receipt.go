package ablo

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

// Receipt is Ablo's answer to a write. Among the members of the wire receipt,
// LastSyncID is the log position from which the write is visible, and
// ClientTxID is its idempotency key.
type Receipt struct {
	// RowID is the id of the row that a single write named or created.
	RowID string
	// Results has the outcome of each operation of a commit, in order.
	Results []OpResult
	api.CommitReceipt
}

// Confirmed reports whether reads show the write. Only [AcceptQueued] lets a
// write succeed without that.
func (r Receipt) Confirmed() bool { return r.Status == api.CommitStatusConfirmed }

// follow looks at the record of a queued write, and takes over its confirmation.
func (r *Receipt) follow(ctx context.Context, records read.Reader, key string) pipeline.Progress {
	record, err := readRecord(ctx, records, key)
	refused := refusal.Of(err)
	switch {
	case refused != nil && !refused.Retryable():
		return pipeline.Unfollowable
	case record == nil:
		return pipeline.Unseen
	case !tookKey(record) || !r.isRecordedAs(record, key):
		return pipeline.Unfollowable
	case record.Status == CommitQueued:
		return pipeline.Pending
	}
	r.Status, r.StatusAt, r.LastSyncID = record.Status, record.StatusAt, record.LastSyncID
	return pipeline.Confirmed
}

// isRecordedAs reports whether record is of this very write, and not of another caller's under the same key.
func (r *Receipt) isRecordedAs(record *CommitRecord, key string) bool {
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

// Outcome is what became of a write. See [OutcomeOf].
type Outcome = surewrite.Outcome

// The outcomes of a write.
const (
	// Applied means applied once, by this call or by an earlier one under its key.
	Applied = pipeline.Applied
	// NotApplied means that this call applied nothing. Unless the call had
	// [Resume], it says nothing of an earlier call under the same key.
	NotApplied = pipeline.NotApplied
	// PartlyApplied comes only from a commit or an import.
	PartlyApplied = pipeline.PartlyApplied
	// Unknown means that the error is an [*UnknownOutcomeError].
	Unknown = pipeline.Unknown
)

// OutcomeOf says what the error of a write, nil included, means.
func OutcomeOf(err error) Outcome {
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		return Unknown
	case errors.Is(err, ErrPartlyApplied):
		return PartlyApplied
	case err == nil, errors.Is(err, ErrAlreadyApplied):
		return Applied
	}
	return NotApplied
}
