package campaign

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const pathFleet = "Many claims beside an odd one"

// A fleet has too many claims to renew one by one within its rate limit. Times are in ticks.
const (
	fleetSize   = 60
	fleetLimit  = 10
	fleetWindow = 100
	fleetPace   = 40
)

// fleet is one client on a simulator of its own. The only fault is that
// the releases of one claim are lost, so nothing excuses the loss of another.
type fleet struct {
	sim        *ablotest.Server
	rows       *ablo.Model[record]
	unreleased sync.Map // of claim ids
}

func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, lost := f.unreleased.Load(path.Base(req.URL.Path)); lost && req.Method == http.MethodDelete {
		return nil, errReset
	}
	return f.sim.RoundTrip(req)
}

func (f *fleet) claim(ctx context.Context, id string, opts ...ablo.ClaimOption) (*ablo.Claim[record], error) {
	f.sim.Seed(rowModel, map[string]any{"id": id})
	return f.rows.Claim(ctx, id, opts...)
}

// holdFleet takes many claims and an odd one. The many must be kept, and the odd one must free its row.
func (w *worker) holdFleet() {
	o := w.begin(pathFleet)
	o.audit = func() {}
	simOpts := []ablotest.Option{ablotest.WithSeed(w.seed), ablotest.WithRateLimit(fleetLimit, w.ticks(fleetWindow))}
	if w.setup.old {
		simOpts = append(simOpts, ablotest.WithGeneration(ablotest.V055))
	}
	if w.setup.connected() {
		simOpts = append(simOpts, ablotest.WithConnectedDatabase(w.ticks(w.setup.databaseLag)))
	}
	f := &fleet{sim: ablotest.New(simOpts...)}
	opts := []ablo.Option{ablo.WithHTTPClient(&http.Client{Transport: f})}
	if o.luck.percent(50) {
		o.logf("has an exclusive key")
		opts = append(opts, ablo.WithExclusiveKey())
	}
	f.rows = ablo.NewModel[record](f.sim.Client(opts...), rowModel)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	ttls := pick(o.luck, []int{claimTTL}, claimTTLs)
	o.logf("takes claims with TTLs of %v ticks", ttls)
	var claims []*ablo.Claim[record]
	for i := range fleetSize {
		claim, err := f.claim(ctx, strconv.Itoa(i), ablo.TTL(w.ticks(pick(o.luck, ttls...))))
		if err != nil {
			o.failf("claim failed without a fault (%v)", err)
			return
		}
		claims = append(claims, claim)
		time.Sleep(w.ticks(fleetPace))
	}
	f.addOddClaim(ctx, o)
	time.Sleep(w.ticks(claimTTL))

	lost := 0
	for _, claim := range claims {
		if claim.Context().Err() != nil || len(f.sim.Holders(rowModel, claim.Row().ID)) == 0 {
			lost++
		}
	}
	if lost > 0 {
		o.failf("claim lost without a fault (%d of %d)", lost, len(claims))
	}
}

// addOddClaim takes a claim that is meant to run out, and returns once it should have.
func (f *fleet) addOddClaim(ctx context.Context, o *op) {
	kind, ttl := pick(o.luck, abandoned, unreleased, unrenewed), o.ticks(pick(o.luck, claimTTLs...))
	o.logf("adds one for %v: %s", ttl, kind)
	opts := []ablo.ClaimOption{ablo.TTL(ttl)}
	if kind == unrenewed {
		opts = append(opts, ablo.NoHeartbeat())
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	odd, err := f.claim(ctx, "odd", opts...)
	if err != nil {
		o.failf("claim failed without a fault (%v)", err)
		return
	}
	switch kind {
	case abandoned:
		abandon()
	case unreleased:
		f.unreleased.Store(odd.ID(), true)
		_ = odd.Release()
		f.unreleased.Clear()
	}
	time.Sleep(ttl + o.ticks(fleetWindow)) // a release may have to wait for the next window
	if len(f.sim.Holders(rowModel, "odd")) > 0 {
		o.failf("row still blocked (a TTL after its claim was left)")
	}
}
