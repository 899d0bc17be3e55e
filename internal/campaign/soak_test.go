package campaign

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind"
)

var soakFor = flag.Duration("soak", 4*time.Second, "how long TestSoak runs")

const (
	soakWorkers = 256
	// soakPause is a worker's mean rest between operations. The simulators keep every write.
	soakPause   = time.Second
	soakSamples = 20
)

// soakClients are one protocol's clients.
type soakClients struct {
	rows     *ablo.Model[soakRow]
	postwind *postwind.Client
}

type soakRow struct {
	ID    string `json:"id"`
	Count int    `json:"count"`
}

func soakRowID(n int) string { return fmt.Sprint("row", n%soakRows) }

func countUp(row *soakRow) error { row.Count++; return nil }

// soakOps each take a random number.
var soakOps = [...]struct {
	name string
	run  func(ctx context.Context, c soakClients, n int) error
}{
	{"get", func(ctx context.Context, c soakClients, n int) error {
		_, err := c.rows.Get(ctx, soakRowID(n))
		return err
	}},
	{"modify", func(ctx context.Context, c soakClients, n int) error {
		_, err := c.rows.Modify(ctx, soakRowID(n), countUp)
		return err
	}},
	{"claim", func(ctx context.Context, c soakClients, n int) error {
		return c.rows.WithClaim(ctx, soakRowID(n), func(ctx context.Context, claim *ablo.Claim[soakRow]) error {
			_, err := claim.Modify(ctx, countUp)
			return err
		}, ablo.TTL(5*time.Second))
	}},
	{"iterate", func(ctx context.Context, c soakClients, n int) error {
		left := n % (2 * soakRows) // half of the loops stop early
		for _, err := range c.rows.All(ctx, ablo.Query{PageSize: soakRows / 3}) {
			if left--; err != nil || left < 0 {
				return err
			}
		}
		return nil
	}},
	{"postwind", func(ctx context.Context, c soakClients, n int) error {
		_, err := c.postwind.Lists.Create(ctx, "project", postwind.NewList{Name: fmt.Sprint(n)})
		return err
	}},
}

// soak is the client's side, alone in this process.
type soak struct {
	connections  atomic.Int64
	done, failed [len(soakOps)]atomic.Int64
	unknown      atomic.Int64
}

func TestSoak(t *testing.T) {
	urls := startSoakServer(t)
	before := goleak.IgnoreCurrent()
	var (
		s          soak
		workers    sync.WaitGroup
		transports []*http.Transport
	)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i, p := range protocols {
		transport := p.transport()
		transport.DialContext = s.dial
		transports = append(transports, transport)
		clients := newSoakClients(t, urls[p], transport)
		for worker := i; worker < soakWorkers; worker += len(protocols) {
			workers.Go(func() { s.work(ctx, clients, rand.New(rand.NewPCG(1, uint64(worker)))) })
		}
	}
	var heap, goroutines, connections []int64
	for range soakSamples {
		time.Sleep(*soakFor / soakSamples)
		heap = append(heap, liveHeap()>>10)
		goroutines = append(goroutines, int64(runtime.NumGoroutine()))
		connections = append(connections, s.connections.Load())
	}
	cancel()
	workers.Wait()

	// The slack is what calls in flight add: a worker holds one connection, with two goroutines, and a claim's.
	checkFlat(t, "heap in KiB", heap, 2<<10)
	checkFlat(t, "goroutines", goroutines, soakWorkers)
	checkFlat(t, "connections", connections, soakWorkers/2)
	for i, op := range soakOps {
		done, failed := s.done[i].Load(), s.failed[i].Load()
		if t.Logf("%s: %d succeeded, %d failed", op.name, done, failed); done == 0 {
			t.Errorf("no %s succeeded", op.name)
		}
	}
	t.Logf("%d of the failures were unknown outcomes", s.unknown.Load())

	// A dial or a release may outlive its call for a moment.
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); {
		for _, transport := range transports {
			transport.CloseIdleConnections()
		}
		if goleak.Find(before) == nil {
			break
		}
	}
	goleak.VerifyNone(t, before)
	if open := s.connections.Load(); open != 0 {
		t.Errorf("%d connections were never closed", open)
	}
}

func newSoakClients(t *testing.T, url string, transport *http.Transport) soakClients {
	client := &http.Client{Transport: transport}
	a, errA := ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(url+"/ablo"), ablo.WithHTTPClient(client))
	p, errP := postwind.NewClient(postwind.WithAPIKey("soak"), postwind.WithBaseURL(url+"/postwind"), postwind.WithHTTPClient(client))
	if err := errors.Join(errA, errP); err != nil {
		t.Fatal(err)
	}
	return soakClients{ablo.NewModel[soakRow](a, "rows"), p}
}

func (s *soak) work(ctx context.Context, clients soakClients, random *rand.Rand) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(random.Int64N(int64(2 * soakPause)))):
		}
		limit := 10 * time.Second
		if random.IntN(10) == 0 { // cancelled on the way
			limit = time.Duration(random.Int64N(int64(2 * time.Millisecond)))
		}
		op := random.IntN(len(soakOps))
		opCtx, cancel := context.WithTimeout(ctx, limit)
		err := soakOps[op].run(opCtx, clients, random.Int())
		cancel()
		switch {
		case err == nil:
			s.done[op].Add(1)
		case errors.Is(err, ablo.ErrOutcomeUnknown):
			s.unknown.Add(1)
			fallthrough
		default:
			s.failed[op].Add(1)
		}
	}
}

func (s *soak) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.connections.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { s.connections.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// checkFlat compares the least sample of the last quarter, which a leak raises
// and a burst does not, with the median of the second. The first is warm-up.
func checkFlat(t *testing.T, name string, samples []int64, slack int64) {
	t.Helper()
	const quarter = soakSamples / 4
	early, late := slices.Sorted(slices.Values(samples[quarter:2*quarter])), slices.Sorted(slices.Values(samples[3*quarter:]))
	t.Logf("%s: median %d in the second quarter, %d in the last; samples %v", name, early[quarter/2], late[quarter/2], samples)
	if late[0] > early[quarter/2]+slack {
		t.Errorf("%s grew by more than %d", name, slack)
	}
}
