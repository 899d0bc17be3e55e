package ablo

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

// An operation's transactionId is its commit's idempotency key, a colon, a tag
// and its index. Commit records keep it, so the tag tells which call made a commit.
const (
	// rowTag is for a write to one row that had to go as a commit.
	rowTag         = "row"
	transactionTag = "tx"
	// noChangeTag is added for a commit that only spends its key.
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

// changedNothing reports whether record is of a commit that only spent its key.
func changedNothing(record *CommitRecord, key string) bool {
	if len(record.Operations) != 1 {
		return false
	}
	tag, ok := tagOf(record.Operations[0], key)
	return ok && strings.HasSuffix(tag, noChangeTag)
}
