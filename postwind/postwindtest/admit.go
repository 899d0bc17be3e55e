package postwindtest

import (
	"net/http"
	"strings"

	"github.com/surewrite/surewrite/internal/fault"
)

// caller is the state of one API key.
type caller struct {
	revoked bool
	window  fault.RateWindow
}

// bearer returns the request's API key, or "".
func bearer(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}

// admit checks the API key and then the rate limit.
// Guess: both codes, Retry-After, a fixed window for each key, and that a key opens every project.
func (s *Server) admit(r *http.Request) *refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := bearer(r)
	if key != "" && s.callers[key] == nil && s.config.keys == nil {
		s.callers[key] = new(caller)
	}
	c := s.callers[key]
	if key == "" || c == nil || c.revoked {
		return refuse(http.StatusUnauthorized, "unauthorized", "The API key is missing, unknown or revoked.")
	}
	if s.config.rateWindow <= 0 {
		return nil
	}
	nth, left := c.window.Count(s.config.rateWindow)
	if nth > s.config.rateLimit {
		refused := refuse(http.StatusTooManyRequests, "rate_limited", "This API key has sent too many requests.")
		refused.retryAfter = left
		return refused
	}
	return nil
}
