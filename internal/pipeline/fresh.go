package pipeline

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// maxSharedRetired bounds the HTTP/2 connections that one request retires. Each
// costs a stream that the server may see, and other callers keep opening more.
const maxSharedRetired = 3

// roundTripFresh retires the pooled connections to the server, which may be
// dead, and sends the request on a new one. The request must be harmless to repeat.
//
// A wrapped transport offers no way to ask for a new connection. But net/http
// never reuses one that carried a request with Close set, and lets its other
// requests finish. So the request is started on each old connection and given up at once.
func (r *run) roundTripFresh(ctx context.Context, authorization string) (*http.Response, error) {
	began, sharedRetired := time.Now(), 0
	for {
		try := freshTry{began: began, keepShared: sharedRetired == maxSharedRetired}
		req := r.request(try.follow(ctx), authorization)
		req.Close, req.Header = true, req.Header.Clone()
		try.header = req.Header

		resp, err := roundTrip(r.config.client, req)
		gaveUp, shared := try.end()
		if !gaveUp {
			return resp, err
		}
		if err == nil {
			_ = resp.Body.Close() // its context has ended
		}
		if shared {
			sharedRetired++
		}
	}
}

// freshTry gives a request up if net/http puts it on an old connection.
type freshTry struct {
	began      time.Time   // when the search for a new connection began
	keepShared bool        // any HTTP/2 connection will do
	header     http.Header // the request's

	mu                    sync.Mutex
	got                   httptrace.GotConnInfo
	idleSince             time.Time
	gaveUp, shared, ended bool
}

// follow returns the context for the request. It ends with ctx at the latest.
func (t *freshTry) follow(ctx context.Context) context.Context {
	ctx, giveUp := context.WithCancel(ctx)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.got, t.idleSince = got, time.Now().Add(-got.IdleTime)
		},
		// HTTP/2 has marked the connection by the time it writes a header, and not yet at GotConn.
		WroteHeaderField: func(name string, values []string) {
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.ended || t.gaveUp || !t.got.Reused || !isOwnField(t.header, name, values) {
				return
			}
			t.shared = name != http.CanonicalHeaderKey(name) // only HTTP/2 writes names in lower case
			switch {
			case t.shared && !t.keepShared:
				t.gaveUp = true
				giveUp()
			// An HTTP/1.1 connection that has answered since the search began is as good as new.
			case !t.shared && t.got.WasIdle && t.idleSince.Before(t.began):
				t.gaveUp = true
				giveUp()
				_ = t.got.Conn.Close() // or the request would still be written
			}
		},
	})
}

// end reports whether the request was given up, and whether its connection was HTTP/2.
func (t *freshTry) end() (gaveUp, shared bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	return t.gaveUp, t.shared
}
