package fault

import (
	"net/http"
	"sync/atomic"
	"time"
)

// Far passes req to server as if that were roundTrip away. Like a real
// transport it returns when req's context ends, so it leaves no goroutine
// asleep at the end of a synctest bubble.
func Far(server http.RoundTripper, req *http.Request, roundTrip time.Duration) (*http.Response, error) {
	ctx := req.Context()
	if !wait(ctx, roundTrip/2) {
		return nil, ctx.Err()
	}
	resp, err := server.RoundTrip(req)
	if !wait(ctx, roundTrip/2) {
		return nil, ctx.Err()
	}
	return resp, err
}

// TransportFunc is a function that serves as an [http.RoundTripper].
type TransportFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f TransportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Link is one process's way to a server that is 40 ms away.
type Link struct {
	Server http.RoundTripper
	// Cut loses every request that has yet to arrive, which to the server looks like the death of the process.
	Cut atomic.Bool
}

// RoundTrip passes req to the server, unless the link is cut.
func (l *Link) RoundTrip(req *http.Request) (*http.Response, error) {
	return Far(TransportFunc(l.arrive), req, 40*time.Millisecond)
}

func (l *Link) arrive(req *http.Request) (*http.Response, error) {
	if l.Cut.Load() {
		return nil, errReset
	}
	return l.Server.RoundTrip(req)
}
