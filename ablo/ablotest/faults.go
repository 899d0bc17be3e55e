package ablotest

import (
	"net/http"

	"github.com/surewrite/surewrite/simtest"
)

// Fault is one way for requests to go wrong. See [simtest.Fault] for its fields.
type Fault = simtest.Fault

// Request is one request that was sent to the server. See [simtest.Request] for its fields.
type Request = simtest.Request

// Inject adds faults to the network in front of the server. The first that
// strikes a request decides its fate. Inject panics on a fault that cannot work,
// such as one whose Route matches nothing that the server answers.
func (s *Server) Inject(faults ...Fault) { s.network.Inject(faults...) }

// ClearFaults removes every injected fault.
func (s *Server) ClearFaults() { s.network.ClearFaults() }

// Requests returns the latest requests, up to 1,000, oldest first.
func (s *Server) Requests() []Request {
	requests := s.network.Requests()
	for _, r := range requests {
		r.Header.Del("Sec-WebSocket-Protocol") // it carries a socket's token
	}
	return requests
}

// RequestCount returns the number of requests so far, including those too old for [Server.Requests].
func (s *Server) RequestCount() int { return s.network.RequestCount() }

func (s *Server) refuseByFault(w http.ResponseWriter, status int, code string) {
	s.mu.Lock()
	s.label(w.Header(), "")
	s.mu.Unlock()
	refuse(status, code, "The simulator injected this failure.").write(w)
}
