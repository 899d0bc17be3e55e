package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// maxCalls bounds how often one operation is resumed or restarted.
const maxCalls = 4

// worker is one goroutine of a process.
type worker struct {
	*episode
	timeout int // of its operations' calls
	process *process
	dice    *dice
	name    string
	begun   int
}

type move struct {
	path   string
	weight int
	play   func(*worker, string)
}

var moves = []move{
	{pathGet, 6, func(w *worker, _ string) { w.get(w.dice.below(rowCount)) }},
	{"Create", 9, (*worker).create},
	{pathCreateOp, 3, (*worker).create},
	{"Another job under a used key", 2, (*worker).reuseKey},
	{"A job that changes nothing", 2, (*worker).changeNothing},
	{"Update", 6, (*worker).update},
	{"Update with ReadAt", 6, (*worker).guardedUpdate},
	{"Delete", 3, (*worker).delete},
	{"Modify", 12, (*worker).modify},
	{"Commit", 5, (*worker).commit},
	{"Commit with guards", 4, (*worker).guardedCommit},
	{"Transact", 9, (*worker).transact},
	{"Claim", 4, (*worker).claim},
	{"TryClaim", 2, (*worker).tryClaim},
	{"WithClaim", 2, (*worker).withClaim},
	{"ClaimAll", 1, (*worker).claimAll},
	{"Lease", 2, (*worker).lease},
	{"TryLease", 1, (*worker).tryLease},
	{"Watch over a restored log", 1, (*worker).watchRestore},
	{"Import", 2, (*worker).importRows},
	{"Postwind Lists.Create", 4, (*worker).createList},
	{"Postwind Campaigns.Launch", 3, (*worker).launch},
	{"Postwind Domains.Verify", 2, (*worker).verify},
	{"Postwind Call", 2, (*worker).callRoute},
	{"Postwind APIKeys.Create", 3, (*worker).createAPIKey},
	{"Postwind Reconcile", 5, (*worker).reconcile},
}

func allPaths() []string {
	paths := append([]string{pathRevoke, pathFleet, pathAfterModify, pathSetTransact, pathCrowdGet, pathUnseenField}, claimWrites...)
	paths = slices.Concat(paths, crowdEdits, bulkPaths, backlogPaths)
	for _, m := range slices.Concat(moves, drills) {
		paths = append(paths, m.path)
	}
	return paths
}

func (w *worker) work(moves []move, turns int) {
	var deck []move
	for _, m := range moves {
		for range m.weight {
			deck = append(deck, m)
		}
	}
	for range turns {
		m := pick(w.dice, deck...)
		m.play(w, m.path)
		time.Sleep(w.ticks(w.dice.below(10)))
	}
}

func (w *worker) begin(path string) *op {
	w.begun++
	o := &op{
		episode: w.episode, name: fmt.Sprintf("%s-%d", w.name, w.begun), path: path,
		luck: w.dice.split(), start: w.clock.Add(1), began: time.Now(), timeout: w.timeout,
	}
	w.tally.add(byPath, path)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ops = append(w.ops, o)
	return o
}

// resuming makes a call, and half the time follows each unknown outcome with another that resumes it.
func (w *worker) resuming(o *op, f func(ctx context.Context, earlier *ablo.UnknownOutcomeError) error) {
	var earlier *ablo.UnknownOutcomeError
	for range pick(o.luck, 1, maxCalls) {
		err := o.attempt(nil, func(ctx context.Context) error { return f(ctx, earlier) })
		if earlier, _ = errors.AsType[*ablo.UnknownOutcomeError](err); earlier == nil {
			return
		}
		if o.luck.percent(20) { // as a job that stores the outcome would
			earlier = throughJSON(earlier)
		}
		time.Sleep(w.ticks(o.luck.below(20)))
	}
}

func throughJSON(outcome *ablo.UnknownOutcomeError) (loaded *ablo.UnknownOutcomeError) {
	_ = json.Unmarshal(must(json.Marshal(outcome)), &loaded) // a nil outcome would fail the audit
	return loaded
}

// restarting delivers a job to one new process after another, as a queue would, sometimes even
// after it is done. An ordinary error speaks only of its own call, unless it is final.
func (w *worker) restarting(o *op, final error, f func(context.Context, *process) error) {
	participant, known := pick(o.luck, "", "jobs"), notApplied
	for range maxCalls {
		if o.calls > 0 {
			w.tally.add(byFault, restart)
		}
		p := w.newProcess(participant)
		err := o.attempt(p, func(ctx context.Context) error { return f(ctx, p) })
		done := known != notApplied && known != unknown
		switch {
		case done:
		case p.dead.Load():
			known = unknown
		case o.outcome != notApplied, final != nil && errors.Is(err, final):
			known = o.outcome
		}
		if done && final != nil && errors.Is(err, final) {
			o.failf("misreported outcome (a final refusal of a job that was %s)", known)
		}
		if known != unknown && o.luck.percent(70) {
			break
		}
		time.Sleep(w.ticks(o.luck.below(20)))
	}
	o.outcome = known
}
