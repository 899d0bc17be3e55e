package pipeline

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// RequestIDHeader is the header that ties a request to the server's logs.
const RequestIDHeader = "X-Request-Id"

const (
	userAgent = "surewrite/" + Version
	// maxErrorBytes is how much of an answer outside 2xx is read.
	maxErrorBytes = 1 << 20
	// maxPooledBytes keeps one huge reply from pinning its buffer.
	maxPooledBytes = 8 << 20
	// shortestRealKey keeps a test's "key" from being redacted out of ordinary words.
	shortestRealKey = 12
	redacted        = "[redacted]"
)

// exchange makes one attempt and reads its answer into buffer.
func (r *run) exchange(ctx context.Context, authorization string, buffer *bytes.Buffer) (Reply, error) {
	if r.result.SentAt = time.Now(); r.firstSent.IsZero() {
		r.firstSent = r.result.SentAt
	}
	ctx, cancel := context.WithDeadline(ctx, r.result.SentAt.Add(r.config.retry.AttemptTimeout))
	defer cancel()

	resp, err := roundTrip(r.config.client, r.request(ctx, authorization))
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()

	reply := Reply{Status: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode/100 == 2 {
		err = readAtMost(buffer, resp, r.config.maxReplyBytes)
	} else {
		_, err = buffer.ReadFrom(io.LimitReader(resp.Body, maxErrorBytes))
	}
	reply.Body = buffer.Bytes()
	return reply, err
}

// request copies the call's request, since a transport may still hold an earlier attempt's.
func (r *run) request(ctx context.Context, authorization string) *http.Request {
	req := r.call.HTTP.WithContext(ctx)
	if r.result.Attempts > 1 {
		req.Header = req.Header.Clone()
	}
	values := &[...]string{authorization, userAgent, r.result.Key, r.call.RequestID}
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

	// net/http resends a keyed request in silence if it can rebuild the body,
	// which would hide doubt. So every write gets a body that it cannot
	// rebuild, even an empty one.
	req.Body, req.GetBody, req.ContentLength = nil, nil, int64(len(r.call.Body))
	if r.kind != Read || len(r.call.Body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(r.call.Body))
	}
	return req
}

func readAtMost(buffer *bytes.Buffer, resp *http.Response, limit int64) error {
	if resp.ContentLength <= limit {
		buffer.Grow(int(min(max(resp.ContentLength, 0), maxPooledBytes/2)) + bytes.MinRead)
		if n, err := buffer.ReadFrom(io.LimitReader(resp.Body, limit+1)); n <= limit {
			return err
		}
	}
	return fmt.Errorf("%w: the limit is %d bytes (ask for less, or see WithMaxReplyBytes)", ErrReplyTooLarge, limit)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrowBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func returnBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= maxPooledBytes {
		buffer.Reset()
		buffers.Put(buffer)
	}
}

// neverSent reports whether err arose before a connection was ready for the request.
func neverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || isUntrustedServer(err)
}

// isPermanent reports whether another attempt would fail in the same way.
func isPermanent(err error) bool {
	return errors.Is(err, ErrReplyTooLarge) || isUntrustedServer(err)
}

func isUntrustedServer(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	record, _ := errors.AsType[tls.RecordHeaderError](err)
	return badCertificate || errors.Is(err, http.ErrSchemeMismatch) || string(record.RecordHeader[:]) == "HTTP/"
}

// redact removes the credential from an error page that echoes the request.
func redact(body []byte, authorization string) []byte {
	key := []byte(strings.TrimPrefix(authorization, bearer))
	if len(key) < shortestRealKey || !bytes.Contains(body, key) {
		return body
	}
	return bytes.ReplaceAll(body, key, []byte(redacted))
}
