package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/internal/codec"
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
	// Follow is called after each ErrPending, with when that attempt was sent. It waits, until
	// the given time at most, and reports whether the write is confirmed. If not, it is sent again.
	Follow func(ctx context.Context, pipe *Pipeline, sentAt, until time.Time) (confirmed bool)
	// OwnSpan says that the caller observes the request, because a 2xx answer may yet mean "not applied".
	OwnSpan bool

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
	// UnansweredAt is when the latest attempt that may yet be applied ended. It is zero if there was none.
	UnansweredAt time.Time
	// Doubted says that the write may have been applied before the last attempt.
	Doubted bool
	// Runs counts the attempts that ran or may have, those of a resumed call included.
	Runs int
	// RateLimitWait is how long the call waited for the rate limit. It is complete only if the call is observed.
	RateLimitWait time.Duration
}

// ErrMalformed is a successful reply that lacks what its route always answers with.
var ErrMalformed = errors.New("it lacks members that the API always sends")

// Request is a generated builder's result, and the body to send unchanged on every attempt.
type Request struct {
	HTTP *http.Request
	Body []byte
	// Err refuses the call before anything is sent.
	Err error
}

// Built takes the two results of a generated builder.
func Built(req *http.Request, err error) Request {
	r := Request{HTTP: req, Err: err}
	if err == nil && req.Body != nil {
		r.Body, r.Err = io.ReadAll(req.Body)
	}
	return r
}

// WithJSON makes body the request's, which was built without one. That spares reading it back from the request.
func (r Request) WithJSON(body any) Request {
	if r.Err == nil {
		r.Body, r.Err = json.Marshal(body)
	}
	return r
}

// Checking refuses the request if value, which is in its path, would lead to another route.
func (r Request) Checking(what, value string) Request {
	if err := CheckSegment(what, value); err != nil {
		r.Err = err
	}
	return r
}

// Fetch sends r and decodes the reply into an R. whole tells a real reply
// from JSON that merely decodes, such as a gateway's {}.
func Fetch[R any](ctx context.Context, p *Pipeline, r Request, o *Options, whole func(*R) bool) (R, Result, error) {
	var reply, none R
	result, err := p.Send(ctx, Call{Request: r, Options: *o, Accept: func(answer Reply) error {
		if err := codec.Unmarshal(answer.Body, &reply); err != nil {
			return err
		}
		if !whole(&reply) {
			return ErrMalformed
		}
		return nil
	}})
	if err != nil {
		return none, result, err
	}
	return reply, result, nil
}
