package ablo_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// mutingListener can silence the connections that it has accepted so far.
type mutingListener struct {
	net.Listener
	accepted, mutedUpTo atomic.Int64
}

func (l *mutingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &mutableConn{conn, l, l.accepted.Add(1)}, nil
}

type mutableConn struct {
	net.Conn
	from   *mutingListener
	number int64
}

func (c *mutableConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || c.number > c.from.mutedUpTo.Load() {
			return n, err
		}
	}
}

// wrappedTransport hides the transport's type, as a tracer does, and passes on CloseIdleConnections.
type wrappedTransport struct{ *http.Transport }

// connectionRig is a simulator behind a loopback server, and a claim on its counter "0".
type connectionRig struct {
	listener *mutingListener
	model    *ablo.Model[counter]
	claim    *ablo.Claim[counter]
}

const connectionTTL = 3 * time.Second

// newConnectionRig shows each request to before. transport is "default", "own" or "wrapped".
func newConnectionRig(t *testing.T, http2 bool, transport string, before func(*http.Request)) connectionRig {
	t.Helper()
	sim := ablotest.New()
	sim.Seed("counters", counter{ID: "0"})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		sim.ServeHTTP(w, r)
	}))
	listener := &mutingListener{Listener: server.Listener}
	server.Listener, server.EnableHTTP2 = listener, http2
	t.Cleanup(server.Close)

	var opts []ablo.Option
	if transport == "default" {
		server.Start() // the default transport trusts no test certificate
	} else {
		server.StartTLS()
		client := *server.Client()
		client.Transport.(*http.Transport).MaxIdleConnsPerHost = 16
		if transport == "wrapped" {
			client.Transport = wrappedTransport{client.Transport.(*http.Transport)}
		}
		opts = append(opts, ablo.WithHTTPClient(&client))
	}
	client, err := ablo.NewClient(append(opts, ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(server.URL))...)
	if err != nil {
		t.Fatal(err)
	}
	model := ablo.NewModel[counter](client, "counters")
	claim, err := model.Claim(t.Context(), "0", ablo.TTL(connectionTTL))
	if err != nil {
		t.Fatal(err)
	}
	return connectionRig{listener, model, claim}
}

// wantClaimToLast waits past the TTL.
func (r connectionRig) wantClaimToLast(t *testing.T) {
	t.Helper()
	select {
	case <-r.claim.Context().Done():
		t.Fatal("the claim was lost")
	case <-time.After(connectionTTL + connectionTTL/10):
	}
}

// wantWriteAndRelease writes under the claim and releases it.
func (r connectionRig) wantWriteAndRelease(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), connectionTTL)
	defer cancel()
	if _, err := r.claim.Update(ctx, ablo.Fields{"count": 1}); err != nil {
		t.Errorf("Update: %v", err)
	}
	if err := r.claim.Release(); err != nil {
		t.Errorf("Release: %v", err)
	}
}

// These tests take real time, since synctest cannot wait on a socket.
func TestClaimOutlivesDeadConnections(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup // they mostly wait, so -parallel need not bound them
	defer cases.Wait()
	for name, c := range map[string]struct {
		http2     bool
		transport string
	}{
		"HTTP2 own": {true, "own"}, "HTTP2 wrapped": {true, "wrapped"},
		"HTTP1 own": {false, "own"}, "HTTP1 wrapped": {false, "wrapped"}, "HTTP1 default": {false, "default"},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				const idle = 6
				var filling atomic.Bool
				var arrived sync.WaitGroup
				arrived.Add(idle)
				rig := newConnectionRig(t, c.http2, c.transport, func(r *http.Request) {
					if filling.Load() && r.Method == http.MethodGet {
						arrived.Done()
						arrived.Wait()
					}
				})
				// Reads that overlap leave one idle HTTP/1.1 connection each.
				filling.Store(true)
				var reads sync.WaitGroup
				for range idle {
					reads.Go(func() { _, _ = rig.model.Get(t.Context(), "0") })
				}
				reads.Wait()
				filling.Store(false)

				rig.listener.mutedUpTo.Store(rig.listener.accepted.Load())
				rig.wantClaimToLast(t)
				rig.wantWriteAndRelease(t)
			})
		})
	}
}

func TestClaimHeartbeatSparesRequestsOnASlowConnection(t *testing.T) {
	t.Parallel()
	var slowAddr atomic.Value
	var slow atomic.Bool
	answer := make(chan struct{})
	rig := newConnectionRig(t, true, "own", func(r *http.Request) {
		slowAddr.CompareAndSwap(nil, r.RemoteAddr)
		if slow.Load() && slowAddr.Load() == r.RemoteAddr {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
		}
	})
	slow.Store(true)
	read := make(chan error, 1)
	go func() {
		_, err := rig.model.Get(t.Context(), "0")
		read <- err
	}()
	rig.wantClaimToLast(t)
	select {
	case err := <-read:
		t.Fatalf("the slow read was cut off, and ended with %v", err)
	default:
	}
	close(answer)
	if err := <-read; err != nil {
		t.Errorf("the slow read: %v", err)
	}
	rig.wantWriteAndRelease(t)
}
