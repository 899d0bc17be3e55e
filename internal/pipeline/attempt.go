package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// RequestIDHeader is the header that ties a request to the server's logs.
const RequestIDHeader = "X-Request-Id"

const userAgent = "surewrite/" + Version

// attempt sends the request once and says what that means for the call.
func (r *run) attempt(ctx context.Context, authorization string, window int) (verdict Verdict) {
	buffer := buffers.Get().(*replyBuffer)
	defer returnBuffer(buffer)

	var reply Reply
	defer func() { r.pacer.done(window, reply, verdict, r.config.retry.MaxWait) }()

	var left *departure
	if r.kind != Read {
		left = new(departure)
	}
	reply, err := r.exchange(ctx, authorization, buffer, left)
	reply.Header = redactHeader(reply.Header, authorization)
	if reply.Status != 0 {
		r.result.Status, r.result.Header = reply.Status, reply.Header
	}
	switch {
	// A 500 is judged even if its body was cut: the status alone may forbid a repeat.
	case err != nil && reply.Status != http.StatusInternalServerError:
		return r.judgeFailure(err, authorization, reply.Status == 0 && left.neverLeft(err))
	case reply.Status/100 != 2:
		reply.Body = redact(reply.Body, authorization)
		return r.judgeRefusal(ctx, reply)
	}
	return r.judgeSuccess(reply, authorization)
}

// judgeFailure reads an attempt that got no whole answer. GOAWAY and refused
// streams leave doubt too, since a proxy may have passed the request on.
func (r *run) judgeFailure(err error, authorization string, neverLeft bool) Verdict {
	verdict := Verdict{Err: r.describe(redactError(err, authorization)), Resend: !IsPermanent(err), Raises: MayHaveRun}
	if neverLeft {
		verdict.Raises = NoDoubt
	}
	return verdict
}

func (r *run) judgeRefusal(ctx context.Context, reply Reply) Verdict {
	if r.call.refused != nil {
		r.call.refused(reply)
	}
	return r.service.Policy.Judge(ctx, Refusal{
		Reply: reply, Kind: r.kind, Key: r.result.Key, Sent: r.call.Body, Previous: r.last.Err, InDoubt: r.doubt != NoDoubt, Via: r.Pipeline,
	})
}

func (r *run) judgeSuccess(reply Reply, authorization string) Verdict {
	err := redactError(r.call.Accept(reply), authorization)
	switch {
	case err == nil:
		return Verdict{}
	case errors.Is(err, ErrPending):
		return Verdict{Err: r.describe(err), Resend: true, Raises: Accepted}
	}
	return Verdict{
		Err:    r.describe(unreadable(reply, authorization, err)),
		Resend: r.kind != Read && mayArriveWhole(reply.Body),
		Raises: MayHaveRun,
	}
}

func (r *run) describe(err error) error {
	return fmt.Errorf("%s: %s %s: %w", r.service.Name, r.call.HTTP.Method, r.call.HTTP.URL.EscapedPath(), err)
}

// exchange sends the request and reads its answer into buffer. left is nil if a repeat does no harm.
func (r *run) exchange(ctx context.Context, authorization string, buffer *replyBuffer, left *departure) (Reply, error) {
	r.result.SentAt = time.Now()
	if r.firstSent.IsZero() {
		r.firstSent = r.result.SentAt
	}
	ctx, cancel := context.WithDeadline(ctx, r.result.SentAt.Add(r.config.retry.AttemptTimeout))
	defer cancel()

	resp, err := r.dispatch(ctx, cancel, authorization, left)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()

	err = readBody(buffer, resp, r.config.maxReplyBytes)
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: buffer.Bytes()}, err
}

// dispatch hands the request to the transport. stop must end ctx.
func (r *run) dispatch(ctx context.Context, stop context.CancelFunc, authorization string, left *departure) (*http.Response, error) {
	client := r.config.client
	if r.call.Fresh {
		client = withNewConnection(*client)
	}
	if left == nil {
		return roundTrip(client, r.request(ctx, authorization))
	}
	req := r.request(left.follow(ctx, stop, len(r.call.Body) == 0), authorization)
	left.header = req.Header
	resp, err := roundTrip(client, req)
	if err != nil && left.stopped.Load() {
		err = errConnectionLost
	}
	return resp, err
}

// outgoing holds the parts of one attempt's request, so that they take one allocation.
type outgoing struct {
	request http.Request
	values  [4]string // of the headers
	body    bytes.Reader
}

// request copies the call's request, since a transport may still hold an earlier attempt's.
func (r *run) request(ctx context.Context, authorization string) *http.Request {
	out := &outgoing{request: *r.call.HTTP.WithContext(forTransport(ctx)), values: [...]string{authorization, userAgent, r.result.Key, r.call.RequestID}}
	req, values := &out.request, &out.values
	if r.result.Attempts > 1 {
		req.Header = req.Header.Clone()
	}
	req.Close = r.call.Fresh // if a wrapped transport picks the dead connection again, net/http stops using it
	req.Header["Authorization"] = values[0:1:1]
	if req.Header["User-Agent"] == nil {
		req.Header["User-Agent"] = values[1:2:2]
	}
	if r.result.Key != "" {
		req.Header[KeyHeader] = values[2:3:3]
	}
	if r.call.RequestID != "" {
		req.Header[RequestIDHeader] = values[3:4:4]
	}

	// If it can rebuild the body, net/http resends in silence: on HTTP/1.1 a
	// keyed request whose reused connection drops, and on HTTP/2 any request
	// after GOAWAY, a refused stream or a protocol error. That would hide
	// doubt, so no body can be rebuilt. For a write without one, see departure.
	req.Body, req.GetBody, req.ContentLength = nil, nil, int64(len(r.call.Body))
	switch {
	case len(r.call.Body) > 0:
		out.body.Reset(r.call.Body)
		req.Body = io.NopCloser(&out.body)
	case r.kind != Read:
		req.Body = http.NoBody // a mock may read it
	}
	return req
}
