package pipeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Do sends a request that someone else built, as an HTTP client would: an
// answer of any status is a response, unless the outcome is unknown. keyIn, if
// not nil, finds an idempotency key in the body of a request whose header has none.
func (p *Pipeline) Do(req *http.Request, o *Options, keyIn func(body []byte) string) (*http.Response, error) {
	call, err := p.adopt(req, o, keyIn)
	if err != nil {
		return nil, o.Invalid(p.service, err)
	}
	var (
		last Reply
		keep = func(reply Reply) { last = Reply{reply.Status, reply.Header, bytes.Clone(reply.Body)} }
	)
	call.refused = keep
	call.Accept = func(reply Reply) error { keep(reply); return nil }

	result, err := p.Send(req.Context(), call)
	if err != nil && (last.Status == 0 || last.Status != result.Status || req.Context().Err() != nil || errors.Is(err, ErrOutcomeUnknown)) {
		return nil, err
	}
	return &http.Response{
		Status:     fmt.Sprintf("%d %s", last.Status, http.StatusText(last.Status)),
		StatusCode: last.Status,
		Proto:      "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        last.Header,
		Body:          io.NopCloser(bytes.NewReader(last.Body)),
		ContentLength: int64(len(last.Body)),
		Request:       req,
	}, nil
}

// adopt turns the caller's request into a Call, and moves its idempotency key into the options.
func (p *Pipeline) adopt(req *http.Request, o *Options, keyIn func([]byte) string) (call Call, err error) {
	call.Options = *o
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	if req.URL == nil || origin(req.URL) != origin(p.config.base) {
		return call, fmt.Errorf("the request is not for %s, and the API key goes nowhere else", origin(p.config.base))
	}
	if req.Body != nil {
		call.Body, err = io.ReadAll(req.Body)
		if err != nil {
			return call, fmt.Errorf("read the request body: %w", err)
		}
	}
	target := *req.URL
	target.Host = p.config.base.Host // another spelling of loopback would go to a proxy
	call.HTTP = &http.Request{Method: cmp.Or(req.Method, http.MethodGet), URL: &target, Header: http.Header{}}
	for name, values := range req.Header {
		for _, value := range values {
			call.HTTP.Header.Add(name, value) // Add makes names canonical, so the key is found in any spelling
		}
	}
	keys := call.HTTP.Header.Values(KeyHeader)
	call.HTTP.Header.Del(KeyHeader)
	if p.kindOf(call.HTTP) != Keyed {
		return call, nil
	}
	if len(keys) == 0 && keyIn != nil {
		if key := keyIn(call.Body); key != "" {
			keys = []string{key}
		}
	}
	switch len(keys) {
	case 0:
		return call, nil
	case 1:
		if o.Key != "" && o.Key != keys[0] {
			return call, errors.New("the request and the options give different idempotency keys")
		}
		call.Key = keys[0]
		return call, p.service.CheckKey(call.Key)
	}
	return call, errors.New("the request has more than one " + KeyHeader + " header")
}

func origin(u *url.URL) string {
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return u.Scheme + "://" + host
}
