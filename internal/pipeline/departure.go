package pipeline

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
)

var errConnectionLost = errors.New("the connection failed after the request was sent")

// departure follows one attempt of a write through net/http, to learn whether
// it can have left. A mock reports nothing, and then only its error tells.
type departure struct {
	trace                          httptrace.ClientTrace
	header                         http.Header // the request's
	connecting, connected, written atomic.Bool
	stopped                        atomic.Bool // a resend by net/http was stopped
}

// follow returns the context for the attempt. stop must end ctx.
func (d *departure) follow(ctx context.Context, stop context.CancelFunc, bodiless bool) context.Context {
	d.trace.GetConn = func(string) { d.connecting.Store(true) }
	d.trace.GotConn = func(got httptrace.GotConnInfo) {
		d.connected.Store(true)
		// net/http may resend a request without a body by itself, which would hide
		// doubt. Getting a connection after the request was written is such a resend.
		if bodiless && d.written.Load() {
			d.stopped.Store(true)
			stop()
			closeUnlessShared(got)
		}
	}
	// A transport may send requests of its own under this context, as for a token.
	d.trace.WroteHeaderField = func(name string, values []string) {
		switch name = http.CanonicalHeaderKey(name); name {
		case "Authorization", "User-Agent", KeyHeader:
			if slices.Contains(values, d.header.Get(name)) {
				d.written.Store(true)
			}
		}
	}
	return httptrace.WithClientTrace(ctx, &d.trace)
}

// closeUnlessShared keeps a request off an HTTP/1.1 connection, which would
// write it even under an ended context. HTTP/2 looks at the context first.
func closeUnlessShared(got httptrace.GotConnInfo) {
	secure, ok := got.Conn.(interface{ ConnectionState() tls.ConnectionState })
	if got.Conn != nil && (!ok || secure.ConnectionState().NegotiatedProtocol != "h2") {
		_ = got.Conn.Close()
	}
}

// neverLeft reports whether the attempt that failed with err is sure to have
// sent nothing. A TLS 1.3 server refuses a client's certificate only after the
// client has begun to send, so that refusal leaves doubt.
func (d *departure) neverLeft(err error) bool {
	switch {
	case d == nil:
		return arisesBeforeSending(err)
	case d.written.Load():
		return false
	}
	return d.connecting.Load() && !d.connected.Load() || arisesBeforeSending(err)
}
