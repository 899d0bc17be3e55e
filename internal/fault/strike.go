package fault

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// strike runs handle under the fault f, or plainly if f is nil. It reports false if the connection is to break.
func (n *Network) strike(caller context.Context, f *Fault, w http.ResponseWriter, r *http.Request, handle http.HandlerFunc) bool {
	if f == nil {
		handle(w, r)
		return true
	}
	held := httptest.NewRecorder()
	if strikesLate(f) {
		handle(held, r)
	}
	if !wait(caller, f.Delay) || f.LoseRequest || f.LoseReply {
		return false
	}
	switch {
	case f.Status != 0:
		if f.LateEffect > 0 {
			late := detach(r)
			time.AfterFunc(f.LateEffect, func() { handle(held, late) })
		}
		n.answer(w, f)
	case strikesLate(f):
		Relay(w, held)
	default:
		handle(w, r)
	}
	return true
}

// detach returns a copy of r that stays readable after r has been answered.
func detach(r *http.Request) *http.Request {
	c := r.Clone(r.Context())
	if r.Body != nil {
		body, _ := io.ReadAll(r.Body) // a broken body reaches the handler cut short
		c.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c
}

// Relay writes a recorded answer to w.
func Relay(w http.ResponseWriter, recorded *httptest.ResponseRecorder) {
	addHeader(w.Header(), recorded.Header())
	w.WriteHeader(recorded.Code)
	_, _ = w.Write(recorded.Body.Bytes())
}

const proxyPage = "<html><head><title>%[1]d %[2]s</title></head><body><h1>%[1]d %[2]s</h1></body></html>\n"

// answer writes f's reply. Its headers win over those of the error envelope.
func (n *Network) answer(w http.ResponseWriter, f *Fault) {
	reply := httptest.NewRecorder()
	switch {
	case f.Code != "":
		n.refuse(reply, f.Status, f.Code)
	case f.Body != "":
		_, _ = reply.WriteString(f.Body)
	default:
		_, _ = fmt.Fprintf(reply, proxyPage, f.Status, http.StatusText(f.Status))
	}
	for name := range f.Header {
		reply.Header().Del(name)
	}
	addHeader(w.Header(), reply.Header())
	addHeader(w.Header(), f.Header)
	w.WriteHeader(f.Status)
	_, _ = reply.Body.WriteTo(w)
}

// addHeader copies src under canonical names, as a trip over the wire does.
func addHeader(dst, src http.Header) {
	for name, values := range src {
		name = http.CanonicalHeaderKey(name)
		dst[name] = append(dst[name], values...)
	}
}

// wait reports whether d passed before ctx ended.
func wait(ctx context.Context, d time.Duration) bool {
	if d == 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
