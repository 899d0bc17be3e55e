package pipeline

import (
	"errors"
	"net/http"
	"time"
)

// Reply is an answer that was read to its end. Body is borrowed: it is valid
// only until the function that was handed the Reply returns.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// ErrPending from [Call.Accept] says that the server took the write
// and that the same request must be sent again to learn when it is confirmed.
var ErrPending = errors.New("the write was accepted but is not confirmed yet")

// Call is one request and what to do with its answer.
type Call struct {
	Request
	Options
	// Accept decodes a 2xx answer. An error means that it was unreadable, or is ErrPending.
	Accept func(Reply) error
	// ConfirmWithin bounds how long ErrPending is followed.
	ConfirmWithin time.Duration

	refused func(Reply) // sees each answer outside 2xx
}

// Result describes how a call went, whether or not it succeeded.
type Result struct {
	// Status and Header are those of the last answer, if there was one.
	Status   int
	Header   http.Header
	Attempts int
	Key      string
	// RetryAfter is the wait that the last refusal asked for.
	RetryAfter time.Duration
	// SentAt is when the last attempt began.
	SentAt time.Time
	// Doubted says that the write may have been applied before the last attempt.
	Doubted bool
	// Runs counts the attempts that ran or may have, those of a resumed call included.
	Runs int
}
