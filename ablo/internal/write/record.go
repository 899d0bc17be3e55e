package write

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// FindRecord returns the record under an idempotency key, or nil if there is none.
func FindRecord(ctx context.Context, r read.Reader, key string) (*api.CommitRecord, error) {
	req := pipeline.Built(api.NewGetCommitRequest(r.Pipe.Server(), key)).Checking("commit id", key)
	record, _, err := pipeline.Fetch(ctx, r.Pipe, req, &r.Options, func(r **api.CommitRecord) bool { return *r == nil || (*r).Status != "" })
	if errors.Is(err, pipeline.ErrNotFound) {
		return nil, nil
	}
	return record, err
}

// TookKey reports whether record is of a commit that succeeded, and so spent its key.
func TookKey(record *api.CommitRecord) bool {
	return record != nil && (record.Status == api.CommitStatusConfirmed || record.Status == api.CommitStatusQueued)
}

var errNamesNoRow = errors.New("ablo: a commit has taken the key, and its record does not say which rows it wrote")

var errHidesGuards = errors.New("ablo: a commit has taken the key, and its record lacks the guards that would show whether it is this one")

// hidesGuards reports whether there is a record, and it says too little for its commit to be repeated with the same guards.
func hidesGuards(record *api.CommitRecord) bool {
	return record != nil && (len(record.Operations) == 0 || record.Operations[0].ID == "" || record.Reads == nil && record.ReadSet == nil)
}

// modifiedRow reports whether record, which is under key, can be of a Modify of the given row.
func (c *Client) modifiedRow(ctx context.Context, record *api.CommitRecord, key, model, id string) (bool, error) {
	if !TookKey(record) || len(record.Operations) > 1 || slices.Contains(record.Receipt.MissingIDs, id) ||
		slices.ContainsFunc(record.Receipt.Notifications, func(n api.StaleNotification) bool { return n.Target.ID == id }) {
		return false, nil
	}
	if len(record.Operations) == 0 || record.Operations[0].ID == "" {
		return false, errNamesNoRow
	}
	op := record.Operations[0]
	tag, tagged := TagOf(op, key)
	listsGuards := record.Reads != nil || record.ReadSet != nil
	switch {
	case tagged && !strings.HasPrefix(tag, rowTag):
		return false, nil
	case changedNothing(record, key):
		_, found, err := c.rowsIn(record, key).find(ctx, model, id)
		return found, err
	case op.ID != id, !strings.EqualFold(string(op.Action), string(api.CommitActionUpdate)):
		return false, nil
	case listsGuards && op.ReadAt == nil && len(WithReads(*record).Reads) == 0: // an Update, for Modify always guards
		return false, nil
	}
	return c.Names.Same(ctx, model, op.Model)
}

// An operation's transactionId is its commit's idempotency key, a colon, a tag
// and its index. Commit records keep it, so the tag tells which call made a commit.
const (
	// rowTag is for a write to one row that had to go as a commit.
	rowTag         = "row"
	transactionTag = "tx"
	// noChangeTag is added for a commit that only records that a job changed nothing.
	noChangeTag = "none"
)

// maxOperationID is what a connected database's commit marker allows.
const maxOperationID = 255

func operationID(key, tag string, index int) string {
	suffix := ":" + tag + strconv.Itoa(index)
	if len(key)+len(suffix) > maxOperationID {
		return digestOfKey(key) + suffix
	}
	return key + suffix
}

func digestOfKey(key string) string { return fmt.Sprintf("#%x", sha256.Sum256([]byte(key))) }

// TagOf returns the tag of a recorded operation, or false if this client did not name the operation.
func TagOf(op api.RecordedOperation, key string) (tag string, ok bool) {
	rest, ok := strings.CutPrefix(op.TransactionID, key+":")
	if !ok {
		rest, ok = strings.CutPrefix(op.TransactionID, digestOfKey(key)+":")
	}
	return strings.TrimRight(rest, "0123456789"), ok
}

// changedNothing reports whether record is of a job that changed nothing.
func changedNothing(record *api.CommitRecord, key string) bool {
	if len(record.Operations) != 1 {
		return false
	}
	tag, ok := TagOf(record.Operations[0], key)
	return ok && strings.HasSuffix(tag, noChangeTag)
}

// Record returns the record under an idempotency key, or ErrNotFound.
func Record(ctx context.Context, r read.Reader, key string) (api.CommitRecord, error) {
	record, err := FindRecord(ctx, r, key)
	switch {
	case err != nil:
		return api.CommitRecord{}, err
	case record == nil:
		return api.CommitRecord{}, refusal.Own(refusal.CodeEntityNotFound, fmt.Sprintf("no commit is recorded under %q", key))
	}
	return WithReads(*record), nil
}

// WithReads gives an older server's record the Reads of a newer one.
func WithReads(record api.CommitRecord) api.CommitRecord {
	for _, read := range record.ReadSet {
		if t := read.Target; read.Lifetime == api.GuardLifetimeCommit {
			record.Reads = append(record.Reads, api.ReadGuard{
				Model: t.Model, ID: t.ID, Fields: t.Fields, Group: t.Group, ReadAt: read.Watermark, OnStale: read.OnStale,
			})
		}
	}
	return record
}

var errNoRecord = errors.New("ablo: no commit is recorded under the key, but its request may be on its way")

// recordedRefusal returns the error that a rejected commit got.
func recordedRefusal(record api.CommitRecord) *refusal.Error {
	refused := cmp.Or(record.Receipt.Error, &api.RecordedError{})
	return &refusal.Error{Code: refused.Code, Message: refused.Message, RequestID: refused.RequestID, EventID: refused.EventID, Param: refused.Field}
}

// Settle reports the outcome of the write under key from its record, and waits while that is queued.
func (c *Client) Settle(ctx context.Context, r read.Reader, key string) (api.CommitRecord, error) {
	if sharedKey, shared := turns.SharedKey(key); shared {
		// Only a write that was applied settles anything: its caller may yet go on under the key itself.
		if record, err := c.Settle(ctx, r, sharedKey); err == nil && !changedNothing(&record, sharedKey) {
			return record, nil
		}
	}
	waits := pipeline.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	for giveUp := time.Now().Add(defaultConfirmWithin); ; {
		record, err := Record(ctx, r, key)
		if errors.Is(err, pipeline.ErrNotFound) || record.Status == api.CommitStatusRejected {
			if marker, _ := readMarker(ctx, r, key); marker != nil { // if the look-up fails, the outcome stays unknown
				return *marker.record, nil
			}
		}
		switch {
		case errors.Is(err, pipeline.ErrNotFound):
			err = errNoRecord
		case err != nil:
		case record.Status == api.CommitStatusConfirmed:
			return record, c.recordedOutcome(ctx, record, key)
		case record.Status == api.CommitStatusRejected:
			refused := recordedRefusal(record)
			if refused.Code == refusal.CodeStaleContext && hasOneRound(record, key) {
				return record, refused
			}
			err = refused
		case time.Now().After(giveUp):
			err = refusal.Prefixed(pipeline.ErrPending)
		default:
			if err = pipeline.Sleep(ctx, waits.Next()); err == nil {
				continue
			}
		}
		return record, &pipeline.UnknownOutcomeError{IdempotencyKey: key, Err: err}
	}
}

// hasOneRound reports whether every copy of a recorded write has the same guards. Modify,
// Transact and a write that creates a row go on under their key with new ones.
func hasOneRound(record api.CommitRecord, key string) bool {
	for _, op := range record.Operations {
		if tag, ok := TagOf(op, key); !ok || tag != "" || strings.EqualFold(string(op.Action), string(api.CommitActionCreate)) {
			return false
		}
	}
	return len(record.Operations) > 0
}

// recordedOutcome judges a successful commit's record as its receipt was judged.
func (c *Client) recordedOutcome(ctx context.Context, record api.CommitRecord, key string) error {
	if changedNothing(&record, key) {
		return nil
	}
	sent := api.CommitRequest{Reads: record.Reads}
	for _, op := range record.Operations {
		sent.Operations = append(sent.Operations, api.CommitOperation{Action: op.Action, Model: op.Model, ID: op.ID, ReadAt: op.ReadAt, OnStale: op.OnStale})
	}
	receipt := Receipt{CommitReceipt: api.CommitReceipt{MissingIDs: record.Receipt.MissingIDs, Notifications: record.Receipt.Notifications}}
	return receipt.account(ctx, c, sent, pipeline.Result{})
}
