package ablo

import (
	"encoding/json"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/write"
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

// receiptOf takes the two results of a write in the engine.
func receiptOf(r write.Receipt, err error) (Receipt, error) {
	receipt := Receipt{RowID: r.RowID, CommitReceipt: r.CommitReceipt}
	if r.Results != nil {
		receipt.Results = make([]OpResult, len(r.Results))
	}
	for i, result := range r.Results {
		receipt.Results[i] = opResultOf(result)
	}
	return receipt, err
}

func opResultOf(r write.OpResult) OpResult {
	return OpResult{r.Model, r.RowID, OpStatus(r.Status), r.Row}
}

// OpStatus says what became of one operation of a commit.
type OpStatus string

// The ways in which an operation can end.
const (
	// OpApplied was applied.
	OpApplied OpStatus = write.OpApplied
	// OpMissing was skipped, because its row is not there.
	OpMissing OpStatus = write.OpMissing
	// OpHeldBack was skipped, because a guard under [Notify] was stale.
	OpHeldBack OpStatus = write.OpHeldBack
	// OpUndetermined shares its row id with another operation, and the receipt does not say which of them was skipped.
	OpUndetermined OpStatus = write.OpUndetermined
)

// OpResult is the outcome of one operation of a commit.
type OpResult struct {
	Model, RowID string
	Status       OpStatus
	// Row is the row after the operation, if the server sent it. A replay lacks it.
	Row json.RawMessage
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
	return write.OutcomeOf(err)
}
