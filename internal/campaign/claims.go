package campaign

import (
	"context"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// claimedRows is how many of the rows are fought over with claims.
const claimedRows = 2

const (
	pathClaimUpdate = "Update under a claim"
	pathClaimModify = "Modify under a claim"
	pathClaimCommit = "Commit under a claim"
	pathClaimDelete = "Delete under a claim"
)

var claimWrites = []string{pathClaimUpdate, pathClaimModify, pathClaimCommit, pathClaimDelete}

// holding is an operation that takes claims.
type holding struct {
	*worker
	op       *op
	process  *process
	granted  int64
	seen     map[int]cell
	unleased bool // and reported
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
	_ = h.op.attempt(victim, func(ctx context.Context) error {
		return take(ctx, h, row, ablo.TTL(w.ticks(claimTTL)), ablo.MaxWait(w.ticks(pick(h.op.luck, 30, claimTTL*3/2))))
	})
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
		return claim.Release()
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
		return set.Release()
	})
}

// use works under claims, and writes even when they have ended, as careless code would.
func (h *holding) use(claims map[int]*ablo.Claim[record]) {
	h.granted = h.clock.Add(1)
	for row, claim := range claims {
		h.seen[row] = claim.Row().Data.cell()
		h.op.logf("holds %s as %s", rowID(row), claim.ID())
		h.enter(row, claim)
		defer h.leave(claim)
	}
	for row := range claimedRows {
		claim, luck := claims[row], h.op.luck
		if claim == nil {
			continue
		}
		for range 1 + luck.below(2) {
			if luck.percent(4) {
				h.tally.add(byFault, partition)
				h.process.partitions.Add(1)
				_ = pause(claim.Context(), h.ticks(claimTTL*3/2))
				h.process.partitions.Add(-1)
			}
			_ = pause(claim.Context(), h.ticks(pick(luck, 0, 0, 0, 5, 5, 20, 20, luck.below(claimTTL*3/2))))
			if h.checkHeld(row, claim) && luck.percent(5) {
				h.leave(claim) // no notice is promised
				h.ablo.ExpireClaim(rowModel, rowID(row))
				h.tally.add(byFault, preemption)
			}
			h.writeUnder(row, claim)
		}
	}
}

func (h *holding) enter(row int, claim *ablo.Claim[record]) {
	h.mu.Lock()
	second := false
	for other, otherRow := range h.holders {
		second = second || otherRow == row && other.Context().Err() == nil && claim.Context().Err() == nil
	}
	h.holders[claim] = row
	h.mu.Unlock()
	if second {
		h.op.failf("second holder (of %s)", rowID(row))
	}
	h.checkHeld(row, claim)
}

func (h *holding) leave(claim *ablo.Claim[record]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.holders, claim)
}

// checkHeld reports whether a claim is live, and fails if the server disagrees.
func (h *holding) checkHeld(row int, claim *ablo.Claim[record]) bool {
	leases := h.ablo.Holders(rowModel, rowID(row))
	h.mu.Lock()
	_, watched := h.holders[claim]
	h.mu.Unlock()
	if !watched || claim.Context().Err() != nil {
		return false
	}
	if slices.ContainsFunc(leases, func(lease ablotest.Claim) bool { return lease.ID == claim.ID() }) {
		return true
	}
	if !h.unleased {
		if h.unleased = true; slices.ContainsFunc(leases, h.isUnseenCopy) {
			h.tally.add(byOutcome, displacedByCopy)
			return false
		}
		var others []string
		for _, lease := range leases {
			others = append(others, lease.ID+" of "+lease.Participant)
		}
		h.op.failf("live claim without a lease (on %s, where the server has %q)", rowID(row), others)
	}
	return false
}

// displacedByCopy is a known gap: see "What is not promised" in docs/claims.md.
const displacedByCopy = "claim displaced by a copy of an answered acquire"

// isUnseenCopy reports whether a lease came from a copy that no client could know of.
func (h *holding) isUnseenCopy(lease ablotest.Claim) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.copiedAcquires, func(body string) bool { return strings.Contains(body, lease.ID) })
}

func (h *holding) writeUnder(row int, claim *ablo.Claim[record]) {
	path := pick(h.op.luck, claimWrites[:3]...)
	if h.op.luck.percent(5) {
		path = pathClaimDelete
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
