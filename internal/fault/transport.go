package fault

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime/debug"
	"sync"
	"syscall"
)

// errReset is the same for a lost request and a lost reply, because a real
// caller cannot tell them apart either.
var errReset error = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

// RoundTrip passes req to the handler without a socket, so it works inside
// testing/synctest and as an httpmock responder. A loss is a connection reset.
// When req's context ends it returns that error at once, and a handler that has
// begun finishes in the background.
func (n *Network) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	body := cmp.Or[io.ReadCloser](req.Body, http.NoBody)
	closeBody := sync.OnceValue(body.Close)
	defer func() { _ = closeBody() }()
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	// The copy is made first: req is the caller's again as soon as RoundTrip returns.
	inbound := asReceived(req)
	var (
		reply *httptest.ResponseRecorder
		err   error
	)
	if ctx.Done() == nil {
		reply, err = n.exchange(ctx, inbound, body)
	} else {
		done := make(chan struct{})
		go func() {
			defer close(done)
			reply, err = n.exchange(ctx, inbound, body)
		}()
		select {
		case <-done:
		case <-ctx.Done():
		}
		if ended := ctx.Err(); ended != nil {
			return nil, ended
		}
	}
	if err != nil {
		return nil, err
	}
	resp := reply.Result()
	resp.Request = req
	if resp.ContentLength < 0 {
		resp.ContentLength = int64(reply.Body.Len())
	}
	return resp, nil
}

// asReceived returns req as a server sees it, without its body.
func asReceived(req *http.Request) *http.Request {
	target := &url.URL{Path: cmp.Or(req.URL.Path, "/"), RawPath: req.URL.RawPath, RawQuery: req.URL.RawQuery}
	r := http.Request{
		Method:     cmp.Or(req.Method, http.MethodGet),
		URL:        target,
		RequestURI: target.RequestURI(),
		Host:       cmp.Or(req.Host, req.URL.Host),
		Header:     make(http.Header, len(req.Header)),
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
	}
	if isChunked(req) {
		r.ContentLength, r.TransferEncoding = -1, []string{"chunked"}
	}
	addHeader(r.Header, req.Header)
	return r.WithContext(context.Background())
}

// isChunked reports whether net/http would send req as a POST without a length.
func isChunked(req *http.Request) bool {
	if req.Method != http.MethodPost || req.Body == nil {
		return false
	}
	if len(req.TransferEncoding) > 0 {
		return req.TransferEncoding[0] == "chunked"
	}
	return req.Body != http.NoBody && req.ContentLength <= 0
}

func (n *Network) exchange(caller context.Context, r *http.Request, body io.Reader) (reply *httptest.ResponseRecorder, err error) {
	defer func() { // as in net/http, a handler's panic costs one connection
		switch p := recover(); p {
		case nil:
		case http.ErrAbortHandler:
			err = errReset
		default:
			err = fmt.Errorf("the handler panicked: %v\n%s", p, debug.Stack())
		}
	}()

	sent, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("reading the request body: %w", err)
	}
	r.Body = io.NopCloser(bytes.NewReader(sent))
	if r.ContentLength == 0 {
		r.ContentLength = int64(len(sent))
	}

	reply = httptest.NewRecorder()
	if !n.carry(caller, reply, r, sent) {
		return nil, errReset
	}
	if r.Method == http.MethodHead || reply.Code == http.StatusNoContent || reply.Code == http.StatusNotModified {
		reply.Body.Reset()
	}
	return reply, nil
}
