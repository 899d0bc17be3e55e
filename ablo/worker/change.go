package worker

import (
	"encoding/json"
	"hash/crc32"
	"maps"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

// values has those fields of a row that can move it: the queried ones, the order, Attempts and NextTry.
// It also has a checksum of LastError, or null if that is empty.
type values map[string]rank

var null = rankOf(json.RawMessage("null"))

func (p *pool) valuesOf(fields map[string]json.RawMessage) values {
	kept := values{}
	for name, value := range fields {
		if name == p.config.Fields.Attempts || name == p.config.Fields.NextTry || name == p.config.Query.OrderBy || p.isQueried(name) {
			kept[name] = rankOf(value)
		}
		if name == p.config.Fields.LastError {
			kept[name] = checksumOf(value)
		}
	}
	return kept
}

func checksumOf(value json.RawMessage) rank {
	var text string
	if json.Unmarshal(value, &text) != nil || text == "" {
		return null
	}
	return rank{number: float64(crc32.ChecksumIEEE([]byte(text)))}
}

func (p *pool) isQueried(name string) bool {
	queried, known := p.queried.Load(name)
	if !known {
		update, _ := json.Marshal(map[string]*int{name: nil}) // text and null always encode
		queried = p.config.Query.TestUpdate(update) != ablo.Unaffected
		p.queried.Store(name, queried)
	}
	return queried == true
}

// of returns a field's value, which is null if the row lacks it.
func (v values) of(name string) rank {
	if value, has := v[name]; has {
		return value
	}
	return null
}

// merge takes in newer values, and returns the names of those that differ. A log
// entry may hold the whole row, so a field's presence does not show that it changed.
func (v values) merge(newer values) (changed map[string]bool) {
	changed = map[string]bool{}
	for name, value := range newer {
		was, known := v[name]
		if known && value != was || !known && value != null {
			changed[name] = true
		}
		v[name] = value
	}
	return changed
}

// change is what a log entry or a listing says of a row.
type change struct {
	record
	id       string
	op       ablo.ChangeOp // empty for a listing
	position int64
	verdict  ablo.Verdict
}

func (p *pool) judge(event ablo.Event[json.RawMessage]) change {
	ch := change{id: event.RowID, op: event.Op, position: event.Position, verdict: ablo.AskServer}
	if event.After != nil {
		ch.record = p.readRecord(*event.After)
	}
	switch {
	case event.Op == ablo.ChangeDelete:
		ch.verdict = ablo.NoMatch
	case event.After == nil:
	case event.Op == ablo.ChangeCreate:
		ch.verdict = p.config.Query.TestRow(*event.After)
	case event.Op == ablo.ChangeUpdate:
		ch.verdict = p.config.Query.TestUpdate(*event.After)
	}
	return ch
}

// takeChange handles an entry of the log.
func (p *pool) takeChange(ch change) {
	p.leftovers.see(ch)
	if p.finder.decided != nil && ch.verdict != ablo.Unaffected {
		p.finder.decided[ch.id] = true
	}
	if ch.verdict != ablo.Unaffected {
		delete(p.finder.unlogged, ch.id)
	}
	p.apply(ch)
}

// apply makes the move that a change calls for.
func (p *pool) apply(ch change) {
	p.lookBack.latest = max(p.lookBack.latest, ch.position)
	c := p.queue.byID[ch.id]
	switch {
	case c == nil:
		// A row whose place in the order changes may have jumped over the listing's cursor.
		jumped := ch.verdict == ablo.Unaffected && ch.rank != nil && p.finder.listing
		if jumped || ch.verdict == ablo.Match || ch.verdict == ablo.AskServer {
			p.add(ch)
		}
	case c.state == running:
		if n := len(c.missed); n == 0 || c.missed[n-1].verdict != ch.verdict || !maps.Equal(c.missed[n-1].values, ch.values) {
			c.missed = append(c.missed, ch)
		}
	case ch.position <= c.asOf:
	case ch.verdict != ablo.NoMatch:
		p.revise(c, ch)
	case (c.state == givenUp || c.reopened) && p.config.Fields.Attempts != "" && ch.op != ablo.ChangeDelete:
		p.revise(c, ch) // its count is still to be reset
	default:
		p.queue.detach(c)
		if ch.op != ablo.ChangeDelete {
			now := maps.Clone(c.values)
			now.merge(ch.values)
			p.noteLeftover(c.id, c.values, now, ch.position)
		}
	}
}

// replayMissed applies the changes that came during a try and that its claim did not see.
func (p *pool) replayMissed(c *candidate) {
	missed := c.missed
	c.missed = nil
	for _, ch := range missed {
		if ch.verdict == ablo.NoMatch {
			delete(p.finder.unlogged, c.id)
		}
		if ch.position > c.asOf {
			p.leftovers.see(ch)
			p.apply(ch)
		}
	}
}

// maxRevivals is how often a row without Attempts is revived by changes that leave it in the query.
// The handler of another process may have made them, and two processes would then take turns for ever.
const maxRevivals = 3

// revise moves a candidate if a value that matters has changed.
func (p *pool) revise(c *candidate, ch change) {
	names := p.config.Fields
	awaitedReport := p.awaitsReport(c.values)
	changed := c.values.merge(ch.values)
	if awaitedReport && ch.notBefore.Equal(never) {
		delete(changed, names.Attempts) // the note of a report is no new try
	}
	requeried := ch.values == nil // a change without its data may be any
	for name := range changed {
		requeried = requeried || p.isQueried(name)
	}
	if len(changed) == 0 && !requeried {
		return
	}
	if ch.rank != nil {
		c.rank = rankOf(ch.rank)
	}
	if changed[names.Attempts] {
		c.reopened, c.overdue, c.repeats = false, false, 0
	}
	switch {
	case changed[names.Attempts] && ch.notBefore.Equal(never):
		c.notBefore = never
	case c.state == givenUp && names.Attempts == "" && c.revivals >= maxRevivals:
	case c.state == givenUp && (requeried || changed[names.Attempts]):
		c.revivals++
		c.notBefore, c.history = time.Time{}, history{reopened: ch.verdict == ablo.NoMatch}
	case changed[names.NextTry] && c.state != givenUp && !c.reopened:
		c.notBefore = ch.notBefore
	}
	if requeried {
		c.closed = c.reopened && ch.verdict == ablo.NoMatch
	}
	if c.state != held || !c.notBefore.IsZero() {
		p.queue.schedule(c)
	}
}

func (p *pool) add(ch change) {
	c := &candidate{id: ch.id, rank: rankOf(ch.rank), notBefore: ch.notBefore, mine: p.fleet.owns(ch.id), values: values{}}
	c.values.merge(ch.values)
	// Once the pool knows every row that matches, an update that brings another has reopened it.
	knowsAll := !p.finder.listing && p.queue.forgottenUntil.IsZero()
	c.reopened = knowsAll && ch.op == ablo.ChangeUpdate
	if c.reopened && c.notBefore.Equal(never) {
		c.notBefore = time.Time{}
	}
	p.queue.schedule(c)
}
