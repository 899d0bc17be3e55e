package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/surewrite/surewrite/ablo"
)

const (
	rowModel = "rows"
	rowCount = 4
)

// record is a row as the clients see it. Mark names the operation that wrote it last.
type record struct {
	ID    string `json:"id,omitempty"`
	Mark  string `json:"mark"`
	Count int    `json:"count"`
	// Trail tells whose edits are in a write that several calls of Modify share.
	Trail trail `json:"trail,omitempty"`
}

// cell is a row in the model. The zero value is a missing row.
type cell struct {
	mark  string
	count int
}

func (r record) cell() cell          { return cell{r.Mark, r.Count} }
func (c cell) record(row int) record { return record{ID: rowID(row), Mark: c.mark, Count: c.count} }
func (c cell) exists() bool          { return c != cell{} }

func rowID(row int) string { return fmt.Sprint("r", row) }

// table is the state of the model: all rows together, so that a commit is one step.
type table [rowCount]cell

func seeded() (t table) {
	for row := range t {
		t[row] = cell{mark: "seed"}
	}
	return t
}

// step does an operation to the table, and reports whether it can have happened there.
type step func(*table) bool

func saw(row int, c cell) step { return func(t *table) bool { return t[row] == c } }

// logEntry is one change in the server's log.
type logEntry struct {
	row     int
	written cell
	// edits names the operation behind each edit of Modify that first appears here, in their order.
	edits []string
}

func (e *episode) readLog() {
	seen := map[string]bool{}
	for change, err := range e.ablo.Client().Log.All(context.Background(), ablo.FromBeginning(), ablo.LogFilter{Model: rowModel}) {
		var written record
		if err == nil && change.Op != ablo.ChangeDelete {
			err = json.Unmarshal(change.Data, &written)
		}
		if err != nil {
			e.failf("reading the log: %v", err)
			return
		}
		entry := logEntry{row: must(strconv.Atoi(strings.TrimPrefix(change.RowID, "r"))), written: written.cell()}
		for _, token := range written.Trail.tokens() {
			if !seen[token] {
				entry.edits = append(entry.edits, ownerOf(token))
			}
			seen[token] = true
		}
		e.log = append(e.log, entry)
	}
}

// editsInLog counts the runs of the operation's function that reached the log.
func (o *op) editsInLog() (n int) {
	for _, entry := range o.log {
		for _, name := range entry.edits {
			if name == o.name {
				n++
			}
		}
	}
	return n
}

// checkLog replays the server's log, and tries each write at its place there. Porcupine alone
// could excuse a write that rests on old reads, by moving it back to when they were made.
func (e *episode) checkLog() {
	unchecked := map[string]*op{}
	for _, o := range e.ops {
		unchecked[o.name] = o
	}
	var t table
	for _, entry := range e.log {
		edited := t
		for _, name := range append(entry.edits, entry.written.mark) {
			before := edited
			if o := unchecked[name]; o != nil && (o.step == nil || !o.step(&edited)) {
				o.failf("write on a false premise (applied to %v)", before)
			}
			delete(unchecked, name)
		}
		t[entry.row] = entry.written
	}
}

// readFinalRows ends the history with what the server holds, and lets open operations run until then.
func (e *episode) readFinalRows() {
	closed := e.clock.Add(1)
	for _, o := range e.ops {
		if o.outcome == unknown {
			o.end = closed
		}
	}
	var final table
	for row := range final {
		if stored, ok := e.ablo.Row(rowModel, rowID(row)); ok {
			mark, _ := stored["mark"].(string)
			count, _ := stored["count"].(float64)
			final[row] = cell{mark, int(count)}
		}
	}
	e.ops = append(e.ops, &op{
		episode: e, path: "final rows", name: fmt.Sprint(final), start: e.clock.Add(1), end: e.clock.Add(1),
		step: func(t *table) bool { return *t == final },
	})
}

var model = porcupine.Model{
	Init: func() any { return seeded() },
	Step: func(state, input, _ any) (bool, any) {
		t := state.(table)
		ok := input.(*op).step(&t)
		return ok, t
	},
}

func (e *episode) checkLinearizable() {
	var history []porcupine.Operation
	for _, o := range e.ops {
		if o.step != nil {
			history = append(history, porcupine.Operation{Input: o, Call: o.start, Return: o.end})
		}
	}
	switch porcupine.CheckOperationsTimeout(model, history, time.Minute) {
	case porcupine.Ok:
	case porcupine.Unknown:
		e.failf("porcupine gave no verdict in a minute")
	case porcupine.Illegal:
		explain(history)
	}
}

// explain blames the first operation to end of those that the longest legal order leaves out.
func explain(history []porcupine.Operation) {
	_, info := porcupine.CheckOperationsVerbose(model, history, time.Minute)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	t := seeded()
	var states []string
	for _, i := range longest {
		o := history[i].Input.(*op)
		o.step(&t)
		states = append(states, fmt.Sprintf("\n  %s %s (%s, %d-%d) %v", o.path, o.name, o.outcome, o.start, o.end, t))
	}
	var left []*op
	for i, operation := range history {
		if !slices.Contains(longest, i) {
			left = append(left, operation.Input.(*op))
		}
	}
	stuck := slices.MinFunc(left, func(a, b *op) int { return cmp.Compare(a.end, b.end) })
	stuck.failf("not linearizable: after%s\n  there is no place for (%s, %d-%d)",
		strings.Join(states[max(0, len(states)-5):], ""), stuck.outcome, stuck.start, stuck.end)
}
