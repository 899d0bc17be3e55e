package write

import (
	"context"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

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
