package ablo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
)

// readRecord returns the record under an idempotency key, or nil if there is none.
func readRecord(ctx context.Context, r read.Reader, key string) (*api.CommitRecord, error) {
	req := built(api.NewGetCommitRequest(r.Pipe.Server(), key)).Checking("commit id", key)
	record, _, err := fetch(ctx, r.Pipe, req, &r.Options, func(r **api.CommitRecord) bool { return *r == nil || (*r).Status != "" })
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return record, err
}

// tookKey reports whether record is of a commit that succeeded, and so spent its key.
func tookKey(record *api.CommitRecord) bool {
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
	if !tookKey(record) || len(record.Operations) > 1 || slices.Contains(record.Receipt.MissingIDs, id) ||
		slices.ContainsFunc(record.Receipt.Notifications, func(n api.StaleNotification) bool { return n.Target.ID == id }) {
		return false, nil
	}
	if len(record.Operations) == 0 || record.Operations[0].ID == "" {
		return false, errNamesNoRow
	}
	op := record.Operations[0]
	tag, tagged := tagOf(op, key)
	listsGuards := record.Reads != nil || record.ReadSet != nil
	switch {
	case tagged && !strings.HasPrefix(tag, rowTag):
		return false, nil
	case changedNothing(record, key):
		_, found, err := c.rowsIn(record, key).find(ctx, model, id)
		return found, err
	case op.ID != id, !strings.EqualFold(string(op.Action), string(api.CommitActionUpdate)):
		return false, nil
	case listsGuards && op.ReadAt == nil && len(withReads(*record).Reads) == 0: // an Update, for Modify always guards
		return false, nil
	}
	return c.names.Same(ctx, model, op.Model)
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

// tagOf returns the tag of a recorded operation, or false if this client did not name the operation.
func tagOf(op api.RecordedOperation, key string) (tag string, ok bool) {
	rest, ok := strings.CutPrefix(op.TransactionID, key+":")
	if !ok {
		rest, ok = strings.CutPrefix(op.TransactionID, digestOfKey(key)+":")
	}
	return strings.TrimRight(rest, "0123456789"), ok
}

// changedNothing reports whether record is of a job that changed nothing.
func changedNothing(record *CommitRecord, key string) bool {
	if len(record.Operations) != 1 {
		return false
	}
	tag, ok := tagOf(record.Operations[0], key)
	return ok && strings.HasSuffix(tag, noChangeTag)
}
