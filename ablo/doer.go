package ablo

import (
	"errors"
	"net/http"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Do makes the client the HTTP doer of any oapi-codegen client for Ablo, such
// as the one in package api: it adds the credential, an idempotency key where
// the route takes one, and retries. It refuses other origins. The last
// response is returned whatever its status, except while the outcome is
// unknown. Receipts are passed on as they come, queued ones too.
func (c *Client) Do(req *http.Request) (*http.Response, error) { return c.Doer().Do(req) }

// Doer is an HTTP doer with options for each request. See [Client.Doer].
type Doer struct {
	pipe *pipeline.Pipeline
	opts []WriteOption
}

// Doer returns [Client.Do] with options: [RequestID], [Capture], [IdempotencyKey]
// or [Resume]. It sends each body as it is and follows no receipt, so with a
// guard or [ConfirmWithin] it refuses the request with [ErrInvalid].
func (c *Client) Doer(opts ...WriteOption) Doer { return Doer{c.pipe, opts} }

// Do sends req as [Client.Do] does.
func (d Doer) Do(req *http.Request) (*http.Response, error) {
	o := collect(d.opts)
	if o.readAt != nil || o.onStale != "" || len(o.reads)+len(o.track) > 0 || o.confirmWithin != 0 {
		o.Refuse(errors.New("a Doer sends the request as it is: it takes no ReadAt, OnStale, Reads, Track or ConfirmWithin"))
	}
	return d.pipe.Do(req, &o.Options, func(body []byte) string {
		var write api.ModelWrite
		_ = codec.Unmarshal(body, &write) // the server judges the body
		return write.IdempotencyKey
	})
}
