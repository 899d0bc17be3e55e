package ablo

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Errors for [errors.Is]. After a write, ErrOutcomeUnknown, ErrAlreadyApplied
// and ErrPartlyApplied are the only errors that do not mean "this call
// applied nothing". [OutcomeOf] tells them apart.
var (
	// ErrOutcomeUnknown means that the write may or may not have been applied.
	// The error is an [*UnknownOutcomeError] and matches no other sentinel here.
	ErrOutcomeUnknown = pipeline.ErrOutcomeUnknown
	// ErrAlreadyApplied means that the work under this idempotency key is done.
	ErrAlreadyApplied = refusal.ErrAlreadyApplied
	// ErrPartlyApplied means that some operations of a commit landed and others did not.
	ErrPartlyApplied = refusal.ErrPartlyApplied
	// ErrInvalid means that the SDK refused the input, and sent nothing.
	ErrInvalid = pipeline.ErrInvalid
	// ErrKeyReused means that another request was applied under this idempotency key.
	ErrKeyReused = pipeline.ErrKeyReused
	// ErrNotFound means that the row or resource is missing, or hidden from this key.
	ErrNotFound = pipeline.ErrNotFound
	// ErrExists means that a row with this id is already there.
	ErrExists = refusal.ErrExists
	// ErrDuplicate means that another row has the same value in a unique column other than the id.
	ErrDuplicate = refusal.ErrDuplicate
	// ErrStale means that something the write depends on changed after it was read.
	ErrStale = refusal.ErrStale
	// ErrPrecondition means that a field did not have the value that [Op.Where] expected.
	ErrPrecondition = refusal.ErrPrecondition
	// ErrClaimed means that another participant holds the row.
	ErrClaimed = refusal.ErrClaimed
	// ErrClaimLost means that the claim expired or passed to another participant.
	ErrClaimLost = refusal.ErrClaimLost
	// ErrRateLimited means that a rate limit outlasted the retries.
	ErrRateLimited = pipeline.ErrRateLimited
	// ErrQuotaExceeded means that the plan's allowance is used up until it resets.
	ErrQuotaExceeded = refusal.ErrQuotaExceeded
	// ErrReplyTooLarge means that a reply was above the limit of [WithMaxReplyBytes].
	ErrReplyTooLarge = pipeline.ErrReplyTooLarge
)

// UnknownOutcomeError reports a write that may or may not have been applied.
// It has the IdempotencyKey, the time to ResumeBefore, and the cause in Err.
// See [surewrite.UnknownOutcomeError] for its methods, and [Resume] for how to go on.
type UnknownOutcomeError = surewrite.UnknownOutcomeError

type (
	// FieldError is one of several faults in a request: Code, Message and Param.
	FieldError = api.FieldError
	// Conflict is a row that moved under a guard: Model, ID and ObservedSyncID.
	Conflict = api.Conflict
	// HeldClaim describes a claim that stands in the way: ClaimID, EntityType, EntityID, Fields, Description and ExpiresAt.
	HeldClaim = api.HeldClaim
	// RequiredCapability names the grant that a key lacks.
	RequiredCapability = api.RequiredCapability
)

// Error is a refusal by Ablo, or by a proxy in front of it. Get it with [errors.AsType].
type Error struct {
	// Status is the HTTP status. It is 200 for a missing row or a write held
	// back, which Ablo reports inside a successful reply, and 0 if the client
	// itself refused, as when a wait for a claim runs out.
	Status int
	// Type is the error's class, such as AbloValidationError.
	Type string
	// Code is one of the Code constants or a newer one. It is empty if the answer was not Ablo's.
	Code    string
	Message string
	DocURL  string
	// RequestID and EventID are what Ablo's support asks for.
	RequestID, EventID string
	// Param names the input at fault, and Errors lists several.
	Param  string
	Errors []FieldError
	// RetryAfter is the wait that the server asked for, or zero.
	RetryAfter time.Duration

	// ReadAt and Conflicts come with stale_context.
	ReadAt    *int64
	Conflicts []Conflict
	// HeldBy ("<kind>:<id>"), HeldByClaim, Claims and PolicyReason come with a claimed row.
	HeldBy       string
	HeldByClaim  *HeldClaim
	Claims       []HeldClaim
	PolicyReason string
	// Reason says how a claim was lost, such as "expired" or "preempted".
	Reason string
	// RequiredCapability comes with a refused permission.
	RequiredCapability *RequiredCapability
	// MissingIDs are the rows that a write did not find.
	MissingIDs []string

	// Header and Body (up to 1 MiB) are the answer as it came.
	Header http.Header
	Body   string
}

// Error returns one line with the code, request id and documentation link.
func (e *Error) Error() string { return (*refusal.Error)(e).Error() }

// Unwrap lets [errors.Is] match the sentinel that the code stands for.
func (e *Error) Unwrap() error { return (*refusal.Error)(e) }

// Retryable reports whether the same request may succeed later: by Ablo's
// flag for a published code, and otherwise by the status. The client has
// already retried what was safe to retry.
func (e *Error) Retryable() bool { return (*refusal.Error)(e).Retryable() }

// ErrorCode is a value of Error.Code. Newer servers may send codes that have no constant.
type ErrorCode = string

// RowError reports a stored row that does not fit the model's Go type. A call
// that reads many rows gives one for each such row, and the others all the same.
type RowError struct {
	Model, ID string
	// Field is the path to the value at fault, such as "items[2].price". It is empty if no one value is.
	Field string
	// Err is the decoder's error.
	Err error
}

// Error names the row and the field.
func (e *RowError) Error() string {
	if e.Field == "" {
		return fmt.Sprintf("ablo: %s %q does not fit its Go type: %v", e.Model, e.ID, e.Err)
	}
	return fmt.Sprintf("ablo: field %.200q of %s %q does not fit its Go type: %v", e.Field, e.Model, e.ID, e.Err)
}

// Unwrap returns Err.
func (e *RowError) Unwrap() error { return e.Err }

// misfit names the row in an error of rowjson.Decode.
func misfit(model, id string, err error) *RowError {
	if inField, ok := errors.AsType[*rowjson.FieldError](err); ok {
		return &RowError{Model: model, ID: id, Field: inField.Field, Err: withoutKeys(inField.Err)}
	}
	return &RowError{Model: model, ID: id, Err: withoutKeys(err)}
}

// keyText matches each kind of Ablo key, also with escaped punctuation.
var keyText = regexp.MustCompile(`\b[srepm]k_[^\s"]{9,}`)

// withoutKeys hides any API key in a decoder's error, which may quote the value. Such an
// error is replaced, not wrapped, so that Unwrap cannot reveal the key.
func withoutKeys(err error) error {
	if text := err.Error(); keyText.MatchString(text) {
		return errors.New(keyText.ReplaceAllLiteralString(text, "[redacted]"))
	}
	return err
}
