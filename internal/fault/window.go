package fault

import "time"

// RateWindow counts one caller's requests in fixed windows, each of which
// starts with its first request. Its zero value is ready.
type RateWindow struct {
	requests int
	end      time.Time
}

// Count adds a request, and returns its number in the window and the time until that ends.
func (w *RateWindow) Count(length time.Duration) (nth int, left time.Duration) {
	now := time.Now()
	if !now.Before(w.end) {
		*w = RateWindow{end: now.Add(length)}
	}
	w.requests++
	return w.requests, w.end.Sub(now)
}
