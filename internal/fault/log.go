package fault

import (
	"bytes"
	"net/http"
	"net/url"

	"github.com/surewrite/surewrite/simtest"
)

const (
	maxLoggedRequests = 1000
	maxLoggedBytes    = 16 << 20
	maxLoggedBody     = 1 << 20
)

// Requests returns copies of the latest requests in order of arrival: at most
// 1,000 of them and 16 MiB.
func (n *Network) Requests() []simtest.Request {
	n.mu.Lock()
	defer n.mu.Unlock()
	requests := make([]simtest.Request, len(n.log.entries))
	for i, entry := range n.log.entries {
		r := entry.Request
		r.Query, _ = url.ParseQuery(entry.rawQuery) // keeps the pairs that parse, as a server does
		r.Header, r.Body = r.Header.Clone(), bytes.Clone(r.Body)
		if r.Fault != nil {
			r.Fault = clone(r.Fault)
		}
		requests[i] = r
	}
	return requests
}

// RequestCount returns how many requests have entered the network, including
// lost ones and those that the log has dropped.
func (n *Network) RequestCount() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.total
}

type logEntry struct {
	simtest.Request
	rawQuery string // parsed only when someone looks
	size     int
}

func newLogEntry(r *http.Request, body []byte) *logEntry {
	e := &logEntry{
		Request:  simtest.Request{Method: r.Method, Path: r.URL.EscapedPath(), Header: r.Header.Clone(), Body: body},
		rawQuery: r.URL.RawQuery,
	}
	if len(body) > maxLoggedBody {
		e.Body, e.Truncated = bytes.Clone(body[:maxLoggedBody]), true // a copy, so the rest can be freed
	}
	for _, name := range [...]string{"Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key"} {
		delete(e.Header, name)
	}
	e.size = len(e.Path) + len(e.rawQuery) + len(e.Body)
	for name, values := range e.Header {
		for _, value := range values {
			e.size += len(name) + len(value)
		}
	}
	return e
}

type requestLog struct {
	entries []*logEntry
	size    int
	total   int
}

func (l *requestLog) add(e *logEntry) {
	l.entries = append(l.entries, e)
	l.size += e.size
	l.total++
	for len(l.entries) > maxLoggedRequests || l.size > maxLoggedBytes {
		l.size -= l.entries[0].size
		l.entries[0] = nil
		l.entries = l.entries[1:]
	}
}
