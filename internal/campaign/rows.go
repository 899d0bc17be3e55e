package campaign

import (
	"context"
	"errors"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

const (
	pathGet      = "Get"
	pathCreateOp = "Commit that creates"

	pathAfterModify = "Update with the stamp that Modify gave"
)

// write is a call that changes rows, and what the model makes of it.
type write struct {
	send func(ctx context.Context, p *process, opts ...ablo.WriteOption) error
	// effect is the step of a write that took effect.
	effect step
	// refusal is an error that tells of the rows, and refused is what it tells.
	refusal error
	refused step
	// final is the error that also settles earlier calls under a business key.
	final error
	// mayShare is set if the write can go out under another operation's context and key.
	mayShare bool
}

// perform sends a write once, with resumes, or with restarts.
func (w *worker) perform(o *op, wr write) {
	if o.luck.percent(30) {
		w.restarting(o, wr.final, func(ctx context.Context, p *process) error {
			return wr.send(ctx, p, ablo.IdempotencyKey(ablo.Key("job", o.name)))
		})
	} else {
		w.resuming(o, func(ctx context.Context, earlier *ablo.UnknownOutcomeError) error {
			if earlier == nil {
				return wr.send(ctx, w.process)
			}
			return wr.send(ctx, w.process, ablo.Resume(earlier))
		})
	}
	o.audit = func() { o.auditWrite(wr) }
}

func (o *op) auditWrite(wr write) {
	n := o.timesApplied()
	if wr.mayShare {
		n = o.editsInLog()
	}
	switch {
	case n > 0:
		o.step = wr.effect
	case o.setup.queues(): // refusals see queued writes, which reads do not
	case o.front != nil && errors.Is(o.err, ablo.ErrStale): // a server that breaks a guess may refuse without need
	case o.outcome == notApplied && wr.refusal != nil && errors.Is(o.err, wr.refusal):
		o.step = wr.refused
	}
	o.compare(n, false)
}

// observe finishes an operation that writes nothing.
func (o *op) observe(seen step) {
	outcome := answered
	if o.step = seen; seen == nil {
		outcome = unanswered
	}
	o.outcome, o.audit = outcome, func() { o.tally.add(byOutcome, outcome) }
}

func (w *worker) get(row int) (read ablo.Row[record], ok bool) {
	o := w.begin(pathGet)
	err := o.attempt(nil, func(ctx context.Context) (err error) {
		read, err = w.process.rows.Get(ctx, rowID(row))
		return err
	})
	if err == nil || errors.Is(err, ablo.ErrNotFound) {
		o.logf("read %v", read)
		o.observe(saw(row, read.Data.cell()))
	} else {
		o.observe(nil)
	}
	return read, err == nil
}

func (c cell) fields() ablo.Fields { return ablo.Fields{"mark": c.mark, "count": c.count} }

// after is what o makes of a row that it has read.
func (o *op) after(c cell) cell { return cell{o.name, c.count + 1} }

// swap is the step of a write that rests on one of the values that it read.
func (o *op) swap(row int, read *[]cell) step {
	return func(t *table) bool {
		ok := slices.Contains(*read, t[row])
		t[row] = o.after(t[row])
		return ok
	}
}

func (w *worker) create(path string) {
	row, o := w.dice.below(rowCount), w.begin(path)
	made, taken := cell{mark: o.name}, func(t *table) bool { return t[row].exists() }
	w.perform(o, write{
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
			if path == pathCreateOp {
				return errorOf(p.client.Commit(ctx, []ablo.Op{p.rows.CreateOp(made.record(row))}, opts...))
			}
			return errorOf(p.rows.Create(ctx, made.record(row), opts...))
		},
		effect:  func(t *table) bool { ok := !taken(t); t[row] = made; return ok },
		refusal: ablo.ErrExists, refused: taken,
	})
}

// replace is a write that needs only that its row exists.
func replace(row int, with cell, send func(context.Context, *process, ...ablo.WriteOption) error) write {
	return write{
		send:    send,
		effect:  func(t *table) bool { ok := t[row].exists(); t[row] = with; return ok },
		refusal: ablo.ErrNotFound, refused: saw(row, cell{}),
	}
}

func (w *worker) update(path string) {
	row, o := w.dice.below(rowCount), w.begin(path)
	set := cell{mark: o.name}
	w.perform(o, replace(row, set, func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
		return errorOf(p.rows.Update(ctx, rowID(row), set.fields(), opts...))
	}))
}

func (w *worker) delete(path string) {
	row, o := w.dice.below(rowCount), w.begin(path)
	w.perform(o, replace(row, cell{}, func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
		return errorOf(p.rows.Delete(ctx, rowID(row), opts...))
	}))
}

func (w *worker) guardedUpdate(path string) {
	row := w.dice.below(rowCount)
	if read, ok := w.get(row); ok {
		w.updateAt(path, row, read)
	}
}

// updateAt writes a row that must still be as it was read.
func (w *worker) updateAt(path string, row int, read ablo.Row[record]) {
	o, before := w.begin(path), read.Data.cell()
	w.perform(o, write{
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) error {
			return errorOf(p.rows.Update(ctx, rowID(row), o.after(before).fields(), append(opts, ablo.ReadAt(read.Stamp))...))
		},
		effect:  o.swap(row, &[]cell{before}),
		refusal: ablo.ErrStale, refused: func(t *table) bool { return t[row] != before || slices.Contains(w.restamped[row], before) },
		final: ablo.ErrStale,
	})
}

// editor returns a function for Modify that notes each value it is given.
func (o *op) editor(row int, read *[]cell) func(*record) error {
	return func(r *record) error {
		*read = append(*read, r.cell())
		o.logf("read %v", *r)
		*r = o.after(r.cell()).record(row)
		return nil
	}
}

func (w *worker) modify(path string) {
	row, o := w.dice.below(rowCount), w.begin(path)
	var (
		read []cell
		left ablo.Row[record]
	)
	edit := func(r *record) error {
		signed := o.sign(r.Trail)
		err := o.editor(row, &read)(r)
		r.Trail = signed
		return err
	}
	w.perform(o, write{
		mayShare: true,
		send: func(ctx context.Context, p *process, opts ...ablo.WriteOption) (err error) {
			left, err = p.rows.Modify(ctx, rowID(row), edit, opts...)
			return err
		},
		effect:  o.swap(row, &read),
		refusal: ablo.ErrNotFound, refused: saw(row, cell{}),
	})
	if o.err == nil && o.luck.percent(30) {
		w.updateAt(pathAfterModify, row, left)
	}
}

func errorOf[T any](_ T, err error) error { return err }
