package campaign

import (
	"context"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// claimedRows is how many of the rows are fought over with claims.
const claimedRows = 2

// claimTTLs are those that claims ask for, in ticks.
var claimTTLs = []int{claimTTL / 2, claimTTL, claimTTL, claimTTL * 2}

const (
	pathClaimUpdate   = "Update under a claim"
	pathClaimModify   = "Modify under a claim"
	pathClaimCommit   = "Commit under a claim"
	pathClaimTransact = "Transact under a claim"
	pathSetTransact   = "Transact under a set of claims"
	pathClaimDelete   = "Delete under a claim"
)

var claimWrites = []string{pathClaimUpdate, pathClaimModify, pathClaimCommit, pathClaimTransact, pathClaimDelete}

// holding is an operation that takes claims.
type holding struct {
	*worker
	op        *op
	process   *process
	ttl       time.Duration
	unrenewed bool // it has NoHeartbeat
	granted   int64
	seen      map[int]cell
	unleased  bool // and reported
}

// takeClaims runs take in the worker's process, or in a new one that may crash.
func (w *worker) takeClaims(path string, take func(ctx context.Context, h *holding, row int, opts ...ablo.ClaimOption) error) {
	row := w.dice.below(claimedRows)
	h := &holding{worker: w, op: w.begin(path), process: w.process, seen: map[int]cell{}}
	var victim *process
	if h.op.luck.percent(15) {
		victim = w.newProcess("")
		h.process = victim
	}
	h.ttl, h.unrenewed = w.ticks(pick(h.op.luck, claimTTLs...)), h.op.luck.percent(5)
	opts := []ablo.ClaimOption{ablo.TTL(h.ttl), ablo.MaxWait(w.ticks(pick(h.op.luck, 30, claimTTL*3/2)))}
	if h.unrenewed {
		w.tally.add(byFault, unrenewed)
		opts = append(opts, ablo.NoHeartbeat())
	}
	_ = h.op.attempt(victim, func(ctx context.Context) error { return take(ctx, h, row, opts...) })
	if len(h.seen) == 0 {
		h.op.observe(nil)
		return
	}
	h.op.end = h.granted
	h.op.observe(func(t *table) bool { return len(h.seen) > 1 || t[row] == h.seen[row] }) // a set's rows are read one by one
}

func (w *worker) claim(path string)    { w.claimWith(path, (*ablo.Model[record]).Claim) }
func (w *worker) tryClaim(path string) { w.claimWith(path, (*ablo.Model[record]).TryClaim) }

func (w *worker) claimWith(path string, take func(*ablo.Model[record], context.Context, string, ...ablo.ClaimOption) (*ablo.Claim[record], error)) {
	w.takeClaims(path, func(ctx context.Context, h *holding, row int, opts ...ablo.ClaimOption) error {
		claim, err := take(h.process.rows, ctx, rowID(row), opts...)
		if err != nil {
			return err
		}
		h.use(map[int]*ablo.Claim[record]{row: claim})
		return h.finish(claim.Release)
	})
}

func (w *worker) withClaim(path string) {
	w.takeClaims(path, func(ctx context.Context, h *holding, row int, opts ...ablo.ClaimOption) error {
		return h.process.rows.WithClaim(ctx, rowID(row), func(_ context.Context, claim *ablo.Claim[record]) error {
			h.use(map[int]*ablo.Claim[record]{row: claim})
			return nil
		}, opts...)
	})
}

func (w *worker) claimAll(path string) {
	w.takeClaims(path, func(ctx context.Context, h *holding, row int, opts ...ablo.ClaimOption) error {
		set, err := h.process.rows.ClaimAll(ctx, []string{rowID(row), rowID(1 - row)}, opts...)
		if err != nil {
			return err
		}
		h.use(map[int]*ablo.Claim[record]{0: set.Claim(rowID(0)), 1: set.Claim(rowID(1))})
		h.transactUnder(pathSetTransact, set.Transact, row, 1-row)
		return h.finish(set.Release)
	})
}

// use works under claims, and writes even when they have ended, as careless code would.
func (h *holding) use(claims map[int]*ablo.Claim[record]) {
	h.granted = h.clock.Add(1)
	var holds []*hold
	for row := range claimedRows {
		if claim := claims[row]; claim != nil {
			h.seen[row] = claim.Row().Data.cell()
			holds = append(holds, &hold{claim.Context(), claim.ID(), row})
		}
	}
	h.keep(holds, func(row int) { h.writeUnder(row, claims[row]) })
}

// keep watches the holds while it does some work on each, with pauses, partitions and preemptions between.
func (h *holding) keep(holds []*hold, work func(row int)) {
	h.watchForLoss(holds)
	for _, held := range holds {
		h.enter(held)
		defer h.leave(held)
	}
	luck := h.op.luck
	for _, held := range holds {
		for range 1 + luck.below(2) {
			if luck.percent(4) {
				h.tally.add(byFault, partition)
				h.process.partitions.Add(1)
				_ = pause(held.ctx, h.ttl*3/2)
				h.process.partitions.Add(-1)
			}
			_ = pause(held.ctx, h.ticks(pick(luck, 0, 0, 0, 5, 5, 20, 20, luck.below(claimTTL*3/2))))
			if h.checkHeld(held) && luck.percent(5) {
				h.leave(held) // no notice is promised
				h.noteUpset(upset{claimID: held.id})
				h.ablo.ExpireClaim(rowModel, rowID(held.row))
				h.tally.add(byFault, preemption)
			}
			work(held.row)
		}
	}
}

// finish mostly releases. At times it leaves the claim to end with its context, or has the release fail.
func (h *holding) finish(release func() error) error {
	switch {
	case h.op.luck.percent(4):
		h.tally.add(byFault, abandoned)
		return nil
	case h.op.luck.percent(4):
		h.tally.add(byFault, unreleased)
		h.process.failingReleases.Add(1)
		defer h.process.failingReleases.Add(-1)
	}
	return release()
}

func (h *holding) writeUnder(row int, claim *ablo.Claim[record]) {
	path := pick(h.op.luck, claimWrites[:4]...)
	if h.op.luck.percent(5) {
		path = pathClaimDelete
	}
	if path == pathClaimTransact {
		free := claimedRows + h.op.luck.below(rowCount-claimedRows)
		if h.op.luck.percent(25) { // the claimed row is then only read
			row, free = free, row
		}
		h.transactUnder(path, claim.Transact, row, free)
		return
	}
	o, before := h.begin(path), claim.Row().Data.cell()
	read := []cell{before}
	effect := o.swap(row, &read)
	_ = o.attempt(nil, func(ctx context.Context) error {
		switch path {
		case pathClaimUpdate:
			return errorOf(claim.Update(ctx, o.after(before).fields()))
		case pathClaimModify:
			return errorOf(claim.Modify(ctx, o.editor(row, &read)))
		case pathClaimCommit:
			return errorOf(claim.Commit(ctx, []ablo.Op{h.process.rows.UpdateOp(rowID(row), o.after(before).fields())}))
		}
		effect = func(t *table) bool { ok := t[row] == before; t[row] = cell{}; return ok }
		return errorOf(claim.Delete(ctx))
	})
	o.audit = func() { o.auditWrite(write{effect: effect}) }
}

// transactUnder reads rows a and b through a claim or a set, and writes a or both.
func (h *holding) transactUnder(path string, transact func(context.Context, func(context.Context, *ablo.Tx) error, ...ablo.CallOption) (ablo.Receipt, error), a, b int) {
	o, writesB := h.begin(path), h.op.luck.percent(50)
	decide, read := o.transaction(a, b, writesB)
	_ = o.attempt(nil, func(ctx context.Context) error {
		return errorOf(transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return decide(ctx, h.process.rows.In(tx)) }))
	})
	o.audit = func() {
		o.auditWrite(write{effect: o.swapBoth(a, b, writesB, read)})
		// A claimed row that is only read carries the claim on an update that changes no value.
		if b < claimedRows && !writesB && o.timesApplied() > 0 {
			for _, pair := range *read {
				h.restamped[b] = append(h.restamped[b], pair[1])
			}
		}
	}
}
