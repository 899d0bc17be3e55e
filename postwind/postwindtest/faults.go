package postwindtest

import (
	"net/http"

	"github.com/surewrite/surewrite/simtest"
)

// Fault is one way for requests to go wrong. See [simtest.Fault] for its fields.
//
// Two kinds are failures of Postwind itself, and strike inside its idempotency rules:
//
//	Fault{Status: 500, Code: "internal_error"}  // any Code; the key is released
//	Fault{Status: 504, Code: "storage_timeout"} // the key is stuck until its 24 hours end
//
// They prevent the effect, unless AfterEffect lets it happen first or LateEffect
// lets it happen that long after the answer. They strike only a request that
// is about to run, never a replay. Every other fault strikes on the way, where
// a Status without a Code is a proxy's page.
type Fault = simtest.Fault

// Request is one request that was sent to the server. See [simtest.Request] for its fields.
type Request = simtest.Request

// Inject adds faults, which are tried in order. A request meets at most one on
// the way and one inside the server, so the answer of a 500 can be lost.
// Inject panics on a fault that cannot work, such as one whose Route matches
// nothing that the server answers, so call [Server.Handle] first.
func (s *Server) Inject(faults ...Fault) { s.network.Inject(faults...) }

// ClearFaults removes every injected fault. Stuck keys stay stuck.
func (s *Server) ClearFaults() { s.network.ClearFaults() }

// Requests returns the latest requests, up to 1,000, oldest first.
func (s *Server) Requests() []Request { return s.network.Requests() }

// RequestCount returns the number of requests so far, including those too old for [Server.Requests].
func (s *Server) RequestCount() int { return s.network.RequestCount() }

func isServerFailure(f *Fault) bool {
	return f.Status == http.StatusInternalServerError && f.Code != "" ||
		f.Status == http.StatusGatewayTimeout && f.Code == "storage_timeout"
}

func refuseByFault(w http.ResponseWriter, status int, code string) {
	refuse(status, code, "The simulator injected this failure.").write(w)
}
