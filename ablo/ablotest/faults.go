package ablotest

import (
	"net/http"

	"github.com/surewrite/surewrite/internal/fault"
)

// Fault is one way for requests to go wrong. These fields choose the requests:
//
//	Route  string  // an http.ServeMux pattern such as "PATCH /api/v1/models/"; "" is every route
//	Chance float64 // the share of those requests that it strikes; 0 is all
//	Times  int     // how often it strikes; 0 is without limit
//
// These say what happens:
//
//	LoseRequest bool          // the connection fails before the server sees the request
//	LoseReply   bool          // the connection fails after the server has acted
//	Delay       time.Duration // the request is held up; with LoseReply or AfterEffect, the reply
//	Status      int           // the answer has this status, by default on a proxy's HTML page
//	Code        string        // with Status: Ablo's error envelope with this code
//	Body        string        // with Status: this text as the body
//	Header      http.Header   // with Status: headers for the answer
//	AfterEffect bool          // the server acts before Status or Delay strikes
//	LateEffect  time.Duration // with Status: the server acts this long after that answer
type Fault = fault.Fault

// Request is one request that was sent to the server:
//
//	Method, Path  string      // the path is escaped as it was sent
//	Query         url.Values
//	Header        http.Header // without credentials
//	Body          []byte      // the first MiB
//	Truncated     bool        // the body was longer
//	Status        int         // what the caller got; 0 after a loss
//	HandlerStatus int         // what the server answered; 0 if it was not reached
//	Fault         *Fault      // the fault that struck, or nil
type Request = fault.Request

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
