package campaign

import (
	"context"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

func (w *worker) twoRows() (a, b int) {
	a = w.dice.below(rowCount)
	return a, (a + 1 + w.dice.below(rowCount-1)) % rowCount
}

// commit overwrites two rows unread. Ablo skips one that is missing, which the receipt must show.
func (w *worker) commit(path string) {
	a, b := w.twoRows()
	o := w.begin(path)
	set := cell{mark: o.name}
	var reported []bool
	w.perform(o, write{
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
			receipt, err := p.client.Commit(ctx, []ablo.Op{p.rows.UpdateOp(rowID(a), set.fields()), p.rows.UpdateOp(rowID(b), set.fields())}, opts...)
			if outcome := outcomeOf(err); outcome == applied || outcome == partlyApplied {
				reported = nil
				for _, result := range receipt.Results {
					reported = append(reported, result.Status == ablo.OpApplied)
				}
			}
			return err
		},
		effect: func(t *table) bool {
			found := []bool{t[a].exists(), t[b].exists()}
			for _, row := range []int{a, b} {
				if t[row].exists() {
					t[row] = set
				}
			}
			return o.outcome == unknown || slices.Equal(found, reported) && (o.outcome == applied) == (found[0] && found[1])
		},
	})
	audit := o.audit
	o.audit = func() {
		if audit(); slices.Contains(reported, true) && o.timesApplied() == 0 {
			o.failf("lost write (the receipt has an applied operation)")
		}
	}
}

// swapBoth is the step of a commit that rests on one of the pairs that it read. It writes a, and perhaps b.
func (o *op) swapBoth(a, b int, writesB bool, read *[][2]cell) step {
	return func(t *table) bool {
		ok := slices.Contains(*read, [2]cell{t[a], t[b]})
		if t[a] = o.after(t[a]); writesB {
			t[b] = o.after(t[b])
		}
		return ok
	}
}

func (w *worker) guardedCommit(path string) {
	a, b := w.twoRows()
	first, okA := w.get(a)
	second, okB := w.get(b)
	if !okA || !okB {
		return
	}
	o := w.begin(path)
	w.perform(o, write{
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
			var ops []ablo.Op
			for _, read := range []ablo.Row[record]{first, second} {
				ops = append(ops, p.rows.UpdateOp(read.ID, o.after(read.Data.cell()).fields()).ReadAt(read.Stamp))
			}
			return errorOf(p.client.Commit(ctx, ops, opts...))
		},
		effect: o.swapBoth(a, b, true, &[][2]cell{{first.Data.cell(), second.Data.cell()}}),
		final:  ablo.ErrStale,
	})
}

// transaction reads two rows and writes one or both, so write skew would show.
func (o *op) transaction(a, b int, writesB bool) (decide func(context.Context, ablo.TxModel[record]) error, read *[][2]cell) {
	read = new([][2]cell)
	decide = func(ctx context.Context, rows ablo.TxModel[record]) error {
		var pair [2]cell
		for i, row := range []int{a, b} {
			found, err := rows.Get(ctx, rowID(row))
			if err != nil {
				return err
			}
			pair[i] = found.Data.cell()
		}
		*read = append(*read, pair)
		o.logf("read %v", pair)
		_ = pause(ctx, o.ticks(pick(o.luck, 0, 10, 40))) // lets rivals in
		if err := rows.Update(rowID(a), o.after(pair[0]).fields()); err != nil || !writesB {
			return err
		}
		return rows.Update(rowID(b), o.after(pair[1]).fields())
	}
	return decide, read
}

func (w *worker) transact(path string) {
	a, b := w.twoRows()
	o, writesB := w.begin(path), w.dice.percent(50)
	decide, read := o.transaction(a, b, writesB)
	w.perform(o, write{
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
			return errorOf(p.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return decide(ctx, p.rows.In(tx)) }, opts...))
		},
		effect:  o.swapBoth(a, b, writesB, read),
		refusal: ablo.ErrNotFound, refused: func(t *table) bool { return !t[a].exists() || !t[b].exists() },
	})
}
