package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/internal/fault"
)

const (
	fleetRoundTrip = 40 * time.Millisecond
	fleetTTL       = time.Minute // the default
	fleetBeat      = fleetTTL / 3
	// fleetPace spaces claims so that taking them fits in 600 requests a minute.
	fleetPace = 125 * time.Millisecond
)

// fleet is one client with many claims, some way from its simulator. It needs a synctest bubble.
type fleet struct {
	testing.TB
	sim       *ablotest.Server
	rows      *ablo.Model[counter]
	roundTrip time.Duration
	requests  atomic.Int64
	// failRelease, if set, says whether the release of a claim is lost on its way.
	failRelease atomic.Pointer[func(claimID string) bool]

	mu   sync.Mutex
	made int
}

func newFleet(tb testing.TB, limit ablotest.Option, opts ...ablo.Option) *fleet {
	f := &fleet{TB: tb, sim: ablotest.New(limit), roundTrip: fleetRoundTrip}
	f.rows = ablo.NewModel[counter](f.sim.Client(append(opts, ablo.WithHTTPClient(&http.Client{Transport: f}))...), "counters")
	tb.Cleanup(func() { time.Sleep(time.Hour) }) // what the client still runs must end by itself
	return f
}

func noRateLimit() ablotest.Option  { return ablotest.WithRateLimit(0, 0) }
func perMinute600() ablotest.Option { return ablotest.WithRateLimit(600, time.Minute) }
func per12s600() ablotest.Option    { return ablotest.WithRateLimit(600, 12*time.Second) }

// onFleet runs a test with a minted participant, and with the key itself as the participant.
func onFleet(t *testing.T, name string, limit ablotest.Option, test func(*fleet)) {
	t.Helper()
	for key, opts := range map[string][]ablo.Option{"secret key": nil, "exclusive key": {ablo.WithExclusiveKey()}} {
		t.Run(name+"/"+key, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { test(newFleet(t, limit, opts...)) })
		})
	}
}

func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	f.requests.Add(1)
	return fault.Far(fault.TransportFunc(f.arrive), req, f.roundTrip)
}

func (f *fleet) arrive(req *http.Request) (*http.Response, error) {
	if fails := f.failRelease.Load(); fails != nil && req.Method == http.MethodDelete && (*fails)(path.Base(req.URL.Path)) {
		return nil, errors.New("connection reset")
	}
	return f.sim.RoundTrip(req)
}

func (f *fleet) newRow() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.made++
	id := strconv.Itoa(f.made)
	f.sim.Seed("counters", counter{ID: id})
	return id
}

// together runs n calls, each begun one gap after the last, and fails if any of them does.
func (f *fleet) together(what string, n int, gap time.Duration, call func(i int) error) {
	f.Helper()
	var (
		calls  sync.WaitGroup
		failed atomic.Int64
		sample atomic.Pointer[error]
	)
	for i := range n {
		calls.Go(func() {
			if err := call(i); err != nil {
				failed.Add(1)
				sample.Store(&err)
			}
		})
		time.Sleep(gap)
	}
	calls.Wait()
	if failed.Load() > 0 {
		f.Fatalf("%d of %d %s failed, such as: %v", failed.Load(), n, what, *sample.Load())
	}
}

// hold claims n new rows, and gives them the TTLs in turn.
func (f *fleet) hold(n int, gap time.Duration, ttls ...time.Duration) []*ablo.Claim[counter] {
	f.Helper()
	claims := make([]*ablo.Claim[counter], n)
	f.together("claims", n, gap, func(i int) (err error) {
		claims[i], err = f.rows.Claim(f.Context(), f.newRow(), ablo.TTL(ttls[i%len(ttls)]))
		return err
	})
	return claims
}

func (f *fleet) holdOne(ctx context.Context, opts ...ablo.ClaimOption) *ablo.Claim[counter] {
	f.Helper()
	claim, err := f.rows.Claim(ctx, f.newRow(), opts...)
	if err != nil {
		f.Fatal(err)
	}
	return claim
}

// wantHeld fails unless both the client and the server still have every claim.
func (f *fleet) wantHeld(claims []*ablo.Claim[counter]) {
	f.Helper()
	lost := 0
	for _, claim := range claims {
		if claim.Context().Err() != nil || !f.serverHas(claim) {
			lost++
		}
	}
	if lost > 0 {
		f.Errorf("%d of %d claims were lost", lost, len(claims))
	}
}

func (f *fleet) serverHas(claim *ablo.Claim[counter]) bool {
	holders := f.sim.Holders("counters", claim.Row().ID)
	return len(holders) == 1 && holders[0].ID == claim.ID()
}

// requestsPerBeat is the mean over two default TTLs.
func (f *fleet) requestsPerBeat() float64 {
	const beats = 6
	before := f.requests.Load()
	time.Sleep(beats * fleetBeat)
	return float64(f.requests.Load()-before) / beats
}

// wantCheaplyHeld lets two TTLs pass. Its bound has room for short TTLs, and for releases that are tried again.
func (f *fleet) wantCheaplyHeld(claims []*ablo.Claim[counter]) {
	f.Helper()
	if cost := f.requestsPerBeat(); cost > 20 {
		f.Errorf("%d claims cost %.1f requests a beat", len(claims), cost)
	}
	f.wantHeld(claims)
}

// wantFreed checks, in the background, that the server has let go of a claim one TTL from now.
func (f *fleet) wantFreed(claim *ablo.Claim[counter], ttl time.Duration) {
	time.AfterFunc(ttl+time.Second, func() {
		if f.serverHas(claim) {
			f.Errorf("the odd claim still blocks its row after its TTL of %v", ttl)
		}
	})
}

// failToRelease makes a call of Release fail. Unless forGood is set, later requests get through.
func (f *fleet) failToRelease(claim *ablo.Claim[counter], forGood bool) {
	f.failRelease.Store(new(func(id string) bool { return id == claim.ID() }))
	if claim.Release() == nil {
		f.Fatal("the release succeeded")
	}
	if !forGood {
		f.failRelease.Store(nil)
	}
}

func TestOneOddClaimCostsNoOther(t *testing.T) {
	// Each of these adds the odd claim, and returns it if it is to be kept.
	for name, addOdd := range map[string]func(*fleet) []*ablo.Claim[counter]{
		"a release fails once": func(f *fleet) []*ablo.Claim[counter] {
			odd := f.holdOne(f.Context())
			f.failToRelease(odd, false)
			f.wantFreed(odd, fleetTTL)
			return nil
		},
		"a release fails for good": func(f *fleet) []*ablo.Claim[counter] {
			odd := f.holdOne(f.Context())
			f.failToRelease(odd, true)
			return nil
		},
		"a context ends": func(f *fleet) []*ablo.Claim[counter] {
			ctx, cancel := context.WithCancel(f.Context())
			defer cancel()
			f.wantFreed(f.holdOne(ctx), fleetTTL)
			return nil
		},
		"NoHeartbeat": func(f *fleet) []*ablo.Claim[counter] {
			odd := f.holdOne(f.Context(), ablo.NoHeartbeat())
			f.wantFreed(odd, fleetTTL)
			time.Sleep(fleetTTL * 3 / 4)
			f.wantHeld([]*ablo.Claim[counter]{odd})
			return nil
		},
		"a shorter TTL": func(f *fleet) []*ablo.Claim[counter] { return f.hold(1, 0, 10*time.Second) },
		"a longer TTL": func(f *fleet) []*ablo.Claim[counter] {
			// One is kept and one abandoned, since sharing a heartbeat could cut the first short or prolong the second.
			ctx, cancel := context.WithCancel(f.Context())
			defer cancel()
			f.wantFreed(f.holdOne(ctx, ablo.TTL(2*fleetTTL)), 2*fleetTTL)
			return f.hold(1, 0, 5*fleetTTL)
		},
	} {
		onFleet(t, name, perMinute600(), func(f *fleet) {
			claims := f.hold(1000, fleetPace, fleetTTL)
			f.wantCheaplyHeld(append(claims, addOdd(f)...))
			time.Sleep(2 * time.Second) // for the last check of wantFreed
		})
	}
}

func TestManyClaimsAreKept(t *testing.T) {
	onFleet(t, "each with another TTL", perMinute600(), func(f *fleet) {
		ttls := make([]time.Duration, 1000)
		for i := range ttls {
			ttls[i] = 30*time.Second + time.Duration(i*37%1000)*90*time.Millisecond
		}
		f.wantCheaplyHeld(f.hold(len(ttls), fleetPace, ttls...))
	})
	onFleet(t, "taken in one burst", perMinute600(), func(f *fleet) {
		f.holdOne(f.Context(), ablo.NoHeartbeat()) // its reply also tells the client the limit
		f.wantCheaplyHeld(f.hold(1000, 0, fleetTTL))
	})
	onFleet(t, "10,000 at 300 ms", noRateLimit(), func(f *fleet) {
		const ttl = 30 * time.Second
		f.roundTrip = 300 * time.Millisecond
		claims := f.hold(10_000, 0, ttl)
		f.failToRelease(f.holdOne(f.Context(), ablo.TTL(ttl)), false)
		time.Sleep(ttl)
		f.wantHeld(claims)
	})
}

func TestRenewalsComeFirst(t *testing.T) {
	onFleet(t, "before 400 waits", perMinute600(), func(f *fleet) {
		claims := f.hold(5, 0, 15*time.Second)
		for _, taken := range f.takenByRivals(400) {
			go func() { _, _ = f.rows.Claim(f.Context(), taken.Row().ID, ablo.TTL(15*time.Second)) }()
		}
		time.Sleep(2 * time.Minute)
		f.wantHeld(claims)
	})
	onFleet(t, "before a burst of releases", perMinute600(), func(f *fleet) {
		claims := f.hold(1000, fleetPace, 30*time.Second)
		for _, claim := range claims[100:] {
			go func() { _ = claim.Release() }() // more than the limit allows, so some fail
		}
		time.Sleep(2 * time.Minute)
		f.wantHeld(claims[:100])
		if left := len(f.sim.AllHolders()) - 100; left > 0 {
			f.Errorf("%d released claims still block their rows", left)
		}
	})
	onFleet(t, "before a burst of writes", perMinute600(), func(f *fleet) {
		claims := f.hold(100, fleetPace, 20*time.Second, 30*time.Second)
		for i := range 1000 {
			// Under a secret key, only the writes through a claim share the allowance of its heartbeats.
			go func() { _, _ = f.rows.Update(f.Context(), f.newRow(), ablo.Fields{"count": i}) }()
			go func() { _, _ = claims[i%len(claims)].Update(f.Context(), ablo.Fields{"count": i}) }()
		}
		time.Sleep(2 * time.Minute)
		f.wantHeld(claims)
	})
}

// takenByRivals returns claims on n new rows. Their holders are next to the server, and well within its limit.
func (f *fleet) takenByRivals(n int) []*ablo.Claim[counter] {
	f.Helper()
	claims := make([]*ablo.Claim[counter], n)
	rival := counters(f.sim)
	for i := range claims {
		var err error
		if claims[i], err = rival.Claim(f.Context(), f.newRow()); err != nil {
			f.Fatal(err)
		}
	}
	return claims
}

// meanHandover waits for n rows, whose holders release them one gap apart. It returns the mean
// time from a release until the waiter has the row. Rounds start at different phases of the polling.
func (f *fleet) meanHandover(n, rounds int, gap time.Duration) time.Duration {
	f.Helper()
	var total atomic.Int64
	for round := range rounds {
		taken := f.takenByRivals(n)
		firstRelease := time.Now().Add(15*time.Second + time.Duration(round)*137*time.Millisecond)
		granted := make([]*ablo.Claim[counter], n)
		f.together("waits", n, 0, func(i int) (err error) {
			// 7 is prime to every n in use, so rows come free in another order than they were asked for.
			releaseAt := firstRelease.Add(time.Duration(i*7%n) * gap)
			time.AfterFunc(time.Until(releaseAt), func() { _ = taken[i].Release() })
			granted[i], err = f.rows.Claim(f.Context(), taken[i].Row().ID)
			total.Add(int64(time.Since(releaseAt)))
			return err
		})
		f.wantHeld(granted)
		time.Sleep(12 * time.Second) // for a new window, since Release waits only 10 s for one
		f.together("releases", n, 0, func(i int) error { return granted[i].Release() })
	}
	return time.Duration(total.Load() / int64(n*rounds))
}

func TestHandoverWithManyRowsAwaited(t *testing.T) {
	for _, c := range []struct {
		rows, rounds int
		gap, want    time.Duration
	}{
		{1, 40, 0, 150 * time.Millisecond}, // a wait that polls alone takes about 125 ms
		{200, 1, 100 * time.Millisecond, 500 * time.Millisecond},
		{200, 1, 0, 500 * time.Millisecond},
	} {
		onFleet(t, fmt.Sprintf("%d released %v apart", c.rows, c.gap), per12s600(), func(f *fleet) {
			mean := f.meanHandover(c.rows, c.rounds, c.gap)
			f.Logf("mean handover: %v", mean)
			if mean > c.want {
				f.Errorf("want at most %v", c.want)
			}
		})
	}
}
