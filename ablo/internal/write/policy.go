package write

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Policy holds Ablo's rules for sending a request again.
type Policy struct{}

// Kind says what a second copy of a request would do.
func (Policy) Kind(method, path string) pipeline.Kind {
	if method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions {
		return pipeline.Read
	}
	resource, rest, nested := strings.Cut(strings.TrimPrefix(path, "v1/"), "/")
	switch {
	case resource == "reads":
		return pipeline.Read
	case resource == "models" && strings.Count(rest, "/") <= 1, !nested && (resource == "commits" || resource == "branches"):
		return pipeline.Keyed
	case resource == "models", resource == "claims", method == http.MethodDelete, strings.HasSuffix(rest, "/enable"):
		return pipeline.Repeatable // leases, removals and switches
	}
	return pipeline.Once // mints, rotations and routes unknown to us
}

// Judge reads an answer outside 2xx.
func (Policy) Judge(ctx context.Context, refused pipeline.Refusal) pipeline.Verdict {
	e := refusal.Decode(refused.Reply)
	verdict := pipeline.Verdict{Err: e, Resend: e.Retryable(), RetryAfter: e.RetryAfter, Raises: pipeline.DoubtOf(e.Status)}
	switch e.Code {
	case refusal.CodeQuotaExceeded: // lasts until the period resets
		verdict.Resend = false
	case refusal.CodeInstanceAtCapacity: // raised before the route runs
		verdict.Raises = pipeline.NoDoubt
	case refusal.CodeAPIKeyExpired, refusal.CodeAPIKeyRotationExpired:
		verdict.Expired = true
	case refusal.CodeStaleContext:
		// An applied attempt would have been replayed, and a late one meets the same guard.
		if refused.InDoubt && isGuarded(refused.Sent) && !mayHaveTakenKey(ctx, refused.Via, refused.Key) {
			verdict.Settles = pipeline.MayHaveRun
		}
	case refusal.CodeSourceTransportPinned, refusal.CodeIdempotencyKeyExpired:
		verdict.Raises, verdict.KeySpent = pipeline.MayHaveRun, true
	case refusal.CodeIdempotencyConflict:
		return judgeKeyConflict(ctx, refused, e)
	}
	return verdict
}

// mayHaveTakenKey asks the commit records, in case the server checks a guard before it
// replays. A write that was applied would then be refused as stale by its own change.
func mayHaveTakenKey(ctx context.Context, pipe *pipeline.Pipeline, key string) bool {
	record, err := FindRecord(ctx, read.Reader{Pipe: pipe}, key)
	return TookKey(record) || err != nil && !refusal.NoAccess(err)
}

func isGuarded(body []byte) bool {
	var sent struct {
		api.CommitRequest
		ReadAt *int64 `json:"readAt"`
	}
	return codec.Unmarshal(body, &sent) == nil && (sent.ReadAt != nil || len(sent.Reads) > 0 ||
		slices.ContainsFunc(sent.Operations, func(op api.CommitOperation) bool { return op.ReadAt != nil || rowjson.HasOperation(op.Data) }))
}

// judgeKeyConflict tells "still running" from "another request has this key",
// which share a code. A finished commit under the key is not proof enough: it
// may be this very request, finished a moment ago. A conflict that comes after
// the commit was seen is proof, since the same request would be replayed.
func judgeKeyConflict(ctx context.Context, refused pipeline.Refusal, e *refusal.Error) pipeline.Verdict {
	verdict := pipeline.Verdict{Err: e, Resend: true, RetryAfter: e.RetryAfter, Raises: pipeline.KeyBusy}
	if earlier, ok := errors.AsType[keyConflict](refused.Previous); ok {
		return pipeline.Verdict{Err: keyConflict{e, earlier.owner, true}, Settles: pipeline.KeyBusy}
	}
	// One try is enough: the next conflict looks again.
	once := read.Reader{Pipe: refused.Via.WithoutRetries(), Options: pipeline.Options{Urgent: true}}
	if record, err := FindRecord(ctx, once, refused.Key); err == nil && TookKey(record) {
		verdict.Err, verdict.Confirms = keyConflict{e, record, false}, true
	}
	return verdict
}

// keyConflict is an idempotency_conflict after which a commit was found under the key.
type keyConflict struct {
	refused *refusal.Error
	owner   *api.CommitRecord
	proven  bool // that commit is another request
}

func (c keyConflict) Error() string {
	shown := *c.refused
	if c.proven {
		shown.Message = pipeline.ErrKeyReused.Error() // the server's words also allow for "still running"
	}
	return shown.Error()
}

func (c keyConflict) Is(target error) bool { return c.proven && target == pipeline.ErrKeyReused } //nolint:errorlint // Is compares shallowly
func (c keyConflict) Unwrap() error        { return c.refused }

// KeyOwner returns the record of the other request that err has shown to own the key, or nil.
func KeyOwner(err error) *api.CommitRecord {
	if conflict, ok := errors.AsType[keyConflict](err); ok && conflict.proven {
		return conflict.owner
	}
	return nil
}

// BlamesOperations reports whether a commit with fewer operations could escape the refusal.
func BlamesOperations(refused *refusal.Error) bool {
	if refused == nil || saysNothingOfTheWrite(refused) {
		return false
	}
	switch refused.Status {
	case http.StatusRequestEntityTooLarge:
		return true
	case 0, http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity:
		return refused.Code != "" // a proxy knows nothing of operations
	}
	return false
}

// saysNothingOfTheWrite reports whether a refusal is about the key, or about a body that was cut on its way.
func saysNothingOfTheWrite(refused *refusal.Error) bool {
	return slices.Contains([]string{refusal.CodeIdempotencyConflict, refusal.CodeIdempotencyKeyExpired, refusal.CodeSourceTransportPinned, refusal.CodeInvalidJSON}, refused.Code)
}
