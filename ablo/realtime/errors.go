package realtime

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// The codes that this package itself puts in an [ablo.Error].
const (
	// CodeTooFarBehind means that the socket cannot supply the changes that a
	// stream with [Groups] or [ablo.WithParticipant] is owed. Take a cursor from
	// [ablo.Log.Head], list the rows again, and start after that cursor.
	CodeTooFarBehind = "too_far_behind"
	// CodeUnknownPosition means that the start lies past the end of the log, as one from another branch may.
	// Test for [ablo.ErrLogRestored], which covers this and every other sign of a restore.
	CodeUnknownPosition = "unknown_position"
	// CodeSocketRefused means that the server closed the socket for good, and named no code.
	CodeSocketRefused = "socket_refused"
)

const (
	closeSilent          websocket.StatusCode = 4000
	closeUnauthenticated websocket.StatusCode = 4001
	closeForbidden       websocket.StatusCode = 4003
	closeVersionRefused  websocket.StatusCode = 4010
)

var (
	errLeft       = errors.New("the loop was left")
	errRenewed    = errors.New("there is a newer token")
	errSilent     = errors.New("ablo: realtime: the server stopped answering")
	errInvalidAck = errors.New("ablo: realtime: the server closed the socket with invalid_ack")

	errorCode = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// finalError ends the stream, whatever its cause looks like.
type finalError struct{ error }

func prefixed(err error) error { return fmt.Errorf("ablo: realtime: %w", err) }

func isExpiry(err error) bool {
	e, refused := errors.AsType[*ablo.Error](err)
	return refused && (e.Code == ablo.CodeAPIKeyExpired || e.Code == ablo.CodeAPIKeyRotationExpired)
}

// socketError says what a failed read means for the stream.
func socketError(err error, token string) error {
	closed, ok := errors.AsType[websocket.CloseError](err)
	if !ok {
		return withoutToken(err, token)
	}
	reason := pipeline.Redact(closed.Reason, token)
	e := &ablo.Error{Code: CodeSocketRefused, Message: fmt.Sprintf("the server closed the socket with code %d %q", closed.Code, reason)}
	switch {
	case closed.Code == closeUnauthenticated && (reason == "credential_expired" || reason == ablo.CodeAPIKeyExpired):
		e.Code = ablo.CodeAPIKeyExpired
		return e
	case closed.Code == websocket.StatusPolicyViolation && reason == "invalid_ack":
		return errInvalidAck
	case closed.Code == closeVersionRefused:
		e.Code = ablo.CodeProtocolVersionUnsupported
	case closed.Code != closeUnauthenticated && closed.Code != closeForbidden && closed.Code != websocket.StatusPolicyViolation:
		return prefixed(errors.New(e.Message))
	case errorCode.MatchString(reason):
		e.Code = reason
	}
	return finalError{e}
}

// upgradeError says what a failed upgrade means for the stream. resp may be nil.
func upgradeError(resp *http.Response, body []byte, err error, token string) error {
	if resp == nil || resp.StatusCode == http.StatusSwitchingProtocols {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // its text holds the query, which holds users' data
		}
		err = withoutToken(err, token)
		if resp != nil {
			return finalError{err}
		}
		return err
	}
	for _, values := range resp.Header {
		for i, value := range values {
			values[i] = pipeline.Redact(value, token)
		}
	}
	return refusal.Decode(pipeline.Reply{Status: resp.StatusCode, Header: resp.Header, Body: []byte(pipeline.Redact(string(body), token))})
}

func pastTheEnd(position, head int64) error {
	e := &ablo.Error{Code: CodeUnknownPosition, Message: fmt.Sprintf("position %d is past the end of the log, at %d", position, head)}
	return finalError{fmt.Errorf("%w: %w", e, ablo.ErrLogRestored)}
}

// subscriptionError reports groups that the server would not grant.
func subscriptionError(fault frameFault, token string) error {
	return finalError{&ablo.Error{
		Code:      cmp.Or(pipeline.Redact(fault.Code, token), CodeSocketRefused),
		Message:   "the sync groups were refused: " + cmp.Or(pipeline.Redact(fault.Message, token), "no reason was given"),
		RequestID: pipeline.Redact(fault.RequestID, token),
	}}
}

// withoutToken redacts the token. An error that quotes it is replaced, not wrapped, so that Unwrap cannot reveal it.
func withoutToken(err error, token string) error {
	if text := pipeline.Redact(err.Error(), token); text != err.Error() {
		err = errors.New(text)
	}
	return prefixed(err)
}

const maxRefusalBytes = 1 << 20

// refusalKeeper holds on to the body of a refused upgrade. The WebSocket
// library keeps only 1,024 bytes, and JSON cut there no longer gives its code.
type refusalKeeper struct {
	next http.RoundTripper // nil for the default
	body []byte
}

func (k *refusalKeeper) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := cmp.Or(k.next, http.DefaultTransport).RoundTrip(req)
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols || resp.Body == nil {
		return resp, err
	}
	k.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // if the body is cut short, the status is enough
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(k.body))
	return resp, nil
}
