package ablotest

import (
	"math"
	"net/http"
	"time"
)

// clock is the server's view of time. State is kept on the local clock, and
// converted only where a time or a lifetime crosses the wire.
type clock struct {
	origin time.Time // when a clock with no skew agreed with the local one
	skew   time.Duration
	rate   float64
}

// reads returns what the server's clock shows at a local instant.
func (k clock) reads(local time.Time) time.Time {
	drift := time.Duration(float64(local.Sub(k.origin)) * (k.rate - 1))
	return local.Add(k.skew).Add(drift)
}

// lasts returns how long a span of server time takes on the local clock.
func (k clock) lasts(d time.Duration) time.Duration {
	return time.Duration(math.Ceil(float64(d) / k.rate))
}

func (k clock) iso(local time.Time) string   { return isoTime(k.reads(local)) }
func (k clock) millis(local time.Time) int64 { return k.reads(local).UnixMilli() }
func (k clock) date() string                 { return k.reads(time.Now()).UTC().Format(http.TimeFormat) }

// SkewClock puts the server's clock ahead of the local one by d, or behind if d
// is negative, in place of any earlier skew. It shifts every time that the server
// reports, the Date header included. Leases and keys last as long as before.
func (s *Server) SkewClock(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock.skew = d
}
