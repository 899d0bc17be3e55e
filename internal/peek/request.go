package peek

import (
	"context"
	"time"
)

// Request is a request that has ended. The network fills in what passed over the wire, and the simulator what it meant.
type Request struct {
	At           time.Time
	Method, Path string
	Checksum     uint32 // of the query and the start of the body
	Status       int    // the server's own; 0 if the request did not reach it
	Lost         bool   // the connection broke before the caller had an answer
	Refusal      []byte // the start of the reply, if Status is 400 or more
	Key          string // the idempotency key of the write that it makes or asks about
	Replayed     bool   // it was answered from an earlier request under Key

	Route   string // the ServeMux pattern, if the simulator tells it
	Caller  string // "<kind>:<id>"
	Branch  string // the id; empty on the root
	Rows    []RowName
	Queued  bool     // the write was accepted, and reads did not show it yet
	Missing []string // the ids that the write passed over, because no row has them
}

// RowName names a row.
type RowName struct{ Model, ID string }

type requestKey struct{}

// WithRequest returns a context from which [RequestOf] gives r.
func WithRequest(ctx context.Context, r *Request) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// RequestOf returns the record that a handler may fill in, or nil if nobody watches.
func RequestOf(ctx context.Context) *Request {
	r, _ := ctx.Value(requestKey{}).(*Request)
	return r
}
