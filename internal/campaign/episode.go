package campaign

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const (
	workers        = 6
	turnsPerWorker = 20
)

// Times are in ticks: 10 ms in a bubble, and 1 ms in real time.
const (
	maxLateness    = 100
	attemptTimeout = 150
	settleTime     = 500 // above attemptTimeout and maxLateness together
	claimTTL       = 600
	callTimeout    = 2000

	maxConfirmationLag = 10
)

// episode is one short life of two simulators and their clients.
type episode struct {
	Config
	seed  uint64
	setup setup
	kind  kind
	tally Tally

	dice      *dice
	faultRate int // percent of requests
	retry     ablo.RetryPolicy
	ablo      *ablotest.Server
	front     http.Handler // if set, it stands between the clients and ablo
	postwind  *postwindtest.Server
	client    *http.Client
	baseURL   string

	clock   atomic.Int64 // orders calls and returns, which a bubble's clock would tie
	pending atomic.Int64 // requests that are late or being served

	mu             sync.Mutex
	ops            []*op
	holders        map[*hold]bool
	displaced      map[string]bool // ids of claims whose place a copied acquire took
	upsets         []upset
	restamped      [rowCount][]cell // states of each row in which a fence moved its stamp
	findings       []string
	copiedAcquires []string // bodies of acquires that were answered and then arrived again
	log            []logEntry
	jobLog         map[string][]string // the marks that each job's row has had, once read
	audited        bool                // every outcome agreed with the record
}

func (e *episode) ticks(n int) time.Duration {
	if e.RealTime {
		return time.Duration(n) * time.Millisecond
	}
	return time.Duration(n) * 10 * time.Millisecond
}

func (e *episode) failf(format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.findings = append(e.findings, fmt.Sprintf(format, args...))
}

func (e *episode) run() {
	e.setup, e.kind, e.dice = setupOf(e.seed), kindOf(e.seed, e.RealTime), newDice(e.seed, 0)
	e.holders, e.displaced = map[*hold]bool{}, map[string]bool{}
	e.tally.add(bySetup, e.setup.String())
	e.faultRate = pick(e.dice, 5, 15, 30, 45)
	e.retry = ablo.RetryPolicy{
		MaxAttempts: pick(e.dice, 1, 2, 3, 6), MinWait: e.ticks(2), MaxWait: e.ticks(100), AttemptTimeout: e.ticks(attemptTimeout),
	}
	e.startAblo()
	e.startPostwind()
	var stop func()
	e.client, e.baseURL, stop = e.Network(e, e.seed)

	switch e.kind {
	case backlogKind:
		e.runBacklog()
	case crowdKind:
		e.runCrowd()
	case drillKind:
		e.runDrills()
	case contestKind:
		e.runWorkers()
	}
	if !e.RealTime {
		time.Sleep(e.ticks(2 * callTimeout)) // what a client left running must end by itself
		e.checkRowsAreFree()
	}
	stop()
	for e.pending.Load() > 0 {
		time.Sleep(e.ticks(1))
	}
	e.awaitQueue()

	e.readLog()
	for _, o := range e.ops {
		o.audit()
	}
	e.audited = len(e.findings) == 0
	e.checkLog()
	e.readFinalRows()
}

func (e *episode) runWorkers() {
	var crew sync.WaitGroup
	var shared *process
	for i := range workers {
		if i%2 == 0 { // two goroutines to a client
			shared = e.newProcess(pick(e.dice, "", fmt.Sprint("agent-", i)))
		}
		w := &worker{episode: e, dice: e.dice.split(), name: fmt.Sprint("w", i), process: shared}
		crew.Go(func() { w.work(moves, turnsPerWorker) })
	}
	if !e.RealTime && e.dice.percent(25) { // in real time, a busy machine would lose claims
		crew.Go((&worker{episode: e, dice: e.dice.split(), name: "fleet"}).holdFleet)
	}
	crew.Wait()
}

func (e *episode) startAblo() {
	opts := []ablotest.Option{
		ablotest.WithSeed(e.seed), ablotest.WithInFlightWait(e.ticks(5)),
		ablotest.WithSlowWrites(e.ticks(pick(e.dice, 0, 0, 2, 12))),
		ablotest.WithMaxKeyLife(pick(e.dice, time.Hour, max(e.ticks(300), time.Second))),
	}
	if e.setup.old {
		opts = append(opts, ablotest.WithGeneration(ablotest.V055))
	}
	if e.setup.connected() {
		opts = append(opts, ablotest.WithConnectedDatabase(e.ticks(e.setup.databaseLag)))
	}
	if e.kind == drillKind {
		opts = append(opts, drillSchema(e.setup))
	}
	if e.kind == backlogKind && e.dice.percent(50) {
		opts = append(opts, ablotest.WithPartialLogEntries())
	}
	if e.setup.lag {
		opts = append(opts, ablotest.WithConfirmationLag(e.ticks(pick(e.dice, 2, maxConfirmationLag))))
	}
	if e.setup.notFound {
		opts = append(opts, ablotest.WithMissingAs404())
	}
	if !e.RealTime && e.kind != drillKind && (e.dice.percent(25) || e.kind == crowdKind && e.dice.percent(50)) { // a window is stated in whole seconds
		opts = append(opts, ablotest.WithRateLimit(pick(e.dice, 20, 50), time.Second))
	}
	e.ablo = ablotest.New(opts...)
	for row, c := range seeded() {
		e.ablo.Seed(rowModel, c.record(row))
	}
}

func (e *episode) startPostwind() {
	e.postwind = postwindtest.New(postwindtest.WithSeed(e.seed), postwindtest.WithSlowWrites(e.ticks(pick(e.dice, 0, 8))))
	chance := float64(e.faultRate) / 600
	e.postwind.Inject(
		postwindtest.Fault{Route: "POST", Chance: chance, Status: 500, Code: codeBeforeEffect},
		postwindtest.Fault{Route: "POST", Chance: chance * 2, Status: 500, Code: codeAfterEffect, AfterEffect: true},
		postwindtest.Fault{Route: "POST", Chance: chance / 2, Status: 504, Code: codeStorageTimeout},
		postwindtest.Fault{Route: "POST", Chance: chance / 2, Status: 504, Code: codeStorageTimeout, LateEffect: e.ticks(maxLateness)},
	)
}

func forPostwind(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/v1/projects/") }

// ServeHTTP puts both simulators behind one address.
func (e *episode) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.pending.Add(1)
	defer e.pending.Add(-1)
	if !forPostwind(r) {
		e.serveAblo(w, r)
		return
	}
	e.postwind.ServeHTTP(w, r)
	e.after(maxLateness*2, func() {}) // a storage timeout may take effect after its answer
}

func (e *episode) serveAblo(w http.ResponseWriter, r *http.Request) {
	if e.front != nil {
		e.front.ServeHTTP(w, r)
	} else {
		e.ablo.ServeHTTP(w, r)
	}
}

// awaitQueue returns once reads show every write that the server has accepted so far.
func (e *episode) awaitQueue() { time.Sleep(e.ticks(2*e.setup.databaseLag + maxConfirmationLag)) }

// after runs f later, and keeps the audit waiting until then.
func (e *episode) after(ticks int, f func()) {
	e.pending.Add(1)
	time.AfterFunc(e.ticks(ticks), func() {
		defer e.pending.Add(-1)
		f()
	})
}
