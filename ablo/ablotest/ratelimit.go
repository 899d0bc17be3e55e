package ablotest

import (
	"fmt"
	"net/http"

	"github.com/surewrite/surewrite/internal/fault"
)

type rateWindows map[actor]fault.RateWindow

// limitRate counts the call against its participant's allowance.
// Guess: windows are fixed, and start with their first request.
func (s *Server) limitRate(c *call) *refusal {
	limit, length := s.config.rateLimit, s.config.rateWindow
	if length <= 0 {
		return nil
	}
	windows := part[rateWindows](s)
	if *windows == nil {
		*windows = rateWindows{}
	}
	window := (*windows)[c.caller.actor]
	nth, left := window.Count(length)
	(*windows)[c.caller.actor] = window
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
