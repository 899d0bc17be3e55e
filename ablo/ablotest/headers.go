package ablotest

import "net/http"

// version is the date of the contract that the server plays.
func (s *Server) version() string {
	if s.legacy() {
		return "2026-08-15"
	}
	return "2026-09-20"
}

// fillHeader dates and versions a reply that no handler made, such as an injected proxy page.
func (s *Server) fillHeader(h http.Header) {
	if h.Get("Ablo-Version") == "" {
		h.Set("Ablo-Version", s.version())
	}
	if h.Get("Date") == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		h.Set("Date", s.clock.date())
	}
}

type fillingWriter struct {
	http.ResponseWriter
	server *Server
}

func (w fillingWriter) WriteHeader(status int) {
	w.server.fillHeader(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush and hijack.
func (w fillingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
