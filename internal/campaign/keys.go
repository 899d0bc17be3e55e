package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/surewrite/surewrite/ablo"
)

// jobModel has rows that belong to one operation each, so that their state tells what it did.
const jobModel = "jobs"

// marking sets the mark of a row under a key, through Modify or Transact.
func (o *op) marking(id, mark string) func(context.Context, *process) error {
	key, transact := ablo.IdempotencyKey(ablo.Key("job", o.name)), o.luck.percent(50)
	set := func(r *record) error { //nolint:unparam // Modify's signature
		r.Mark = mark
		return nil
	}
	return func(ctx context.Context, p *process) error {
		jobs := ablo.NewModel[record](p.client, jobModel)
		if !transact {
			return errorOf(jobs.Modify(ctx, id, set, key))
		}
		return errorOf(p.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error { return jobs.In(tx).Modify(ctx, id, set) }, key))
	}
}

// deliver runs a job in the worker's own process until it is done, and reports whether it is.
func (w *worker) deliver(o *op, job func(context.Context, *process) error) bool {
	for range maxCalls {
		if ablo.OutcomeOf(o.attempt(nil, func(ctx context.Context) error { return job(ctx, w.process) })) == ablo.Applied {
			return true
		}
	}
	return false
}

// setMark writes a job's row as a rival would, past the faults.
func (w *worker) setMark(id, mark string) {
	jobs := ablo.NewModel[record](w.ablo.Client(), jobModel)
	var err error
	if _, exists := w.ablo.Row(jobModel, id); exists {
		_, err = jobs.Update(context.Background(), id, ablo.Fields{"mark": mark})
	} else {
		_, err = jobs.Create(context.Background(), record{ID: id, Mark: mark})
	}
	if err != nil {
		w.failf("a write with no fault failed: %v", err)
	}
}

func (w *worker) markOf(id string) string {
	row, _ := w.ablo.Row(jobModel, id)
	mark, _ := row["mark"].(string)
	return mark
}

// marksOf returns the mark in each log entry of a job's row. It is for audits.
func (e *episode) marksOf(id string) []string {
	if e.jobLog == nil {
		e.jobLog = map[string][]string{}
		for change, err := range e.ablo.Client().Log.All(context.Background(), ablo.FromBeginning(), ablo.LogFilter{Model: jobModel}) {
			var written record
			if err = cmp.Or(err, json.Unmarshal(change.Data, &written)); err != nil {
				e.failf("reading the log: %v", err)
				break
			}
			e.jobLog[change.RowID] = append(e.jobLog[change.RowID], written.Mark)
		}
	}
	return e.jobLog[id]
}

// reuseKey gives two jobs, on two rows, one key by mistake. A job that is said to be done must be.
func (w *worker) reuseKey(path string) {
	o := w.begin(path)
	done := map[string]bool{}
	for _, id := range []string{o.name + "-a", o.name + "-b"} {
		w.setMark(id, "seed")
		done[id] = w.deliver(o, o.marking(id, o.name))
	}
	o.audit = func() {
		for id, reported := range done {
			if reported && w.markOf(id) != o.name {
				o.failf("lost write (to %s, under a key that another job had used)", id)
			}
		}
		if n := o.timesApplied(); n > 1 {
			o.failf("doubled write (%d times under one key)", n)
		}
	}
}

// changeNothing delivers a job that finds its work done, and again after a rival has written the row.
func (w *worker) changeNothing(path string) {
	o := w.begin(path)
	job := o.marking(o.name, "done")
	w.setMark(o.name, "done")
	first := w.deliver(o, job)
	w.setMark(o.name, "rival")
	w.deliver(o, job)
	o.audit = func() {
		if first && w.markOf(o.name) != "rival" {
			o.failf("doubled write (a job that was done undid a later write)")
		}
		if marks := w.marksOf(o.name); len(slices.Compact(slices.Clone(marks))) < len(marks) {
			o.failf("needless log entry (a job that changed nothing left one of %q)", marks)
		}
	}
}
