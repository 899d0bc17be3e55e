package write

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	// lagSamples is how many of the latest confirmations the estimate rests on.
	lagSamples = 8
	// longestPollGap is the pace of Ablo's own client, so a lone writer is never slower than that.
	shortestPollGap, longestPollGap = 10 * time.Millisecond, 250 * time.Millisecond
)

// lagEstimate learns how long an API key's writes stay queued. It only chooses when to ask, so a wrong one costs time or requests.
type lagEstimate struct {
	mu      sync.Mutex
	samples []time.Duration
	// unsteadyUntil is a minute after the lag last fell so far that a write waited well past its confirmation.
	unsteadyUntil time.Time
	// atLeast is the longest that another writer's change was seen to stay queued, for a client that has had no write confirmed.
	atLeast time.Duration
}

func (c *Client) lag() *lagEstimate { return pipeline.Attached[lagEstimate](c.Pipe) }

// span returns the shortest and the longest of the latest lags, or zeros if there is none.
func (l *lagEstimate) span() (shortest, longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.samples) == 0 {
		return 0, 0
	}
	return slices.Min(l.samples), slices.Max(l.samples)
}

// learn takes in a write whose first poll was due at the age firstAsked, which was still queued at the age missed,
// and confirmed at the age seen. stated is the lag by the server's own times. It reports whether the estimate has started afresh.
func (l *lagEstimate) learn(firstAsked, missed, seen, stated time.Duration) (afresh bool) {
	// Without a usable figure, a sample below what was seen lets the estimate find a lag that has fallen.
	sample := max(missed, seen-seen/16)
	if stated > 0 && stated >= missed-missed/16 && stated < seen {
		sample = stated
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.samples) > 0 && firstAsked-sample > 3*longestPollGap/2 {
		l.unsteadyUntil = time.Now().Add(time.Minute)
	}
	if len(l.samples) == 0 || sample > 3*slices.Max(l.samples) || 3*sample < slices.Min(l.samples) {
		l.samples, afresh = nil, true // the lag has jumped
	}
	l.samples = append(l.samples[max(len(l.samples)+1-lagSamples, 0):], sample)
	return afresh
}

// nextPoll returns the age at which to ask about a write that was last asked about at the age asked.
// Polls are spread over the lags seen lately, and then grow apart.
func (l *lagEstimate) nextPoll(asked time.Duration) time.Duration {
	shortest, longest := l.span()
	gap := min(max((longest-shortest)/2, longest/50, shortestPollGap), longestPollGap)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case asked < shortest && time.Now().Before(l.unsteadyUntil):
		return min(shortest+gap, asked+longestPollGap)
	case asked < shortest:
		return shortest + gap
	}
	return asked + min(max(gap, 2*(asked-longest), 2*shortestPollGap), longestPollGap)
}

// sawQueued notes that reads did not show another writer's change this long after it was made.
func (l *lagEstimate) sawQueued(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.atLeast = max(l.atLeast, d)
}

// longestBackoff bounds the wait after a stale round. A row takes one write in each lag, so rivals must spread over several.
func (l *lagEstimate) longestBackoff() time.Duration {
	_, lag := l.span()
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(max(12*cmp.Or(lag, 2*l.atLeast), 1500*time.Millisecond), 30*time.Second)
}
