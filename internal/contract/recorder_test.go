package contract

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
)

// exchange is one request and the reply it got.
type exchange struct {
	method        string
	url           url.URL
	requestHeader http.Header
	requestBody   []byte

	status      int // zero if no reply came
	replyHeader http.Header
	replyBody   []byte
}

func (e exchange) String() string {
	return fmt.Sprintf("%s %s %s\n-> %d %s", e.method, e.url.RequestURI(), e.requestBody, e.status, e.replyBody)
}

// request rebuilds the request with an unread body.
func (e exchange) request() *http.Request {
	req := &http.Request{Method: e.method, URL: &e.url, Host: e.url.Host, Header: e.requestHeader, Body: http.NoBody}
	if len(e.requestBody) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(e.requestBody))
	}
	return req
}

// recorder is an http.RoundTripper that keeps every exchange it carries.
type recorder struct {
	next http.RoundTripper

	mu        sync.Mutex
	exchanges []exchange
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	e := exchange{method: req.Method, url: *req.URL, requestHeader: req.Header.Clone()}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exchanges = append(r.exchanges, e)
	}()

	req = req.Clone(req.Context())
	var err error
	if e.requestBody, err = copyBody(&req.Body); err != nil {
		return nil, err
	}
	resp, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if e.replyBody, err = copyBody(&resp.Body); err != nil {
		return nil, err
	}
	e.status, e.replyHeader = resp.StatusCode, resp.Header.Clone()
	return resp, nil
}

// count is the number of exchanges so far.
func (r *recorder) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.exchanges)
}

// copyBody reads a body and leaves an unread one in its place.
func copyBody(body *io.ReadCloser) ([]byte, error) {
	if *body == nil || *body == http.NoBody {
		return nil, nil
	}
	content, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}
