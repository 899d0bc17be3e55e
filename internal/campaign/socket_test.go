package campaign

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	socketOperations = flag.Int("socket-operations", 400, "how many operations TestSocketCampaign runs on each protocol; 1 is a single episode")
	socketSeed       = flag.Uint64("socket-seed", 1, "the seed of its first episode")
)

const socketFaultShare = 0.05

func TestSocketCampaign(t *testing.T) {
	for _, p := range protocols {
		t.Run(string(p), func(t *testing.T) {
			network := socketNetwork{protocol: p, struck: map[string]int{}}
			tally := Run(t, Config{
				Seed: *socketSeed, Operations: *socketOperations, Network: network.start, RealTime: true, Parallel: 4,
				Rerun: fmt.Sprintf("go test -C internal/campaign -run %s -socket-operations 1 -socket-seed %%d -count 100 -failfast", t.Name()),
			})
			if *socketOperations <= 1 || t.Failed() {
				return
			}
			t.Logf("\n%v\nsocket faults: %v", tally, network.struck)
			// With 15 of each to be expected, chance does not explain a missing one.
			if faults := p.faults(); len(network.struck) == 0 || network.total >= 15*len(faults) && len(network.struck) < len(faults) {
				t.Errorf("only %d of %d socket faults struck", len(network.struck), len(faults))
			}
		})
	}
}

// socketNetwork starts a [Network] for each episode, and counts the faults of all.
type socketNetwork struct {
	protocol
	mu     sync.Mutex
	struck map[string]int
	total  int
}

func (n *socketNetwork) start(handler http.Handler, seed uint64) (*http.Client, string, func()) {
	choose, transport := n.randomFaults(seed, socketFaultShare), n.transport()
	bound := &latenessBound{transport: transport, handler: handler}
	url, stop := n.serve(bound, func(r *http.Request) *socketFault {
		fault := choose(r)
		if fault != nil {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.struck[fault.name]++
			n.total++
		}
		return fault
	})
	return &http.Client{Transport: bound}, url, func() { stop(); transport.CloseIdleConnections() }
}

// latenessBound drops a request that arrives long after its caller gave up,
// which a [Network] must not deliver and a busy machine otherwise would.
type latenessBound struct {
	transport http.RoundTripper
	handler   http.Handler
	sent      atomic.Int64
	gaveUp    sync.Map // serial number to time
}

const serialHeader = "X-Serial"

func (b *latenessBound) RoundTrip(req *http.Request) (*http.Response, error) {
	serial := strconv.FormatInt(b.sent.Add(1), 10)
	req = req.Clone(req.Context())
	req.Header.Set(serialHeader, serial)
	resp, err := b.transport.RoundTrip(req)
	if err != nil {
		b.gaveUp.Store(serial, time.Now())
	}
	return resp, err
}

func (b *latenessBound) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if at, gone := b.gaveUp.Load(r.Header.Get(serialHeader)); err != nil || gone && time.Since(at.(time.Time)) > 20*time.Millisecond {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	b.handler.ServeHTTP(w, r)
}
