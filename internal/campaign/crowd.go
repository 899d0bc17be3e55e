package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

const (
	pathCrowdGet    = "Get in a crowd"
	pathUnseenField = "Update of a field that the crowd cannot see"
	crowdModel      = "crowds"
	flooded         = "call in a flood"
	callsInFlood    = 120
	turnsInCrowd    = 4
)

// crowdRow only ever grows, so every value that it has had is a prefix of its last.
type crowdRow struct {
	Trail trail `json:"trail"`
}

// crowd is many goroutines that read and change a few rows, most of them through one client.
type crowd struct {
	*episode
	rows int
	// combining is the percentage of calls that pass Combine.
	combining int

	loggedWith map[string]int // for each operation, the edits in the log entry that has its own; nil until read

	edits sync.Map // from each *op that edits a row to the row's id
}

func (e *episode) runCrowd() {
	c := &crowd{episode: e, rows: pick(e.dice, 1, 1, 3), combining: pick(e.dice, 0, 70, 100, 100)}
	for row := range c.rows {
		e.ablo.Seed(crowdModel, map[string]any{"id": rowID(row), "trail": ""})
	}
	var crew sync.WaitGroup
	start := func(role string, n int, p *process, turn func(*worker, string)) {
		for i := range n {
			w := &worker{episode: e, dice: e.dice.split(), name: fmt.Sprint(role, i), process: p}
			crew.Go(func() {
				for range turnsInCrowd {
					turn(w, rowID(w.dice.below(c.rows)))
					time.Sleep(e.ticks(w.dice.below(pick(w.dice, 1, 10, 100))))
				}
			})
		}
	}
	home, rival := e.newProcess(pick(e.dice, "", "crowd")), e.newProcess("")
	start("editor", pick(e.dice, 3, 8, 16), home, c.modifyAndGet)
	start("reader", pick(e.dice, 2, 8), home, c.get)
	start("rival", pick(e.dice, 0, 3), rival, c.modifyAndGet)
	start("unseen", pick(e.dice, 0, 1), rival, c.updateUnseenField)
	bulk := &worker{episode: e, dice: e.dice.split(), name: "bulk", process: home}
	crew.Go(bulk.writeInBulk)
	if e.dice.percent(40) {
		luck := e.dice.split()
		crew.Go(func() { c.flood(home, luck) })
	}
	crew.Wait()
}

// flood starts calls with short deadlines, however many are still waiting.
func (c *crowd) flood(p *process, luck *dice) {
	var calls sync.WaitGroup
	timeout := pick(luck, 10, 50, 150)
	for i := range callsInFlood {
		w := &worker{episode: c.episode, dice: luck.split(), name: fmt.Sprint("flood", i), process: p, timeout: timeout}
		turn, id := pick(luck, c.modify, c.modify, c.get), rowID(luck.below(c.rows))
		c.tally.add(byFault, flooded)
		calls.Go(func() { turn(w, id) })
		time.Sleep(c.ticks(1) / 2)
	}
	calls.Wait()
}

func (c *crowd) modifyAndGet(w *worker, id string) {
	c.modify(w, id)
	if w.dice.percent(40) {
		c.get(w, id)
	}
}

func (c *crowd) get(w *worker, id string) {
	o := w.begin(pathCrowdGet)
	var read ablo.Row[crowdRow]
	err := o.attempt(nil, func(ctx context.Context) (err error) {
		read, err = w.process.crowded.Get(ctx, id)
		return err
	})
	if err != nil {
		o.observe(nil)
		return
	}
	o.outcome = answered
	o.audit = func() {
		c.tally.add(byOutcome, answered)
		c.checkSeen(o, id, read.Data.Trail)
	}
}

func (c *crowd) updateUnseenField(w *worker, id string) {
	o := w.begin(pathUnseenField)
	_ = o.attempt(nil, func(ctx context.Context) error { // the audit has the outcome
		return errorOf(w.process.crowded.Update(ctx, id, ablo.Fields{"unseen": o.name}))
	})
	o.audit = func() { o.compare(o.timesApplied(), false) }
}

func (c *crowd) finalTrail(id string) trail {
	row, _ := c.ablo.Row(crowdModel, id)
	final, _ := row["trail"].(string)
	return trail(final)
}

// editsInEntryOf counts the edits that first appear in the same log entry as the operation's.
func (c *crowd) editsInEntryOf(o *op) int {
	if c.loggedWith != nil {
		return c.loggedWith[o.name]
	}
	c.loggedWith = map[string]int{}
	before := map[string]int{} // how many tokens each row had
	for change, err := range c.ablo.Client().Log.All(context.Background(), ablo.FromBeginning(), ablo.LogFilter{Model: crowdModel}) {
		var written crowdRow
		if err == nil {
			err = json.Unmarshal(change.Data, &written)
		}
		if err != nil {
			c.failf("reading the log: %v", err)
			break
		}
		tokens := written.Trail.tokens()
		added := tokens[min(before[change.RowID], len(tokens)):]
		before[change.RowID] += len(added)
		for _, token := range added {
			c.loggedWith[ownerOf(token)] = len(added)
		}
	}
	return c.loggedWith[o.name]
}

// checkSeen checks that the row once had this value, and no longer ago than when the operation began.
func (c *crowd) checkSeen(o *op, id string, seen trail) {
	if final := c.finalTrail(id); !final.grewFrom(seen) {
		o.failf("value that the row never had (%q, and it ends as %q)", seen, final)
		return
	}
	for key, edited := range c.edits.Range {
		edit := key.(*op)
		done := edit.outcome == applied || edit.outcome == alreadyApplied
		if edited == id && done && edit.end < o.start && seen.editsBy(edit) == 0 {
			o.failf("stale read (it lacks %s, which was %s before the call began)", edit.name, edit.outcome)
			return
		}
	}
}
