package campaign

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/postwind"
)

// sendThrough makes up to three attempts of write, and says how many it took.
func sendThrough(ctx context.Context, t *testing.T, transport http.RoundTripper, base string, req *http.Request) (int, error) {
	client, err := postwind.NewClient(postwind.WithAPIKey("test"), postwind.WithBaseURL(base),
		postwind.WithHTTPClient(&http.Client{Transport: transport}),
		postwind.WithRetry(postwind.RetryPolicy{MaxAttempts: 3, MinWait: time.Millisecond}))
	if err != nil {
		t.Fatal(err)
	}
	var seen postwind.Response
	resp, err := client.Doer(postwind.Capture(&seen)).Do(req.WithContext(ctx))
	if err == nil {
		resp.Body.Close()
	}
	return seen.Attempts, err
}

func TestSocketFailuresBeforeSendingAreNotApplied(t *testing.T) {
	secure := func(config *tls.Config) string {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }))
		server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.URL
	}
	raw := func(serve func(net.Conn)) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				serve(conn)
				conn.Close()
			}
		}()
		return "https://" + listener.Addr().String()
	}
	proxy := func(status int) func(*http.Transport) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		address, _ := url.Parse(server.URL)
		return func(transport *http.Transport) { transport.Proxy = http.ProxyURL(address) }
	}
	drain := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	interrupted, interrupt := context.WithCancel(t.Context())
	defer interrupt()

	for name, c := range map[string]struct {
		url, header string
		change      func(*http.Transport)
		interrupted bool
		attempts    int
	}{
		"no common version": {url: secure(&tls.Config{MinVersion: tls.VersionTLS13}), attempts: 1,
			change: func(tr *http.Transport) { tr.TLSClientConfig.MaxVersion = tls.VersionTLS12 }},
		"no client certificate": {url: secure(&tls.Config{MaxVersion: tls.VersionTLS12, ClientAuth: tls.RequireAnyClientCert}), attempts: 1},
		"internal error": {attempts: 3,
			url: secure(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, io.EOF }})},
		"no TLS":             {url: raw(func(c net.Conn) { _, _ = io.WriteString(c, "SSH-2.0-x\r\n"); drain(c) }), attempts: 1},
		"hung up":            {url: raw(func(net.Conn) {}), attempts: 3},
		"handshake timeout":  {url: raw(drain), attempts: 3, change: func(tr *http.Transport) { tr.TLSHandshakeTimeout = time.Millisecond }},
		"cancelled":          {url: raw(func(net.Conn) { interrupt() }), interrupted: true, attempts: 1},
		"proxy wants a user": {url: secure(nil), change: proxy(http.StatusProxyAuthRequired), attempts: 1},
		"proxy in trouble":   {url: secure(nil), change: proxy(http.StatusBadGateway), attempts: 3},
		"invalid header":     {url: secure(nil), header: "a\nb", attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, transport, req := t.Context(), http2.transport(), wireWrites[0].request(c.url)
			if c.change != nil {
				c.change(transport)
			}
			if c.interrupted {
				ctx = interrupted
			}
			req.Header.Set("X-Note", c.header)
			attempts, err := sendThrough(ctx, t, transport, c.url, req)
			if err == nil || errors.Is(err, postwind.ErrOutcomeUnknown) || attempts != c.attempts {
				t.Errorf("%d attempts, want %d and not applied: %v", attempts, c.attempts, err)
			}
		})
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestSocketAlertAfterSendingLeavesDoubtAndIsNotRetried(t *testing.T) {
	const base = "http://localhost"
	late := transportFunc(func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "remote error", Err: tls.AlertError(116)}
	})
	attempts, err := sendThrough(t.Context(), t, late, base, wireWrites[0].request(base))
	if !errors.Is(err, postwind.ErrOutcomeUnknown) || attempts != 1 {
		t.Errorf("%d attempts: %v", attempts, err)
	}
}

func TestSocketBodilessWritesStateTheirLength(t *testing.T) {
	for _, p := range protocols {
		var arrivals atomic.Int32
		base, stop := p.serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			arrivals.Add(1)
			if r.ContentLength != 0 || r.Method != http.MethodDelete && r.Header.Get("Content-Length") != "0" {
				t.Errorf("%s %s: length %d, header %q", p, r.Method, r.ContentLength, r.Header.Get("Content-Length"))
			}
		}), func(*http.Request) *socketFault { return nil })
		transport := p.transport()
		// A request of the transport's own, as for a token, is not taken for a resend.
		withToken := transportFunc(func(req *http.Request) (*http.Response, error) {
			token, _ := http.NewRequestWithContext(req.Context(), http.MethodDelete, base, nil)
			if resp, err := transport.RoundTrip(token); err == nil {
				resp.Body.Close()
			}
			return transport.RoundTrip(req)
		})
		for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodDelete} {
			if _, err := sendThrough(t.Context(), t, withToken, base, wireWrite{method: method}.request(base)); err != nil {
				t.Errorf("%s %s: %v", p, method, err)
			}
		}
		transport.CloseIdleConnections()
		if stop(); arrivals.Load() != 6 {
			t.Errorf("%s: %d arrivals, want 6", p, arrivals.Load())
		}
	}
}
