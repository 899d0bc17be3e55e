package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// A keyed job that changes nothing must still count as done, or a second delivery
// could decide differently and undo what others have written since. On a
// connected database only a commit that changes a row spends its key, and a
// change would reach the log and trigger webhooks. So the job leaves a receipt
// of another kind, a marker: a commit on a row that does not exist, under a key
// derived from its own. Ablo refuses or skips that commit and records it either
// way. Every keyed job looks for a marker before it writes.

// markerKey is the idempotency key of the marker for key. Users' servers store it, so it cannot change.
func markerKey(key string) string {
	const suffix = "@unchanged" // Key escapes an @, so it never builds such a key
	if len(key)+len(suffix) > maxOperationID {
		key = digestOfKey(key)
	}
	return key + suffix
}

// markerSupport is what the markers of one API key have shown of its server.
type markerSupport struct {
	// recorded is set once a marker that was answered with "no such row" has been read back.
	recorded atomic.Bool
}

// DeleteNothing deletes a row that has never existed, from the table that has the id like.
// A table with whole numbers for ids has no id that is sure to be unused, so it gets updateNothing.
func DeleteNothing(model, like, key string) Op {
	if isWholeNumber(like) {
		return updateNothing(model, like, key)
	}
	return Op{Wire: api.CommitOperation{Action: api.CommitActionDelete, Model: model, ID: rowid.Derive(model, key+" unused")}}
}

// updateNothing is DeleteNothing for an API key that may update and not delete. Were its row there, it would change no value.
func updateNothing(model, like, key string) Op {
	id := rowid.Derive(model, key+" unused")
	if isWholeNumber(like) {
		id = strconv.Itoa(math.MinInt16 + 1) // fits every kind of integer column
	}
	return patchOp(model, id, fmt.Appendf(nil, `{"id":%q}`, id))
}

func isWholeNumber(id string) bool { return id != "" && strings.Trim(id, "0123456789") == "" }

// markUnchanged records under the caller's key that work, which read these rows, decided to change nothing.
func (w *Write) markUnchanged(ctx context.Context, reads []*read.Target, tag string) error {
	if owner, err := w.earlierRun(ctx); err != nil || owner != nil && owner.recent {
		return takenBy(owner, err)
	}
	var err error
	recorded := &pipeline.Attached[markerSupport](w.pipe).recorded
	for _, nothing := range []func(model, like, key string) Op{DeleteNothing, updateNothing} {
		op := nothing(reads[0].Model, reads[0].ID, w.Key)
		op.Wire.TransactionID = operationID(w.Key, tag+noChangeTag, 0)
		marker := w.client.NewWrite(Options{Options: w.Asked.ForSideCall(), AcceptQueued: true})
		marker.pipe, marker.Key = w.pipe, markerKey(w.Key)
		// The premises are there to be recorded. The marker counts even if one is stale.
		err = marker.sendMarker(ctx, api.CommitRequest{Operations: []api.CommitOperation{op.Wire}, Reads: premisesOn(reads)})
		if err == nil && recorded.Load() {
			return nil
		}
		found, failure := readMarker(ctx, read.Reader{Pipe: w.pipe}, w.Key)
		refused := refusal.Of(err)
		switch {
		case found != nil:
			recorded.CompareAndSwap(false, err == nil)
			return nil
		case failure != nil && !refusal.NoAccess(failure):
			return w.Unknown(failure)
		case errors.Is(err, pipeline.ErrOutcomeUnknown):
			return w.Unknown(CauseOf(err))
		case err != nil && (refused == nil || refused.Retryable() || errors.Is(err, refusal.ErrStale)):
			return err
		}
	}
	return fmt.Errorf("ablo: the job changed nothing, but no commit record can be read that says so, and a second delivery would run again (last answer: %v)", err) //nolint:errorlint // the answer is about a row that the caller never named
}

// sendMarker returns nil if the server answers, as expected, that the marker's row is missing.
func (w *Write) sendMarker(ctx context.Context, body api.CommitRequest) (err error) {
	req := pipeline.Built(api.NewCommitRequestWithBody(w.pipe.Server(), nil, "application/json", nil))
	ctx, span := w.pipe.BeginRequest(ctx, req.HTTP, &w.Asked.Options)
	defer span.EndRequest(&w.Sent, &err)
	receipt, err := w.submit(ctx, req.WithJSON(&body))
	refused := refusal.Of(err)
	switch {
	case err == nil && len(receipt.MissingIDs) == 0:
		return refusal.In(w.Sent, refusal.CodeCommitOperationRequired, "the server dropped the operation")
	case refused != nil && errors.Is(refused, pipeline.ErrNotFound):
		return nil
	}
	return err
}

// keyUse is the record of an earlier use of a caller's key.
type keyUse struct {
	record *api.CommitRecord
	recent bool // it is within the time for which Ablo remembers a key
}

// takenBy reports an earlier use of the key as the server would, had the key been spent.
func takenBy(use *keyUse, err error) error {
	if err != nil || use == nil {
		return err
	}
	return keyConflict{refusal.Own(refusal.CodeIdempotencyConflict, ""), use.record, true}
}

// earlierRun finds the commit or the marker of an earlier call under the key. It returns nil if there is neither.
func (w *Write) earlierRun(ctx context.Context) (*keyUse, error) {
	r := read.Reader{Pipe: w.pipe, Options: pipeline.Options{RequestID: w.Asked.RequestID}}
	commit, err := useOf(ctx, r, w.Key)
	if commit != nil && !TookKey(commit.record) {
		commit = nil
	}
	if err != nil || commit != nil && commit.recent {
		return commit, err
	}
	marker, err := readMarker(ctx, r, w.Key)
	return cmp.Or(marker, commit), err
}

// checkUnmarked stops a keyed job from writing if an earlier delivery changed nothing. It must
// follow the job's reads: a change that is made after a later marker then makes the write stale.
func (w *Write) checkUnmarked(ctx context.Context) error {
	if !w.mayBeMarked {
		return nil
	}
	w.mayBeMarked = false
	marker, err := readMarker(ctx, read.Reader{Pipe: w.pipe, Options: pipeline.Options{RequestID: w.Asked.RequestID}}, w.Key)
	if refusal.NoAccess(err) {
		return nil // a key that may not read records has never been able to leave a marker
	}
	return takenBy(marker, err)
}

// readMarker returns the marker for key as the record of a success, or nil if there is none from the last 24 hours.
func readMarker(ctx context.Context, r read.Reader, key string) (*keyUse, error) {
	use, err := useOf(ctx, r, markerKey(key))
	if use == nil || !use.recent {
		return nil, err
	}
	use.record.Status, use.record.Receipt = api.CommitStatusConfirmed, api.RecordedReceipt{ClientTxID: key}
	return use, nil
}

// useOf reads the record under key, and judges its age by the server's clock.
func useOf(ctx context.Context, r read.Reader, key string) (*keyUse, error) {
	now := time.Now()
	r.Options.Capture = func(result pipeline.Result) {
		if date, err := http.ParseTime(result.Header.Get("Date")); err == nil {
			now = date
		}
	}
	record, err := FindRecord(ctx, r, key)
	if record == nil {
		return nil, err
	}
	return &keyUse{record, record.CreatedAt.IsZero() || now.Sub(record.CreatedAt) < r.Pipe.Service().KeyWindow}, nil
}
