package write

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// The ways in which an operation can end. Package ablo describes them.
const (
	OpApplied      = "applied"
	OpMissing      = "missing"
	OpHeldBack     = "held back"
	OpUndetermined = "undetermined"
)

// OpResult is the outcome of one operation of a commit.
type OpResult struct {
	Model, RowID, Status string
	Row                  json.RawMessage
}

// account fills in the results, and returns an error unless every operation was applied.
func (r *Receipt) account(ctx context.Context, c *Client, sent api.CommitRequest, result pipeline.Result) error {
	rows := make(map[string]json.RawMessage, len(r.OperationResults))
	for _, done := range r.OperationResults {
		rows[done.TransactionID] = done.Row
	}
	// missingIds names no model and no operation, so count who could be meant.
	missing, candidates := map[string]int{}, map[string]int{}
	for _, id := range r.MissingIDs {
		missing[id]++
	}
	for _, op := range sent.Operations {
		if _, done := rows[op.TransactionID]; missing[op.ID] > 0 && !done && op.Action != api.CommitActionCreate {
			candidates[op.ID]++
		}
	}
	// The guards are the premises, then one for each operation.
	guards := slices.Clone(sent.Reads)
	for _, op := range sent.Operations {
		guard := api.ReadGuard{ReadAt: -1} // no notification answers this
		if op.ReadAt != nil {
			guard = api.ReadGuard{Model: op.Model, ID: op.ID, ReadAt: *op.ReadAt, OnStale: op.OnStale}
		}
		guards = append(guards, guard)
	}
	held := c.holdsOf(ctx, r.Notifications, guards)
	premiseMoved, counts := false, map[string]int{}
	for i := range sent.Reads {
		premiseMoved = premiseMoved || held.byGuard[i] != ""
	}
	r.Results = make([]OpResult, len(sent.Operations))
	for i, op := range sent.Operations {
		if isFence(op) { // these come last, and are not the caller's
			r.Results = r.Results[:i]
			break
		}
		row, done := rows[op.TransactionID]
		status, own := OpApplied, held.byGuard[len(sent.Reads)+i]
		switch {
		case done:
		case premiseMoved || own != "" && len(rows) > 0:
			status = OpHeldBack
		case own != "":
			status = own
		case missing[op.ID] == 0 || op.Action == api.CommitActionCreate:
		case missing[op.ID] < candidates[op.ID] && len(rows) == 0:
			status = OpUndetermined
		default:
			status = OpMissing
		}
		r.Results[i] = OpResult{Model: op.Model, RowID: op.ID, Status: status, Row: row}
		counts[status]++
	}
	switch {
	case counts[OpApplied] == len(r.Results):
		return nil
	case counts[OpApplied] > 0 || counts[OpUndetermined] > 0:
		return fmt.Errorf("ablo: %w: of %d operations %d were applied, %d held back, %d without their row and %d undetermined",
			refusal.ErrPartlyApplied, len(r.Results), counts[OpApplied], counts[OpHeldBack], counts[OpMissing], counts[OpUndetermined])
	case counts[OpHeldBack] > 0:
		return HeldBack(result, "the commit", held.conflicts)
	}
	e := refusal.In(result, refusal.CodeEntityNotFound, "no row that the commit names is there")
	e.MissingIDs = r.MissingIDs
	return e
}

// holds says which guards of a write its receipt's notifications answer.
type holds struct {
	conflicts []api.Conflict
	// byGuard is OpHeldBack for a guard that fired, and OpUndetermined for one that may have.
	byGuard map[int]string
}

// holdsOf matches notifications to the guards sent. Those left over come from a track, and hold nothing back.
func (c *Client) holdsOf(ctx context.Context, notifications []api.StaleNotification, guards []api.ReadGuard) holds {
	if len(notifications) == 0 {
		return holds{}
	}
	var (
		h       = holds{byGuard: map[int]string{}}
		answers = map[int]int{}
		about   = map[subject][]int{}
	)
	for i, guard := range guards {
		s := subjectOf(guard.ReadAt, guard.Group, guard.ID)
		about[s] = append(about[s], i)
	}
	for _, n := range notifications {
		var meant []int
		for _, i := range about[subjectOf(n.ReadAt, n.Group, n.Target.ID)] {
			if n.Group != "" || overlap(n.Target.Fields, guards[i].Fields) {
				meant = append(meant, i)
			}
		}
		if len(meant) > 0 && n.Group == "" {
			meant = preferring(meant, func(i int) bool { return strings.EqualFold(guards[i].Model, n.Target.Model) })
			meant = slices.DeleteFunc(meant, func(i int) bool { return c.Names.Differ(ctx, guards[i].Model, n.Target.Model) })
		}
		// A stale guard under Reject is answered in this way only by a model's conflict setting.
		meant = preferring(meant, func(i int) bool { return guards[i].OnStale == api.OnStaleNotify })
		for _, i := range meant {
			answers[i]++
			if answers[i] >= len(meant) {
				h.byGuard[i] = OpHeldBack
			} else if h.byGuard[i] == "" {
				h.byGuard[i] = OpUndetermined
			}
		}
		if len(meant) > 0 {
			h.conflicts = append(h.conflicts, api.Conflict{Model: n.Target.Model, ID: n.Target.ID, ObservedSyncID: n.ObservedSyncID})
		}
	}
	return h
}

// subject is what a notification and the guard that it answers spell alike.
type subject struct {
	readAt    int64
	group, id string
}

func subjectOf(readAt int64, group, id string) subject {
	if group != "" {
		id = ""
	}
	return subject{readAt, group, id}
}

// overlap reports whether a change fires a guard on its row. A create or a delete names no field, and fires every one.
func overlap(changed, guarded []string) bool {
	return len(guarded) == 0 || len(changed) == 0 ||
		slices.ContainsFunc(changed, func(field string) bool { return slices.Contains(guarded, field) })
}

// preferring narrows indexes to those that fit, unless none does.
func preferring(indexes []int, fits func(int) bool) []int {
	if !slices.ContainsFunc(indexes, fits) {
		return indexes
	}
	return slices.DeleteFunc(indexes, func(i int) bool { return !fits(i) })
}

// HeldBack reports a write that a stale guard under Notify kept from being applied.
func HeldBack(result pipeline.Result, what string, conflicts []api.Conflict) *refusal.Error {
	e := refusal.In(result, refusal.CodeStaleContext, what+" was held back, because what it depends on has changed")
	e.Conflicts = conflicts
	return e
}
