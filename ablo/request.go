package ablo

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const jsonType = "application/json"

// errMalformed is a successful reply that lacks what the route always answers with.
var errMalformed = errors.New("it lacks members that Ablo always sends")

// request is a generated builder's result and the body to send with it.
type request struct {
	http *http.Request
	body []byte
	err  error
}

// built takes the two results of a generated builder.
func built(req *http.Request, err error) request { return request{http: req, err: err} }

// builtWithJSON takes the two results of a generated builder that encoded a body.
func builtWithJSON(req *http.Request, err error) request {
	r := built(req, err)
	if err == nil {
		r.body, r.err = io.ReadAll(req.Body)
	}
	return r
}

// checking refuses the request if value, which is in its path, would lead to another route.
func (r request) checking(what, value string) request {
	if err := pipeline.CheckSegment(what, value); err != nil {
		r.err = err
	}
	return r
}

// fetch sends r and decodes the reply into an R. whole tells a real reply
// from JSON that merely decodes, such as a gateway's {}.
func fetch[R any](ctx context.Context, c *Client, r request, o *options, whole func(*R) bool) (R, pipeline.Result, error) {
	var reply, none R
	if r.err != nil {
		return none, pipeline.Result{}, prefixed(r.err)
	}
	result, err := c.send(ctx, pipeline.Call{Request: r.http, Body: r.body, Accept: func(answer pipeline.Reply) error {
		reply = none
		if err := codec.Unmarshal(answer.Body, &reply); err != nil {
			return err
		}
		if !whole(&reply) {
			return errMalformed
		}
		return nil
	}}, o)
	if err != nil {
		return none, result, err
	}
	return reply, result, nil
}

// optional returns nil for a zero value, which the builders then leave out.
func optional[V comparable](value V) *V {
	var zero V
	if value == zero {
		return nil
	}
	return &value
}
