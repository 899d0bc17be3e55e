package ablotest

import (
	"fmt"
	"net/http"
)

// limitRate counts the call against its participant's allowance.
// Guess: windows are fixed, and start with their first request.
func (s *Server) limitRate(c *call) *refusal {
	limit, length := s.config.rateLimit, s.config.rateWindow
	if length <= 0 {
		return nil
	}
	window := s.rateWindows[c.caller.actor]
	nth, left := window.Count(length)
	s.rateWindows[c.caller.actor] = window
	if !s.legacy() {
		c.header.Set("RateLimit-Policy", fmt.Sprintf(`"secret";q=%d;w=%d`, limit, wholeSeconds(length)))
		c.header.Set("RateLimit", fmt.Sprintf(`"secret";r=%d;t=%d`, max(0, limit-nth), wholeSeconds(left)))
	}
	if nth <= limit {
		return nil
	}
	refused := refuse(http.StatusTooManyRequests, "rate_limit_exceeded", "The limit is %d requests in %v.", limit, length)
	refused.retryAfter = left
	return refused
}
