package workloads

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/internal/fault"
)

const roundTrip = 40 * time.Millisecond

// A network puts the server a round trip away, and counts what is sent to it.
type network struct {
	server   http.RoundTripper
	requests atomic.Int64
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	n.requests.Add(1)
	return fault.Far(n.server, req, roundTrip)
}
