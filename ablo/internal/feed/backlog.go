package feed

import (
	"context"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
)

const (
	usualPageSize = 100
	// backlogPageSize is asked for once a page has not reached the end of the log.
	// Guess: the server's cap is not published. A server with a lower one sends fewer entries, or refuses the request.
	backlogPageSize = 1000
	// landmarkInterval is how often a reader that is behind asks where the log ends.
	landmarkInterval = time.Second
)

// widen makes the reader ask for large pages. It does so only once, so that a size that had to be lowered stays low.
func (r *reader) widen() {
	if !r.widened && r.pageSize == usualPageSize {
		r.pageSize, r.widened = backlogPageSize, true
	}
}

// refusesPageSize reports whether err may be the server's answer to a limit above its cap.
func refusesPageSize(err error, limit int64) bool {
	e := refusal.Of(err)
	return limit > usualPageSize && e != nil && (e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity)
}

// landmark is a change that was the newest in the log at some time, and is therefore the last of its commit.
// Entries do not say which commit they belong to, and a page may end inside one.
type landmark struct {
	change fingerprint
	asOf   time.Time
}

// landmarks lets a reader that never reaches the end of the log tell when it stands between two commits.
type landmarks struct {
	// reached hears of each landmark that the reader comes to. If it is nil, none are taken.
	reached func(asOf time.Time)
	ahead   []landmark
	due     time.Time // when to take the next one
}

// takeLandmark notes the newest change that the reader will yield, if a landmark is due.
func (r *reader) takeLandmark(ctx context.Context) {
	if r.landmarks.reached == nil || time.Now().Before(r.landmarks.due) {
		return
	}
	probe := *r
	probe.waitsOutOutages, probe.pageSize = false, 1
	newest, err := probe.page(ctx, r.filter)
	r.landmarks.due = time.Now().Add(landmarkInterval)
	if err != nil || len(newest.changes) == 0 {
		return // reading goes on without it, and the next page reports a failure that lasts
	}
	last := newest.changes[len(newest.changes)-1]
	r.landmarks.ahead = append(r.landmarks.ahead, landmark{fingerprintOf(last), probe.askedAt})
}

// pass is told of each change that has been yielded. It compares more than
// the position, because after a restore that position may lie inside another commit.
func (l *landmarks) pass(yielded fingerprint) {
	for len(l.ahead) > 0 && l.ahead[0].change.Position <= yielded.Position {
		next := l.ahead[0]
		l.ahead = l.ahead[1:]
		if next.change == yielded {
			l.reached(next.asOf)
		}
	}
}
