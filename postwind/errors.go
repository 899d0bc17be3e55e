package postwind

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/header"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

// Errors for [errors.Is]. They are the same values as in package ablo.
var (
	// ErrOutcomeUnknown means that the write may or may not have been applied. It matches no other sentinel here.
	ErrOutcomeUnknown = pipeline.ErrOutcomeUnknown
	// ErrInvalid means that the SDK refused the input, and sent nothing.
	ErrInvalid = pipeline.ErrInvalid
	// ErrKeyReused means that the idempotency key is bound to another method, path or body.
	ErrKeyReused = pipeline.ErrKeyReused
	// ErrNotFound means that Postwind knows no such resource, or no such route.
	ErrNotFound = pipeline.ErrNotFound
	// ErrRateLimited means that a rate limit outlasted the retries.
	ErrRateLimited = pipeline.ErrRateLimited
	// ErrReplyTooLarge means that a reply was above the limit of [WithMaxReplyBytes].
	ErrReplyTooLarge = pipeline.ErrReplyTooLarge
)

// The error codes that Postwind documents.
const (
	CodeValidationFailed         = "validation_failed"
	CodeIdempotencyKeyReused     = "idempotency_key_reused"
	CodeIdempotencyKeyInProgress = "idempotency_key_in_progress"
	CodeStorageTimeout           = "storage_timeout"
)

// UnknownOutcomeError reports a write that may or may not have been applied.
// See [surewrite.UnknownOutcomeError] for its fields and methods, and [Resume] for how to go on.
type UnknownOutcomeError = surewrite.UnknownOutcomeError

// FieldError is a fault in one input: its Field, Code and Message. The shape is inferred.
type FieldError = api.FieldError

// Error is a refusal by Postwind, or by a proxy in front of it. Postwind's
// format is inferred, so it is read leniently and kept in Body.
type Error struct {
	Status int
	// Code is empty if none was found in the answer.
	Code, Message string
	Errors        []FieldError
	// RetryAfter is the wait that the server asked for, or zero.
	RetryAfter time.Duration
	RequestID  string
	// Header and Body (up to 1 MiB) are the answer as it came.
	Header http.Header
	Body   string
}

// Error returns one line with the code and the first faults in the input.
func (e *Error) Error() string {
	text := e.Message
	for _, fault := range e.Errors[:min(len(e.Errors), 5)] {
		text += fmt.Sprintf(" [%s: %s]", fault.Field, cmp.Or(fault.Message, fault.Code))
	}
	line := fmt.Sprintf("postwind: %s (HTTP %d)", cmp.Or(e.Code, http.StatusText(e.Status)), e.Status)
	if text != "" {
		line += ": " + text
	}
	if e.RequestID != "" {
		line += " [request " + e.RequestID + "]"
	}
	return pipeline.OneLine(line)
}

// Is matches the sentinel that the answer stands for.
func (e *Error) Is(target error) bool {
	switch target { //nolint:errorlint // Is compares shallowly
	case ErrKeyReused:
		return e.Code == CodeIdempotencyKeyReused
	case ErrRateLimited:
		return e.Status == http.StatusTooManyRequests
	case ErrNotFound:
		return e.Status == http.StatusNotFound && e.Code != "" // a proxy's 404 says nothing about a resource
	}
	return false
}

func decodeError(reply pipeline.Reply) *Error {
	var body struct {
		api.ErrorEnvelope
		Nested json.RawMessage `json:"error"`
		Detail string          `json:"detail"`
	}
	// Members of an unexpected type are skipped, and the rest are kept.
	_ = json.Unmarshal(reply.Body, &body)
	pipeline.ReadNestedError(body.Nested, &body.Code, &body.ErrorEnvelope)
	e := &Error{
		Status: reply.Status, Header: reply.Header, Body: string(reply.Body),
		Code: body.Code, Message: cmp.Or(body.Message, body.Detail), Errors: body.Errors,
		RequestID: reply.Header.Get(pipeline.RequestIDHeader),
	}
	e.RetryAfter, _ = header.RetryAfter(reply.Header, time.Now())
	if e.Code == "" && e.Message == "" {
		e.Message = reply.Summary()
	}
	return e
}

// Outcome is what became of a write: [Applied], [NotApplied] or [Unknown].
type Outcome = surewrite.Outcome

// The outcomes of one call. They are the same values as in package ablo.
const (
	Applied    = pipeline.Applied
	NotApplied = pipeline.NotApplied
	Unknown    = pipeline.Unknown
)

// OutcomeOf says what the error of a write, nil included, means. A
// [*LostSecretError] and a [*DuplicateError] count as applied, since the resource exists.
func OutcomeOf(err error) Outcome {
	if errors.Is(err, ErrOutcomeUnknown) {
		return Unknown
	}
	_, lost := errors.AsType[*LostSecretError](err)
	_, duplicate := errors.AsType[*DuplicateError](err)
	if lost || duplicate || err == nil {
		return Applied
	}
	return NotApplied
}
