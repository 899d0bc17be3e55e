package bulk

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// sortOut finds the operations that a commit was refused for, and delivers the
// others. Every step ends an operation or splits the commit, so n operations
// take under 2n commits, however many are bad.
func (w *Writer) sortOut(ctx context.Context, c commit, err error) {
	refused := refusal.Of(err)
	if len(c.ops) == 1 || !write.BlamesOperations(refused) || refusesAlike(refused, c.ops) {
		w.refuse(err, c.ops...)
		return
	}
	var rest, usedIDs []*Pending
	for _, p := range c.ops {
		switch own := refusalOf(refused, p.op.Wire); {
		case own == nil:
			rest = append(rest, p)
		case p.op.Wire.Action != api.CommitActionCreate || !errors.Is(own, refusal.ErrStale):
			w.refuse(own, p)
		case c.reusesIDs:
			rest = append(rest, p)
		default:
			usedIDs = append(usedIDs, p)
		}
	}
	named := len(rest) < len(c.ops)
	cuts := []int{len(rest) / 2}
	if suspect := suspectIn(refused, rest); suspect >= 0 && !named {
		// Ablo stops at the first bad operation, so those before it are likely good.
		cuts = []int{suspect, suspect + 1}
		if c.refusals > 0 {
			cuts = append(cuts, (suspect+1+len(rest))/2) // many are bad, and smaller commits waste less
		}
	} else if named && c.refusals == 0 {
		cuts = nil
	}
	from := 0
	for _, to := range append(cuts, len(rest)) {
		w.deliver(ctx, c.part(rest[from:to]))
		from = to
	}
	again := c.part(w.withoutTaken(ctx, usedIDs, refused))
	again.reusesIDs = true
	w.deliver(ctx, again)
}

// refusesAlike reports whether the refusal is of a model or an action, and all of ops have the same.
func refusesAlike(refused *refusal.Error, ops []*Pending) bool {
	first := ops[0].op.Wire
	return (strings.HasSuffix(refused.Code, refusal.CodeUnknownModel) || refused.RequiredCapability != nil) &&
		!slices.ContainsFunc(ops, func(p *Pending) bool { return p.op.Wire.Model != first.Model || p.op.Wire.Action != first.Action })
}

// refusalOf returns the part of a refusal that is about op, or nil if it does not name op's row.
func refusalOf(refused *refusal.Error, op api.CommitOperation) *refusal.Error {
	own := *refused
	conflict := slices.IndexFunc(refused.Conflicts, func(c api.Conflict) bool { return c.ID == op.ID })
	switch {
	case errors.Is(refused, refusal.ErrStale) && conflict >= 0 && (op.ReadAt != nil || op.Action == api.CommitActionCreate):
		own.Conflicts, own.ReadAt = []api.Conflict{refused.Conflicts[conflict]}, op.ReadAt
	case errors.Is(refused, pipeline.ErrNotFound) && slices.Contains(refused.MissingIDs, op.ID):
		own.MissingIDs = []string{op.ID}
	case errors.Is(refused, refusal.ErrClaimed) && refused.HeldByClaim != nil && refused.HeldByClaim.EntityID == op.ID:
	default:
		return nil
	}
	return &own
}

// suspectIn returns the first operation that a refusal hints at, or -1. A hint
// only chooses what is sent alone, so a wrong one costs a request and no more.
func suspectIn(refused *refusal.Error, ops []*Pending) int {
	hints := []func(api.CommitOperation) bool{
		func(op api.CommitOperation) bool { return strings.Contains(refused.Message, strconv.Quote(op.ID)) },
		func(op api.CommitOperation) bool { return namesRow(refused.Message, op.ID) },
		func(op api.CommitOperation) bool { return refusalOf(refused, op) != nil },
		func(op api.CommitOperation) bool {
			return refused.Param != "" && strings.Contains(string(op.Data), strconv.Quote(refused.Param)+":")
		},
	}
	for _, hint := range hints {
		fits := func(p *Pending) bool { return hint(p.op.Wire) }
		// A hint that fits every operation tells none from the others.
		if first := slices.IndexFunc(ops, fits); first > 0 || first == 0 && !fits(ops[len(ops)-1]) {
			return first
		}
	}
	return -1
}

// namesRow reports whether a message has "model/id", as a connected database's does for a missing row.
func namesRow(message, id string) bool {
	_, rest, found := strings.Cut(message, "/"+id)
	return found && (rest == "" || strings.ContainsRune(` .,:;)"'`, rune(rest[0])))
}

// withoutTaken refuses the creates whose rows are there, and returns the others.
func (w *Writer) withoutTaken(ctx context.Context, creates []*Pending, refused *refusal.Error) []*Pending {
	idsByModel := map[string][]string{}
	for _, p := range creates {
		idsByModel[p.result.Model] = append(idsByModel[p.result.Model], p.result.RowID)
	}
	taken := map[string]bool{}
	for model, ids := range idsByModel {
		// If the read fails, the commit that follows finds out.
		err := relay.Catch(func() error {
			rows, err := read.Reader{Pipe: w.client.Pipe}.Many(ctx, model, ids)
			for _, row := range rows {
				// A read that does not show the change that the guard met may miss a queued delete.
				taken[row.ID] = row.Data != nil && !slices.ContainsFunc(refused.Conflicts, func(c api.Conflict) bool { return c.ID == row.ID && c.ObservedSyncID > row.Stamp })
			}
			return err
		})
		w.mu.Lock()
		w.notePanic(err)
		w.mu.Unlock()
	}
	return slices.DeleteFunc(creates, func(p *Pending) bool {
		if taken[p.result.RowID] {
			w.refuse(refusal.RowExists(p.result.Model, p.result.RowID), p)
		}
		return taken[p.result.RowID]
	})
}
