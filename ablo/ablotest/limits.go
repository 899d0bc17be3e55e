package ablotest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// meter counts billable operations in the current month.
type meter struct {
	used  int64
	reset time.Time
}

func (s *Server) meter() *meter {
	m := &s.usage
	if now := s.clock.reads(time.Now()).UTC(); !now.Before(m.reset) {
		*m = meter{reset: time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)}
	}
	return m
}

// checkQuota refuses work that would pass the quota.
func (s *Server) checkQuota(operations int) *refusal {
	m := s.meter()
	if m.used+int64(operations) <= s.config.quota {
		return nil
	}
	refused := refuse(http.StatusTooManyRequests, "quota_exceeded", "The quota of %d operations is spent.", s.config.quota)
	refused.retryAfter = s.clock.lasts(m.reset.Sub(s.clock.reads(time.Now())))
	return refused
}

func (s *Server) reportUsage(h http.Header) {
	m := s.meter()
	h.Set("X-Usage-Limit", strconv.FormatInt(s.config.quota, 10))
	h.Set("X-Usage-Used", strconv.FormatInt(m.used, 10))
	h.Set("X-Usage-Remaining", strconv.FormatInt(s.config.quota-m.used, 10))
	h.Set("X-Usage-Reset", isoTime(m.reset))
}

// metered bills one operation for each success of a handler that never waits.
func metered(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		defer s.reportUsage(c.header)
		if refused := s.checkQuota(1); refused != nil {
			return nil, refused
		}
		reply, refused := handle(s, c)
		if refused == nil {
			s.meter().used++
		}
		return reply, refused
	}
}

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
