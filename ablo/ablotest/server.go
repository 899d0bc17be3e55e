// Package ablotest is a stateful, in-process Ablo for tests.
//
// A [Server] keeps real rows behind Ablo's HTTP protocol: filters, cursors,
// stamps, stale guards, idempotency keys, queued receipts, commit records,
// the log, the schema, claims, minted keys, usage and rate limits. [Server.Inject] puts a faulty
// network in front of it.
//
//	sim := ablotest.New()
//	sim.Seed("tasks", map[string]any{"id": "t1", "status": "todo"})
//	client := sim.Client()
//
// A Server is an [http.RoundTripper], which needs no socket and works inside
// testing/synctest, and an [http.Handler] for httptest. Its RoundTrip method
// is also an httpmock responder. It answers under /api on any host, and
// there is nothing to close. Package ablotest/stream adds the realtime stream.
//
// By default it plays Ablo's test storage. [WithConnectedDatabase] plays production.
//
// [ManagementKey] makes branches. One with hosted storage starts with its parent's
// schema and no rows, and has its own log, claims and idempotency keys. Any
// other has no storage. Methods that inspect or change those, such as
// [Server.Seed], [Server.Rows] and [Server.Applied], act on the root branch.
//
// The simulator follows Ablo's published contract and has not been compared
// with the hosted service.
//
// # How a request flows
//
//  1. The network logs the request, and an injected [Fault] may lose, delay or answer it.
//  2. The router checks its size, protocol version, key and rate limit, and picks the key's branch.
//  3. Queued writes and claim deadlines that have come due take effect. Nothing runs between requests.
//  4. The route's handler answers, under the one lock that guards all state.
//  5. A write is a commit: unless its idempotency key replays it, it is validated,
//     checked against claims and stale guards, and appended to the log as a whole.
package ablotest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/claimbook"
	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
	"github.com/surewrite/surewrite/internal/fault"
	"github.com/surewrite/surewrite/internal/peek"
)

// Server is a simulated Ablo. It is safe for concurrent use.
type Server struct {
	*project
	streamOutlet
	pageOutlet

	// The data of one branch, guarded by mu. New returns the root's Server,
	// and a call is answered by the Server of its key's branch.
	connected   bool              // whether it plays a customer's database
	tables      map[string]*table // by lower-cased key and typename
	log         changeLog
	claims      claimbook.Book[*table]
	ledgerState ledger
	tracks      trackBook
	sockets     map[actor]int // how many each participant has open

	longestChosenLag time.Duration // of all that the function of WithDatabaseLag has returned
}

// project is what all branches share.
type project struct {
	config  config
	network *fault.Network

	mu          sync.Mutex // guards everything below; never held during a wait
	random      *rand.ChaCha8
	callers     map[string]*participant // by API key
	clock       clock
	keyring     map[string]*mintedKey // by capability id
	rateWindows map[actor]fault.RateWindow
	usage       meter
	branchBook  branchBook
	endpoints   []*endpoint // of webhooks, oldest first
}

// emptyBranch returns a Server that has the declared models and no data.
func (p *project) emptyBranch(connected bool) *Server {
	s := &Server{project: p, connected: connected, tables: map[string]*table{}, claims: claimbook.New[*table](p.config.promotionTime), sockets: map[actor]int{}}
	s.log = changeLog{gaps: p.config.logGaps, start: p.config.logStart, published: p.config.logStart}
	for _, model := range p.config.models {
		s.addTable(model)
	}
	return s
}

// New returns an empty Server. By default it plays the newest generation,
// accepts any API key and any model, and confirms writes at once.
func New(opts ...Option) *Server {
	p := &project{
		config: defaultConfig(), callers: map[string]*participant{},
		keyring: map[string]*mintedKey{}, rateWindows: map[actor]fault.RateWindow{},
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&p.config)
		}
	}
	s := p.emptyBranch(p.config.connected)
	s.streamOutlet = tap.NewOutlet(streamTap{s})
	s.pageOutlet = peek.NewOutlet[peek.Ablo](pageView{s})
	s.clock = clock{origin: time.Now(), rate: s.config.clockRate}
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], s.config.seed)
	s.random = rand.NewChaCha8(seed)
	for _, key := range s.config.keys {
		s.admit(key)
	}
	s.network = fault.NewNetwork(s.router(), s.config.seed, s.refuseByFault)
	if s.config.dropBodies {
		s.network.DropBodies()
	}
	s.network.Serves(healthRoute)
	s.network.Serves(slices.Collect(maps.Keys(routes))...)
	return s
}

// ServeHTTP answers one request, subject to the injected faults.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.network.ServeHTTP(fillingWriter{w, s}, r)
}

// RoundTrip answers one request without a socket, subject to the injected faults.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := s.network.RoundTrip(r)
	if err == nil {
		s.fillHeader(resp.Header)
	}
	return resp, err
}

// newID returns the next id of the seeded sequence. The caller holds s.mu.
func (s *Server) newID(prefix string) string {
	return prefix + uuid.Must(uuid.NewRandomFromReader(s.random)).String()
}

// legacy reports whether the server plays 0.55.
func (s *Server) legacy() bool { return s.config.generation == V055 }

// version is the date of the contract that the server plays.
func (s *Server) version() string {
	if s.legacy() {
		return "2026-08-15"
	}
	return "2026-09-20"
}

// fillHeader dates and versions a reply that no handler made, such as an injected proxy page.
func (s *Server) fillHeader(h http.Header) {
	if h.Get("Ablo-Version") == "" {
		h.Set("Ablo-Version", s.version())
	}
	if h.Get("Date") == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		h.Set("Date", s.clock.date())
	}
}

type fillingWriter struct {
	http.ResponseWriter
	server *Server
}

func (w fillingWriter) WriteHeader(status int) {
	w.server.fillHeader(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush and hijack.
func (w fillingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// BaseURL is the address that [Server.Client] uses. It names no real host.
const BaseURL = "https://ablo.test"

// Client returns a client that reaches the server without a socket, using
// [APIKey] and [BaseURL] and never the environment. opts apply after those, so
// ablo.WithAPIKey gives another participant. Client panics on a bad option.
func (s *Server) Client(opts ...ablo.Option) *ablo.Client {
	client, err := ablo.NewClient(append([]ablo.Option{
		ablo.WithAPIKey(APIKey),
		ablo.WithBaseURL(BaseURL),
		ablo.WithExpectedBranch("", ""),
		ablo.WithHTTPClient(&http.Client{Transport: s}),
	}, opts...)...)
	if err != nil {
		panic(fmt.Errorf("ablotest: Client: %w", err))
	}
	return client
}
