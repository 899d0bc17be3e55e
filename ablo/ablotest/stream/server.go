// Package stream adds Ablo's realtime stream to an [ablotest.Server]. It is a
// package of its own so that other tests do not link a WebSocket library.
//
//	sim := ablotest.New()
//	live := stream.New(sim)
//	client := live.Client()
//	live.LosePushes(0.2)
//
// It serves row changes, subscriptions and keep-alive. Claim, commit and
// presence frames get no answer. Faults injected into the simulator strike the
// upgrade, GET /api/sync/ws, like any other request. Closing a participant's
// last socket releases its claims.
//
// Ablo does not publish this protocol. It was inferred from the vendor's
// client and has not been compared with the hosted service.
package stream

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

// Guess: a sync_response is a page, of this size.
const defaultPageSize = 500

// Server serves the stream and passes every other request to its simulator. It
// is an [http.Handler], and an [http.RoundTripper] that needs no network and
// works inside testing/synctest. It is safe for concurrent use, and runs
// nothing once its sockets have closed.
type Server struct {
	sim       *ablotest.Server
	tap       tap.Tap
	pageSize  int
	maxBehind int

	mu      sync.Mutex
	sockets map[*socket]bool
	random  *rand.Rand
	loss    float64
}

// Option configures a [Server].
type Option func(*Server)

// WithPageSize sets the most changes that one sync_response holds, by default
// 500. It panics unless n is positive.
func WithPageSize(n int) Option {
	if n < 1 {
		panic(fmt.Sprintf("stream: WithPageSize(%d): the size must be positive", n))
	}
	return func(s *Server) { s.pageSize = n }
}

// WithMaxBehind answers requiresBootstrap to a sync_request that is more than n
// changes behind the head of the log. By default there is no limit. It panics
// if n is negative.
func WithMaxBehind(n int) Option {
	if n < 0 {
		panic(fmt.Sprintf("stream: WithMaxBehind(%d): the limit must not be negative", n))
	}
	return func(s *Server) { s.maxBehind = n }
}

// New returns a Server that streams the changes of sim.
func New(sim *ablotest.Server, opts ...Option) *Server {
	s := &Server{sim: sim, tap: tap.Of(sim), pageSize: defaultPageSize, maxBehind: math.MaxInt, sockets: map[*socket]bool{}}
	s.random = rand.New(rand.NewPCG(s.tap.Seed(), 1))
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
	return s
}

// Client is like [ablotest.Server.Client], and its client reaches the stream too.
func (s *Server) Client(opts ...ablo.Option) *ablo.Client {
	return s.sim.Client(append([]ablo.Option{ablo.WithHTTPClient(&http.Client{Transport: s})}, opts...)...)
}

// LosePushes drops that share of the live pushes from now on, drawn from the
// simulator's seed. Answers to requests still arrive. It panics unless chance
// is from 0, which loses none, to 1.
func (s *Server) LosePushes(chance float64) {
	if !(chance >= 0 && chance <= 1) {
		panic(fmt.Sprintf("stream: LosePushes(%v): the chance must be from 0 to 1", chance))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loss = chance
}

func (s *Server) losesPush() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loss > 0 && s.random.Float64() < s.loss
}

// DropSockets cuts every socket with no close frame, and returns when they are gone.
func (s *Server) DropSockets() {
	for _, k := range s.open() {
		k.drop()
		<-k.gone
	}
}

// CloseSockets starts to close every socket with a WebSocket close code and a
// reason. It does not wait for the peers. A code or reason that a close frame
// cannot carry, such as 1006, cuts the sockets.
func (s *Server) CloseSockets(code int, reason string) {
	for _, k := range s.open() {
		k.close(websocket.StatusCode(code), reason)
	}
}

// ExpireTokens expires every rk_ and ek_ key minted so far, for HTTP too, and
// starts to close their sockets with 4001. A key that runs out by itself is
// noticed later, at the next keep-alive.
func (s *Server) ExpireTokens() {
	s.tap.ExpireTokens()
	for _, k := range s.open() {
		k.checkToken()
	}
}

// Sockets returns how many sockets are open. The server learns of a peer's
// close a moment after the peer has made it.
func (s *Server) Sockets() int { return len(s.open()) }

func (s *Server) open() []*socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.sockets))
}
