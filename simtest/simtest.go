// Package simtest declares the types that both simulators share. Tests use
// them under the same names in ablotest and postwindtest.
package simtest

import (
	"net/http"
	"net/url"
	"time"
)

// Fault describes one way for requests to go wrong. It needs a Delay, or one of
// LoseRequest, LoseReply and Status, which a Delay may accompany.
type Fault struct {
	// Route selects requests: an [http.ServeMux] pattern without a host, such as
	// "PATCH /api/v1/models/", or just a method. Empty selects all.
	Route string
	// Chance is the probability, up to 1, that a selected request is hit. Zero means always.
	Chance float64
	// Times is how many requests are hit before the fault is spent. Zero means no limit.
	Times int

	// LoseRequest breaks the connection before the server sees the request.
	LoseRequest bool
	// LoseReply breaks the connection after the server has handled the request.
	LoseReply bool
	// Delay holds the request back, and a caller that gives up meanwhile never
	// reaches the server. With LoseReply or AfterEffect it holds the reply back instead.
	Delay time.Duration

	// Status answers in the server's place, by default with a proxy's HTML page.
	Status int
	// Code makes that answer the API's own error envelope with this code.
	Code string
	// Body makes that answer this text.
	Body string
	// Header is added to that answer.
	Header http.Header
	// AfterEffect lets the server handle the request before Status or Delay strikes.
	AfterEffect bool
	// LateEffect lets the server handle the request this long after Status was answered.
	LateEffect time.Duration
}

// Request is one request that was sent to a simulator.
type Request struct {
	Method string
	// Path is escaped as it was sent.
	Path  string
	Query url.Values
	// Header lacks the headers that carry credentials.
	Header http.Header
	// Body is the first MiB of the body, and Truncated says there was more.
	Body      []byte
	Truncated bool
	// Status is what the caller was answered; zero after a loss or while it waits.
	Status int
	// HandlerStatus is what the server answered, even if a fault then lost or
	// replaced it; zero if the request has not reached the server.
	HandlerStatus int
	// Fault is the first fault that hit the request, or nil.
	Fault *Fault
}
