package realtime

import (
	"bytes"
	"io"
	"net/http"
)

const maxRefusalBytes = 1 << 20

// refusalKeeper holds on to the body of a refused upgrade. The WebSocket
// library keeps only 1,024 bytes, and JSON cut there no longer gives its code.
type refusalKeeper struct {
	next http.RoundTripper // nil for the default
	body []byte
}

func (k *refusalKeeper) RoundTrip(req *http.Request) (*http.Response, error) {
	next := k.next
	if next == nil {
		next = http.DefaultTransport
	}
	resp, err := next.RoundTrip(req)
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols || resp.Body == nil {
		return resp, err
	}
	k.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxRefusalBytes)) // if the body is cut short, the status is enough
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(k.body))
	return resp, nil
}
