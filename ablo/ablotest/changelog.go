package ablotest

import (
	"sort"
	"time"
)

// change is one log entry. Its row gives the position (stamp), the id, the
// actor (writer) and the changed fields (changedSince(stamp-1)).
type change struct {
	action action
	table  *table
	row    *row      // after the change
	at     time.Time // when reads begin to see it
}

// changeLog is the one ordered history: changes[i] has position i+1.
type changeLog struct {
	changes   []change
	published int64 // the last position that reads see
}

func (l *changeLog) head() int64 { return int64(len(l.changes)) }

// after returns the changes above a position, queued ones included.
func (l *changeLog) after(position int64) []change {
	return l.changes[sort.Search(len(l.changes), func(i int) bool { return l.changes[i].row.stamp > position }):]
}

func (l *changeLog) append(c change) {
	l.changes = append(l.changes, c)
	c.table.queued[c.row.id] = c.row
}

func (l *changeLog) publishDue() { l.publishUntil(time.Now()) }

func (l *changeLog) publishUntil(now time.Time) {
	for l.published < l.head() && !l.changes[l.published].at.After(now) {
		next := l.changes[l.published]
		next.table.publish(next.row)
		l.published++
	}
}
