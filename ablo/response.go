package ablo

import "net/http"

// Response describes how a call went on the wire. Its methods read the headers
// of the last reply, and report false for one that is absent or malformed.
type Response struct {
	// Status is the HTTP status of the last reply, or zero if none came.
	Status int
	// Attempts is how many requests were sent.
	Attempts int
	// RequestID identifies the request to Ablo's support.
	RequestID string
	// IdempotencyKey is the key that a write was sent under.
	IdempotencyKey string
	// Header holds the headers of the last reply.
	Header http.Header
}
