package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
)

const (
	maxOperations = 600
	// cleanUpReserve is the part of maxOperations that is kept for removing what was made.
	cleanUpReserve = 40
)

var errBudgetSpent = errors.New("the budget of operations is spent")

// meter counts a commit as its operations and any other request as one. A repeat under
// an idempotency key runs nothing, and is not counted. It stops the run when only the reserve is left.
type meter struct {
	next http.RoundTripper
	stop func(cause error)

	mu     sync.Mutex
	keys   map[string]bool
	spent  int
	server string
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	req, body, err := withBodyRead(req)
	if err != nil {
		return nil, err
	}
	key := req.Header.Get("Idempotency-Key")
	m.mu.Lock()
	if key == "" || !m.keys[key] {
		m.spent += costOf(req, body)
		m.keys[key] = true
	}
	if server, found := strings.CutSuffix(req.URL.String(), "v1/schema"); found {
		m.server = server
	}
	if m.spent >= maxOperations-cleanUpReserve {
		m.stop(errBudgetSpent)
	}
	m.mu.Unlock()
	return m.next.RoundTrip(req)
}

func (m *meter) operations() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent
}

// serverURL shows which server the client chose, once it has asked for the schema.
func (m *meter) serverURL() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.server
}

// costOf returns what a request costs the first time that it is sent.
func costOf(req *http.Request, body []byte) int {
	// Ablo does not bill for commit records or the log, and how often they are polled depends on the lag.
	if req.Method == http.MethodGet && (strings.Contains(req.URL.Path, "/v1/commits/") || strings.HasSuffix(req.URL.Path, "/v1/logs")) {
		return 0
	}
	var commit struct{ Operations []json.RawMessage }
	_ = json.Unmarshal(body, &commit) // any other body costs one
	return max(1, len(commit.Operations))
}

// withBodyRead returns a request's body, and a copy of the request that can still be sent.
func withBodyRead(req *http.Request) (*http.Request, []byte, error) {
	if req.ContentLength == 0 {
		return req, nil, nil
	}
	body, err := io.ReadAll(req.Body)
	_ = req.Body.Close()
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(body))
	return req, body, err
}
