package pipeline

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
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
	d.trace.WroteHeaderField = func(name string, values []string) {
		if !d.written.Load() && isOwnField(d.header, name, values) {
			d.written.Store(true)
		}
	}
	return httptrace.WithClientTrace(ctx, &d.trace)
}

// isOwnField reports whether a written field belongs to the request with this header.
// A transport may send requests of its own under the same context, as for a token.
func isOwnField(header http.Header, name string, values []string) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Authorization", "User-Agent", KeyHeader:
		return slices.Contains(values, header.Get(name))
	}
	return false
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

// refusingAlerts are the TLS alerts (RFC 8446, section 6) by which a server
// refuses the client's settings or certificate, and reports no passing trouble.
var refusingAlerts = []tls.AlertError{40, 42, 43, 44, 45, 46, 48, 49, 70, 71, 112, 116, 120}

// IsPermanent reports whether another attempt would fail on its way in the same
// manner. A failed DNS look-up is not permanent: a container's name vanishes while it restarts.
func IsPermanent(err error) bool {
	return errors.Is(err, ErrReplyTooLarge) || isUntrustedServer(err) || isUnsendable(err) ||
		isRefusedHandshake(err) || isRefusedTunnel(err)
}

// arisesBeforeSending reports whether err, by its kind alone, precedes the request.
func arisesBeforeSending(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect") || isUntrustedServer(err) || isUnsendable(err)
}

func isUntrustedServer(err error) bool {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	record, _ := errors.AsType[tls.RecordHeaderError](err)
	speaksNoTLS := record.Conn != nil || string(record.RecordHeader[:]) == "HTTP/" // Conn is set for a first record only
	return badCertificate || speaksNoTLS || errors.Is(err, http.ErrSchemeMismatch)
}

func isUnsendable(err error) bool {
	return causeStartsWith(err, "net/http: invalid header ", "net/http: invalid method ")
}

func isRefusedHandshake(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Op == "proxyconnect") {
		return slices.ContainsFunc(refusingAlerts, func(alert tls.AlertError) bool { return causeStartsWith(op, alert.Error()) })
	}
	return causeStartsWith(err, "tls: server selected unsupported", "tls: server chose an unconfigured", "tls: no supported versions")
}

// isRefusedTunnel knows a proxy's answer to CONNECT by its reason phrase, which is all that net/http passes on.
func isRefusedTunnel(err error) bool {
	return causeStartsWith(err, http.StatusText(http.StatusProxyAuthRequired), http.StatusText(http.StatusForbidden),
		http.StatusText(http.StatusMethodNotAllowed))
}

// causeStartsWith finds the errors for which the standard library exports no type.
func causeStartsWith(err error, prefixes ...string) bool {
	switch wrapper := err.(type) { //nolint:errorlint // this walks the tree itself
	case nil:
		return false
	case interface{ Unwrap() error }:
		return causeStartsWith(wrapper.Unwrap(), prefixes...)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(wrapper.Unwrap(), func(cause error) bool { return causeStartsWith(cause, prefixes...) })
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(err.Error(), prefix) })
}
