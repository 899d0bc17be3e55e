package fault

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/surewrite/surewrite/internal/peek"
)

// Network stands between callers and a handler. It is an [http.Handler] and a
// socket-free [http.RoundTripper], and is safe for concurrent use.
//
// A request that reaches the handler runs to its end: the handler's context is
// not cancelled when the caller gives up.
type Network struct {
	handler http.Handler
	refuse  func(w http.ResponseWriter, status int, code string)
	inside  func(*Fault) bool // nil if every fault strikes on the way

	dropBodies bool
	watcher    func(peek.Request) // nil if nobody watches

	mu     sync.Mutex
	random *rand.Rand
	served []string // ServeMux patterns
	faults []*armed
	log    requestLog
}

// NewNetwork returns a faultless network in front of h. The same seed and order
// of requests give the same hits. refuse writes the API's error envelope for a
// fault that has a Code.
func NewNetwork(h http.Handler, seed uint64, refuse func(w http.ResponseWriter, status int, code string)) *Network {
	return &Network{handler: h, refuse: refuse, random: rand.New(rand.NewPCG(seed, 0))}
}

// Inject adds faults. They are tried in the order added, and at most one hits a
// request. Inject panics, adding none, if one of them cannot work.
func (n *Network) Inject(faults ...Fault) {
	added := make([]*armed, len(faults))
	for i := range faults {
		a, err := arm(&faults[i])
		if err == nil && !n.reaches(faults[i].Route) {
			err = fmt.Errorf("its Route %q matches nothing that is served; give the whole path, from /api/, and end a prefix with a slash", faults[i].Route)
		}
		if err != nil {
			panic(fmt.Sprintf("cannot inject fault %d of %d: %v", i+1, len(faults), err))
		}
		a.inside = n.inside != nil && n.inside(a.fault)
		added[i] = a
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = append(n.faults, added...)
}

// DropBodies keeps bodies out of the log. Call it before the first request.
func (n *Network) DropBodies() { n.dropBodies = true }

// ClearFaults removes every fault. The log stays.
func (n *Network) ClearFaults() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = nil
}

// ServeHTTP passes r to the handler. A loss aborts the connection by panicking
// with [http.ErrAbortHandler].
func (n *Network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller := r.Context()
	r = r.WithContext(context.WithoutCancel(caller))
	var start []byte
	if body := r.Body; body != nil {
		// Only what the log keeps is read here, so the handler's size limit still protects memory.
		var err error
		start, err = io.ReadAll(io.LimitReader(body, maxLoggedBody+1))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), body), body}
	}
	if !n.carry(caller, w, r, start) {
		panic(http.ErrAbortHandler)
	}
}

// deliver logs a request, picks its fault and runs the handler. It reports false if the connection is to break.
func (n *Network) deliver(caller context.Context, w http.ResponseWriter, r *http.Request, body []byte) bool {
	if n.dropBodies {
		body = nil
	}
	entry := newLogEntry(r, body)
	n.mu.Lock()
	n.log.add(entry)
	f := n.pick(r, entry, false)
	n.mu.Unlock()
	if n.inside != nil {
		r = r.WithContext(context.WithValue(r.Context(), entryKey{}, entry))
	}
	w = &statusWriter{ResponseWriter: w, mu: &n.mu, into: &entry.Status}
	return n.strike(caller, f, w, r, func(w http.ResponseWriter, r *http.Request) {
		sw := &statusWriter{ResponseWriter: w, mu: &n.mu, into: &entry.HandlerStatus}
		n.handler.ServeHTTP(sw, r)
		if sw.into != nil {
			sw.WriteHeader(http.StatusOK)
		}
	})
}

// pick returns the fault that hits r, if any, among those inside the server or
// those on the way. The caller holds n.mu.
func (n *Network) pick(r *http.Request, entry *logEntry, inside bool) *Fault {
	for _, a := range n.faults {
		f := a.fault
		spent := f.Times > 0 && a.hits >= f.Times
		if a.inside == inside && !spent && a.selects(r) && (f.Chance == 0 || n.random.Float64() < f.Chance) {
			a.hits++
			entry.Fault = cmp.Or(entry.Fault, f)
			return f
		}
	}
	return nil
}

// statusWriter puts a status in the log before the caller can see it.
type statusWriter struct {
	http.ResponseWriter
	mu   *sync.Mutex
	into *int // nil once noted
}

func (w *statusWriter) note(status int) {
	if w.into == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	*w.into = status
	w.into = nil
}

func (w *statusWriter) WriteHeader(status int) {
	w.note(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.note(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// Unwrap lets [http.ResponseController] flush and hijack.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

type entryKey struct{}

// Reserve makes the faults that inside accepts failures of the server itself:
// they pass the network and strike in [Network.Operate]. They must have a
// Status. Call Reserve before any other method.
func (n *Network) Reserve(inside func(*Fault) bool) { n.inside = inside }

// Operate runs operation subject to the reserved faults. The network's handler
// calls it where the work is done, so a request that is refused or replayed
// earlier spends no such fault, and a fault on the way can still lose the answer.
func (n *Network) Operate(w http.ResponseWriter, r *http.Request, operation http.Handler) {
	n.mu.Lock()
	var f *Fault
	if entry, ok := r.Context().Value(entryKey{}).(*logEntry); ok {
		f = n.pick(r, entry, true)
	}
	n.mu.Unlock()
	n.strike(r.Context(), f, w, r, operation.ServeHTTP)
}
