// Package postwindtest is a stateful, in-process Postwind for tests.
//
// A [Server] keeps lists, campaign launches, domain verifications and API keys
// behind Postwind's idempotency rules. [Server.Inject] adds a faulty network
// and failures of the server itself, and [Server.Handle] adds routes.
//
//	sim := postwindtest.New()
//	sim.Inject(postwindtest.Fault{Route: "POST", LoseReply: true, Times: 1})
//	client := sim.Client()
//
// A Server is an [http.RoundTripper], which needs no socket and works inside
// testing/synctest, and an [http.Handler] for httptest. Its RoundTrip method
// is also an httpmock responder. It answers on any host, and there is nothing to close.
//
// These routes are under /api/v1/projects/{project_id}. Postwind documents only
// the first; the others, the bodies of answers and the error envelope are inferred.
//
//	POST   /lists                  {name} -> 201 {id, name}
//	GET    /lists                  200 {data: [{id, name}]}
//	POST   /campaigns/{id}/launch  200 {id, status: "launched"}
//	GET    /campaigns/{id}         200 {id, status: "draft" or "launched"}
//	POST   /domains/{id}/verify    200 {id, status: "verified"}
//	POST   /api-keys               {name} -> 201 {id, name, key}
//	DELETE /api-keys/{id}          204, also when already revoked
//
// The simulator has not been compared with a real Postwind server.
package postwindtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/surewrite/surewrite/internal/fault"
	"github.com/surewrite/surewrite/internal/peek"
	"github.com/surewrite/surewrite/postwind"
)

const (
	// APIKey is a key that every Server accepts.
	APIKey = "pw_test_simulator"
	// BaseURL is the address that [Server.Client] uses. It names no real host.
	BaseURL = "https://postwind.test"
)

// Server is a simulated Postwind. It is safe for concurrent use.
type Server struct {
	pageOutlet

	config          config
	network         *fault.Network
	builtIn, custom *http.ServeMux
	ledger          ledger

	mu            sync.Mutex // guards everything below; never held during a wait
	random        *rand.Rand
	callers       map[string]*caller // by API key
	lists         map[string][]List  // by project
	launches      map[resource]int
	verifications map[resource]int
	issued        map[string][]*issuedKey // by project, oldest first
	issuedByID    map[resource]*issuedKey
}

// resource names one thing in one project.
type resource struct{ project, id string }

// New returns an empty Server. By default it accepts any API key and any project.
func New(opts ...Option) *Server {
	s := &Server{
		config:        config{seed: 1},
		custom:        http.NewServeMux(),
		ledger:        ledger{records: map[scopedKey]*record{}},
		callers:       map[string]*caller{},
		lists:         map[string][]List{},
		launches:      map[resource]int{},
		verifications: map[resource]int{},
		issued:        map[string][]*issuedKey{},
		issuedByID:    map[resource]*issuedKey{},
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&s.config)
		}
	}
	s.random = rand.New(rand.NewPCG(s.config.seed, 1))
	for _, key := range s.config.keys {
		s.callers[key] = new(caller)
	}
	s.network = fault.NewNetwork(http.HandlerFunc(s.serve), s.config.seed, refuseByFault)
	s.network.Reserve(isServerFailure)
	s.builtIn = s.routes()
	s.pageOutlet = peek.NewOutlet[peek.Postwind](pageView{s})
	return s
}

// ServeHTTP answers one request, subject to the injected faults.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.network.ServeHTTP(w, r) }

// RoundTrip answers one request without a socket, subject to the injected faults.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) { return s.network.RoundTrip(r) }

// Handle puts h behind authentication, the rate limit and, for a POST under
// /api/v1, the idempotency rules. pattern is an [http.ServeMux] pattern with the
// whole path, such as "POST /api/v1/projects/{project}/contacts", and wins over
// the built-in routes. Handle panics where [http.ServeMux.Handle] does.
func (s *Server) Handle(pattern string, h http.Handler) {
	s.custom.Handle(pattern, s.endpoint(h))
	s.network.Serves(pattern)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if refused := s.admit(r); refused != nil {
		refused.write(w)
	} else if _, pattern := s.custom.Handler(r); pattern != "" {
		s.custom.ServeHTTP(w, r)
	} else {
		s.builtIn.ServeHTTP(w, r)
	}
}

// newID returns the next id of the seeded sequence. The caller holds s.mu.
func (s *Server) newID(prefix string) string {
	return fmt.Sprintf("%s%016x", prefix, s.random.Uint64())
}

// Client returns a client that reaches the server without a socket, using
// [APIKey] and [BaseURL] and never the environment. opts apply after those, so
// postwind.WithAPIKey gives another caller. Client panics on a bad option.
func (s *Server) Client(opts ...postwind.Option) *postwind.Client {
	defaults := []postwind.Option{
		postwind.WithAPIKey(APIKey),
		postwind.WithBaseURL(BaseURL),
		postwind.WithHTTPClient(&http.Client{Transport: s}),
	}
	client, err := postwind.NewClient(append(defaults, opts...)...)
	if err != nil {
		panic(fmt.Errorf("postwindtest: Client: %w", err))
	}
	return client
}
