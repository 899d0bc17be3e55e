package campaign

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// displacedByCopy is a known gap: see docs/not-promised.md.
const displacedByCopy = "claim displaced by a copy of an answered acquire"

const explainedLoss = "claim lost to a fault"

// hold is a claim or a lease that the harness watches.
type hold struct {
	ctx context.Context //nolint:containedctx // it is what is watched
	id  string
	row int
}

// upset is a fault that may cost a claim. It strikes the renewals of a process, or one operation, or one claim.
type upset struct {
	at      time.Time
	process *process
	op      *op
	claimID string
}

func (e *episode) noteUpset(u upset) {
	u.at = time.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.upsets = append(e.upsets, u)
}

// enter starts to watch a hold, and fails if its row has another live one.
func (h *holding) enter(held *hold) {
	h.op.logf("holds %s as %s, for %v", rowID(held.row), held.id, h.ttl)
	h.mu.Lock()
	second := false
	for other := range h.holders {
		second = second || other.row == held.row && other.ctx.Err() == nil && held.ctx.Err() == nil && !h.displaced[other.id] && !h.displaced[held.id]
	}
	h.holders[held] = true
	h.mu.Unlock()
	if second {
		h.op.failf("second holder (of %s)", rowID(held.row))
	}
	h.checkHeld(held)
}

func (h *holding) leave(held *hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.holders, held)
}

// checkHeld reports whether a hold is live, and fails if the server disagrees.
func (h *holding) checkHeld(held *hold) bool {
	leases := h.ablo.Holders(rowModel, rowID(held.row))
	h.mu.Lock()
	watched, displaced := h.holders[held], h.displaced[held.id]
	h.mu.Unlock()
	if !watched || held.ctx.Err() != nil {
		return false
	}
	if slices.ContainsFunc(leases, func(lease ablotest.Claim) bool { return lease.ID == held.id }) {
		return true
	}
	if !h.unleased {
		if h.unleased = true; displaced || slices.ContainsFunc(leases, h.isUnseenCopy) {
			h.tally.add(byOutcome, displacedByCopy)
			return false
		}
		var others []string
		for _, lease := range leases {
			others = append(others, lease.ID+" of "+lease.Participant)
		}
		h.op.failf("live claim without a lease (on %s, where the server has %q)", rowID(held.row), others)
	}
	return false
}

// isUnseenCopy reports whether a lease came from a copy that no client could know of.
func (e *episode) isUnseenCopy(lease ablotest.Claim) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.copiedAcquires, func(body string) bool { return strings.Contains(body, lease.ID) })
}

// noteDisplaced follows the arrival of a copied acquire. It marks the lease, of those held
// just before, whose place the copy took.
func (e *episode) noteDisplaced(before []ablotest.Claim, copied string) {
	for _, now := range e.ablo.AllHolders() {
		for _, was := range before {
			if strings.Contains(copied, now.ID) && was.ID != now.ID && was.RowID == now.RowID && was.Participant == now.Participant {
				e.noteUpset(upset{claimID: was.ID})
				e.mu.Lock()
				e.displaced[was.ID] = true
				e.mu.Unlock()
			}
		}
	}
}

// watchForLoss fails if the first of the holds to end was lost, and no fault explains it.
// In real time a stalled machine or a socket could, and the harness sees neither.
func (h *holding) watchForLoss(holds []*hold) {
	if h.RealTime || h.unrenewed {
		return
	}
	context.AfterFunc(holds[0].ctx, func() { // the claims of a set end together
		if !errors.Is(context.Cause(holds[0].ctx), ablo.ErrClaimLost) {
			return
		}
		// A delayed request is noted when it starts, and does its harm later.
		since := time.Now().Add(-h.ttl - h.ticks(attemptTimeout+maxLateness))
		h.mu.Lock()
		explained := slices.ContainsFunc(h.upsets, func(u upset) bool {
			return u.at.After(since) && (u.process == h.process || u.op == h.op ||
				slices.ContainsFunc(holds, func(held *hold) bool { return held.id == u.claimID }))
		})
		h.mu.Unlock()
		if explained {
			h.tally.add(byOutcome, explainedLoss)
		} else {
			h.op.logf("lost")
			h.op.failf("claim lost without a fault (on %s)", rowID(holds[0].row))
		}
	})
}

// checkRowsAreFree runs once every TTL has passed since the last operation.
func (e *episode) checkRowsAreFree() {
	for _, lease := range e.ablo.AllHolders() {
		e.failf("row still blocked (%s, by %s of %s)", lease.RowID, lease.ID, lease.Participant)
	}
}
