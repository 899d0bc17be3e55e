package campaign

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// socketPatience is how long a client waits before it takes a silent connection for dead.
const socketPatience = 300 * time.Millisecond

// protocol is plain HTTP/1.1, or HTTP/2 with TLS.
type protocol string

const (
	http1 protocol = "HTTP1"
	http2 protocol = "HTTP2"
)

var protocols = []protocol{http1, http2}

// socketFault is what happens to one request on its connection.
type socketFault struct {
	name      string
	http2Only bool
	// runs says that the handler runs before the fault strikes, and answers that its reply is still sent.
	runs, answers bool
	strike        func(conn *faultyConn, stream uint32)
}

var socketFaults = func() (all []socketFault) {
	// Each of these strikes before the effect and after it. After it, GOAWAY
	// and a refusal are untrue, as from a proxy that has passed the request on.
	for _, f := range []socketFault{
		{name: "reset", strike: func(c *faultyConn, _ uint32) { c.reset() }},
		{name: "close", strike: func(c *faultyConn, _ uint32) { _ = c.Close() }},
		{name: "half-open", strike: func(c *faultyConn, _ uint32) { c.silent.Store(true) }},
		{name: "GOAWAY below", http2Only: true, strike: func(c *faultyConn, id uint32) { c.goAway(max(id, 2) - 2) }},
		{name: "GOAWAY above and close", http2Only: true, strike: func(c *faultyConn, id uint32) { c.goAway(id + 2); _ = c.Close() }},
		{name: "refused stream", http2Only: true, strike: func(c *faultyConn, id uint32) { c.resetStream(id, codeRefusedStream) }},
		{name: "protocol error", http2Only: true, strike: func(c *faultyConn, id uint32) { c.resetStream(id, codeProtocolError) }},
	} {
		before, after := f, f
		before.name += " before"
		after.name, after.runs = f.name+" after", true
		all = append(all, before, after)
	}
	return append(all, closeWhenIdle, socketFault{
		name: "GOAWAY above", http2Only: true, runs: true, answers: true, strike: func(c *faultyConn, id uint32) { c.goAway(id + 2) },
	})
}()

// closeWhenIdle closes so soon after the reply that it races with the next request.
var closeWhenIdle = socketFault{name: "idle close", runs: true, answers: true, strike: func(c *faultyConn, _ uint32) {
	time.AfterFunc(200*time.Microsecond, func() { _ = c.Close() })
}}

func (p protocol) faults() []socketFault {
	return slices.DeleteFunc(slices.Clone(socketFaults), func(f socketFault) bool { return f.http2Only && p != http2 })
}

// randomFaults strikes a share of all requests. The seed fixes the order of
// the faults, and the scheduler which request meets which.
func (p protocol) randomFaults(seed uint64, share float64) func(*http.Request) *socketFault {
	var mu sync.Mutex
	random, faults := rand.New(rand.NewPCG(seed, 0)), p.faults()
	return func(*http.Request) *socketFault {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() >= share {
			return nil
		}
		return &faults[random.IntN(len(faults))]
	}
}

// serve runs handler on loopback, behind the faults that choose picks. stop waits for the handlers.
func (p protocol) serve(handler http.Handler, choose func(*http.Request) *socketFault) (url string, stop func()) {
	var running sync.RWMutex // httptest does not wait for HTTP/2 handlers
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !running.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer running.RUnlock()
		if fault := choose(r); fault != nil {
			fault.serve(handler, w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	listener, scheme := faultyListener{Listener: server.Listener}, "http://"
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(p == http1)
	if p == http2 {
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		listener.tls, scheme = &tls.Config{Certificates: []tls.Certificate{loopbackCertificate()}, NextProtos: []string{"h2"}}, "https://"
	}
	server.Listener = listener
	server.Config.ConnContext, server.Config.IdleTimeout, server.Config.ErrorLog = withFaultyConn, time.Second, log.New(io.Discard, "", 0)
	server.Start()
	return scheme + listener.Addr().String(), func() {
		_ = server.Config.Close()
		running.Lock() //nolint:staticcheck // never unlocked, so that no handler starts later
	}
}

func (f *socketFault) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	conn, stream := faultyConnOf(r)
	switch {
	case f.answers:
		handler.ServeHTTP(w, r)
	case f.runs:
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
	f.strike(conn, stream)
	if f.answers {
		return
	}
	if conn.silent.Load() {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done() // the client must find out for itself
	}
	panic(http.ErrAbortHandler)
}

// transport is net/http's own, quick to give up on a half-open connection.
func (p protocol) transport() *http.Transport {
	if p == http1 {
		return &http.Transport{MaxIdleConnsPerHost: 512, ResponseHeaderTimeout: socketPatience}
	}
	roots := x509.NewCertPool()
	roots.AddCert(loopbackCertificate().Leaf)
	return &http.Transport{
		ForceAttemptHTTP2: true,
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		HTTP2:             &http.HTTP2Config{SendPingTimeout: socketPatience / 3, PingTimeout: socketPatience * 2 / 3},
	}
}

// loopbackCertificate is httptest's, which is the same in every process.
var loopbackCertificate = sync.OnceValue(func() tls.Certificate {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	return server.TLS.Certificates[0]
})
