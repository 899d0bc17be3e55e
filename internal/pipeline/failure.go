package pipeline

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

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
