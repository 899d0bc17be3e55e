// Package refusal holds the errors of Ablo's client, so that its engines can make and read them.
// Package ablo documents each one for users.
package refusal

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// The sentinels that only Ablo has. Those that Postwind has too are in package pipeline.
var (
	ErrAlreadyApplied = pipeline.NewOutcomeSentinel("already applied under this idempotency key")
	ErrPartlyApplied  = pipeline.NewOutcomeSentinel("the commit was applied in part")
	ErrExists         = pipeline.NewSentinel("already exists")
	ErrDuplicate      = pipeline.NewSentinel("a unique column has this value already")
	ErrStale          = pipeline.NewSentinel("changed since it was read")
	ErrPrecondition   = pipeline.NewSentinel("a precondition failed")
	ErrClaimed        = pipeline.NewSentinel("claimed by another")
	ErrQuotaExceeded  = pipeline.NewSentinel("quota exceeded")
	ErrClaimLost      = pipeline.NewSentinel("the claim was lost")
)

// Error has the fields of ablo.Error, which is declared apart so that its reference shows them.
// The conversions in package ablo stop compiling if the two differ.
type Error struct {
	Status             int
	Type               string
	Code               string
	Message            string
	DocURL             string
	RequestID, EventID string
	Param              string
	Errors             []api.FieldError
	RetryAfter         time.Duration
	ReadAt             *int64
	Conflicts          []api.Conflict
	HeldBy             string
	HeldByClaim        *api.HeldClaim
	Claims             []api.HeldClaim
	PolicyReason       string
	Reason             string
	RequiredCapability *api.RequiredCapability
	MissingIDs         []string
	Header             http.Header
	Body               string
}

// Of returns the refusal in err's chain, or nil.
func Of(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// As lets errors.As find e as an *ablo.Error, a type that this package cannot name.
func (e *Error) As(target any) bool {
	slot, self := reflect.ValueOf(target).Elem(), reflect.ValueOf(e)
	isTwin := slot.Kind() == reflect.Pointer && self.CanConvert(slot.Type())
	if isTwin {
		slot.Set(self.Convert(slot.Type()))
	}
	return isTwin
}

// Error returns one line with the code, request id and documentation link.
func (e *Error) Error() string {
	var line strings.Builder
	line.WriteString("ablo: " + cmp.Or(e.Code, http.StatusText(e.Status), "error"))
	if e.Status != 0 {
		fmt.Fprintf(&line, " (HTTP %d)", e.Status)
	}
	add := func(format, text string) {
		if text != "" {
			fmt.Fprintf(&line, format, pipeline.OneLine(text))
		}
	}
	add(": %s", strings.TrimSuffix(e.Message, "."))
	add(" (param %s)", e.Param)
	for _, fault := range e.Errors[:min(len(e.Errors), 5)] {
		add("; %s", strings.TrimPrefix(fault.Param+": "+fault.Message, ": "))
	}
	add("; held by %s", e.HeldBy)
	if e.RetryAfter > 0 {
		add("; retry after %s", e.RetryAfter.String())
	}
	add(" [request %s]", e.RequestID)
	add(" %s", e.DocURL)
	return line.String()
}

// Is matches the sentinel that the code stands for.
func (e *Error) Is(target error) bool { return target != nil && target == e.sentinel() } //nolint:errorlint // Is compares shallowly

func (e *Error) sentinel() error {
	switch e.Code {
	case CodeStaleContext:
		return ErrStale
	case CodeEntityClaimed, CodeClaimConflict, CodeModelClaimed, CodeModelClaimedTimeout, CodeGrantTimeout, CodeQueueTooDeep:
		return ErrClaimed
	case CodeClaimLost, CodeFenceTokenStale:
		return ErrClaimLost
	case CodeEntityNotFound, CodeModelNotFound, CodeMutateUpdateEntityNotFound, CodeClaimNotFound, CodeCapabilityNotFound:
		return pipeline.ErrNotFound // not by status: a proxy's 404 says nothing about a row
	case CodePreconditionFailed:
		return ErrPrecondition
	case CodeEntityAlreadyExists:
		return ErrExists
	case CodeUniqueViolation:
		return ErrDuplicate
	case CodeQuotaExceeded:
		return ErrQuotaExceeded
	}
	if e.Status == http.StatusTooManyRequests {
		return pipeline.ErrRateLimited
	}
	return nil
}

// Retryable reports whether the same request may succeed later: by Ablo's
// flag for a published code, and otherwise by the status.
func (e *Error) Retryable() bool {
	if info, known := lookupCode(e.Code); known {
		return info.retryable
	}
	return pipeline.IsTransient(e.Status)
}

// Prefixed marks an error that arose in the SDK and not on the server.
func Prefixed(err error) error { return fmt.Errorf("ablo: %w", err) }

// Invalid refuses the caller's input.
func Invalid(err error) error { return Prefixed(pipeline.Invalid(err)) }

// NoAccess reports whether a route is not open to this key at all.
func NoAccess(err error) bool {
	e := Of(err)
	return e != nil && (e.Status == http.StatusForbidden || e.Status == http.StatusNotFound)
}

// NoRow reports that a row is missing.
func NoRow(result pipeline.Result, model, id string) *Error {
	e := In(result, CodeEntityNotFound, fmt.Sprintf("%s has no row %q", model, id))
	e.MissingIDs = []string{id}
	return e
}

// RowExists reports that a new row's id is taken.
func RowExists(model, id string) *Error {
	return Own(CodeEntityAlreadyExists, fmt.Sprintf("%s already has a row %q", model, id))
}

// Own is a refusal that the client has made without asking the server.
func Own(code, message string) *Error { return In(pipeline.Result{}, code, message) }

// In reports a failure that Ablo put inside a successful reply.
func In(result pipeline.Result, code, message string) *Error {
	return &Error{
		Status: result.Status, Header: result.Header,
		Code: code, Message: message,
		RequestID: result.Header.Get(pipeline.RequestIDHeader),
		DocURL:    "https://docs.abloatai.com/errors#" + code,
	}
}
