package ablotest

import (
	"slices"
	"sort"
	"time"
)

// change is one log entry. Its row gives the position (stamp), the id and the actor (writer).
type change struct {
	action action
	table  *table
	row    *row      // after the change
	made   time.Time // never before that of an earlier change
	at     time.Time // when reads begin to see it
}

// topic is the changes of one kind to one model.
type topic struct {
	table  *table
	action action
}

// changeLog is the one history, in order of position.
type changeLog struct {
	changes   []change
	gaps      bool
	start     int64 // the head of the empty log; changes below it were dropped
	shown     int   // how many changes reads see
	published int64 // the position of the last change that reads see

	topics  map[topic][]int // indexes into changes; byTopic brings it up to date
	indexed int

	restores int // how often the log was cut back

	grown chan struct{} // nil while nobody waits
}

func (l *changeLog) head() int64 {
	if len(l.changes) == 0 {
		return l.start
	}
	return l.changes[len(l.changes)-1].row.stamp
}

// dropped reports whether changes after a position are gone. 0 asks for whatever is kept.
func (l *changeLog) dropped(position int64) bool { return position > 0 && position+1 < l.start }

// next returns the position for the change after the one at position.
func (l *changeLog) next(position int64) int64 {
	if l.gaps {
		return position + 2 + position%5
	}
	return position + 1
}

// countUntil returns how many changes lie at or below a position.
func (l *changeLog) countUntil(position int64) int {
	return sort.Search(len(l.changes), func(i int) bool { return l.changes[i].row.stamp > position })
}

// after returns the changes above a position, queued ones included.
func (l *changeLog) after(position int64) []change { return l.changes[l.countUntil(position):] }

// append adds a commit's changes, which reads see from visibleAt.
func (l *changeLog) append(visibleAt time.Time, changes ...change) {
	now := time.Now()
	for _, c := range changes {
		c.made, c.at = now, visibleAt
		l.changes = append(l.changes, c)
		c.table.queued[c.row.id] = c.row
		c.table.owners.note(c.row)
	}
	l.wake()
}

// cutAfter drops the changes above a position, and plays the rest into the tables, which must be empty.
func (l *changeLog) cutAfter(position int64) {
	l.wake()
	*l = changeLog{changes: slices.Clone(l.changes[:l.countUntil(position)]), gaps: l.gaps, start: l.start, restores: l.restores + 1}
	for ; l.shown < len(l.changes); l.shown++ { // a backup holds nothing that is still queued
		kept := l.changes[l.shown]
		kept.table.publish(kept.row)
		kept.table.owners.note(kept.row)
	}
	l.published = l.head()
}

func (l *changeLog) wake() {
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// nextWrite returns a channel that the next append closes.
func (l *changeLog) nextWrite() <-chan struct{} {
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return l.grown
}

func (l *changeLog) publishDue() { l.publishUntil(time.Now()) }

func (l *changeLog) publishUntil(now time.Time) {
	for ; l.shown < len(l.changes) && !l.changes[l.shown].at.After(now); l.shown++ {
		next := l.changes[l.shown]
		next.table.publish(next.row)
		l.published = next.row.stamp
	}
}

// byTopic returns, for each topic, the indexes in l.changes of the changes that reads see.
func (l *changeLog) byTopic() map[topic][]int {
	if l.topics == nil {
		l.topics = map[topic][]int{}
	}
	for ; l.indexed < l.shown; l.indexed++ {
		key := topic{l.changes[l.indexed].table, l.changes[l.indexed].action}
		l.topics[key] = append(l.topics[key], l.indexed)
	}
	return l.topics
}
