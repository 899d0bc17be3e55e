package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const (
	pathBulk    = "BulkWriter"
	bulkUpdate  = "BulkWriter update"
	bulkCreate  = "BulkWriter create"
	bulkMissing = "BulkWriter update of a missing row"
	bulkTaken   = "BulkWriter create of a taken id"
	bulkStale   = "BulkWriter update with a stale guard"

	bulkModel    = "bulk"
	addsPerAdder = 8
)

// lateRequestLife is how long the client allows for an unanswered request to arrive.
const lateRequestLife = 2 * time.Minute

var bulkPaths = []string{bulkUpdate, bulkCreate, bulkMissing, bulkTaken, bulkStale}

// bulkOp sets the mark of a row to its name, so the log shows how often and when it was applied.
type bulkOp struct {
	*op
	pending *ablo.Pending
	// first is its outcome before any settling.
	first string
}

// ownField is one that only this update sets. It shows an update that was merged with a later one of its row.
func (b *bulkOp) ownField() string { return "by" + strings.ReplaceAll(b.name, "-", "x") }

// writeInBulk has several goroutines add to one writer. Each has rows of its own, so that order on a row is defined.
func (w *worker) writeInBulk() {
	o := w.begin(pathBulk)
	lines := make([][]*bulkOp, pick(o.luck, 1, 4))
	if o.luck.percent(30) {
		o.nextFault.Store(new(pick(o.luck, proxyPageBefore, proxyPageAfter, proxyPageLate)))
	}
	var writer *ablo.BulkWriter
	closed := o.attempt(nil, func(ctx context.Context) error {
		writer = w.process.client.BulkWriter(ctx)
		var adders sync.WaitGroup
		for i := range lines {
			adder := &worker{episode: w.episode, dice: w.dice.split(), name: fmt.Sprint(o.name, "-", i), process: w.process}
			adders.Go(func() { lines[i] = adder.addInBulk(writer) })
		}
		adders.Wait()
		return writer.Close()
	})
	ops := slices.Concat(lines...)
	o.noteResults(ops, closed)
	for _, b := range ops {
		b.first = b.outcome
	}
	settle := func() {
		for range maxCalls {
			if !errors.Is(closed, ablo.ErrOutcomeUnknown) {
				return
			}
			time.Sleep(w.ticks(o.luck.below(pick(o.luck, 1, 2*maxLateness))))
			_ = o.attempt(nil, writer.Settle) // Close tells the result
			closed = writer.Close()
			o.noteResults(ops, closed)
		}
	}
	if o.luck.percent(67) {
		settle()
	}
	if o.luck.percent(67) && !w.RealTime { // sockets have faults of their own
		o.calm.Store(true)
		settle()
		if errors.Is(closed, ablo.ErrOutcomeUnknown) { // Settle may have to outwait a late request
			time.Sleep(lateRequestLife)
			settle()
		}
		if errors.Is(closed, ablo.ErrOutcomeUnknown) {
			o.failf("never settled (%v)", closed)
		}
	}
	o.audit = func() { o.auditBulk(ops) }
}

func (w *worker) addInBulk(writer *ablo.BulkWriter) (added []*bulkOp) {
	rows := ablo.NewModel[record](w.process.client, bulkModel)
	ids := []string{w.name + "-a", w.name + "-b", w.name + "-c"}
	for _, id := range ids {
		w.ablo.Seed(bulkModel, record{ID: id, Mark: "seed"})
	}
	for range addsPerAdder {
		path, id := pick(w.dice, bulkUpdate, pick(w.dice, bulkPaths...)), pick(w.dice, ids...)
		b := &bulkOp{op: w.begin(path)}
		b.audit = func() {} // the writer's audit reads the log once for all
		set := ablo.Fields{"mark": b.name, b.ownField(): true}
		switch path {
		case bulkUpdate:
			b.pending = writer.Add(rows.UpdateOp(id, set))
		case bulkCreate:
			b.pending = writer.Add(rows.CreateOp(record{ID: pick(w.dice, "", b.name), Mark: b.name}))
		case bulkMissing:
			b.pending = writer.Add(rows.UpdateOp(b.name, set))
		case bulkTaken:
			b.pending = writer.Add(rows.CreateOp(record{ID: id, Mark: b.name}))
		case bulkStale:
			b.pending = writer.Add(rows.UpdateOp(id, set).ReadAt(0))
		}
		added = append(added, b)
		time.Sleep(w.ticks(pick(w.dice, 0, 0, 0, 1, 15)))
	}
	return added
}

// noteResults takes each operation's outcome, and checks that what Close returned sums them up.
func (o *op) noteResults(ops []*bulkOp, closed error) {
	counts := map[string]int{}
	for _, b := range ops {
		_, b.err = b.pending.Result()
		b.outcome = outcomeOf(b.err)
		counts[b.outcome]++
	}
	want := partlyApplied
	switch {
	case counts[unknown] > 0:
		want = unknown
	case counts[applied] == len(ops):
		want = applied
	case counts[applied] == 0:
		want = notApplied
	}
	if outcomeOf(closed) != want {
		o.failf("misreported outcome (Close gave %v for %v)", closed, counts)
	}
}

// auditBulk is given each row's operations in the order in which they were added.
func (o *op) auditBulk(ops []*bulkOp) {
	effects, latest := make([]int, len(ops)), map[string]int{}
	for change, err := range o.ablo.Client().Log.All(context.Background(), ablo.FromBeginning(), ablo.LogFilter{Model: bulkModel}) {
		var written record
		if err == nil {
			err = json.Unmarshal(change.Data, &written)
		}
		if err != nil {
			o.failf("reading the log: %v", err)
			return
		}
		i := slices.IndexFunc(ops, func(b *bulkOp) bool { return b.name == written.Mark })
		if i < 0 {
			continue
		}
		if i < latest[change.RowID] {
			o.failf("out of order (%s was applied after %s)", ops[i].name, ops[latest[change.RowID]].name)
		}
		effects[i]++
		latest[change.RowID] = i
	}
	rows := o.ablo.Rows(bulkModel)
	for i, b := range ops {
		if slices.ContainsFunc(rows, func(row map[string]any) bool { return row[b.ownField()] != nil }) {
			effects[i] = max(effects[i], 1)
		}
		b.story = slices.Clone(o.story)
		b.logf("its result was %s, and in the end %v", b.first, b.err)
		mustFail := b.path != bulkUpdate && b.path != bulkCreate
		switch {
		case b.first != unknown && b.first != b.outcome:
			b.failf("misreported outcome (%s, and then %s)", b.first, b.outcome)
		case mustFail && effects[i] > 0:
			b.failf("write on a false premise (reported %s)", b.outcome)
		case !mustFail && (errors.Is(b.err, ablo.ErrStale) || errors.Is(b.err, ablo.ErrExists) || errors.Is(b.err, ablo.ErrNotFound)):
			b.failf("another operation's refusal (%v)", b.err)
		}
		b.compare(effects[i], false)
	}
}
