package pipeline

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/surewrite/surewrite/internal/codec"
)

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
		reply = none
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
