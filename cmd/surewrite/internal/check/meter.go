package check

import (
	"encoding/json"
	"errors"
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

// meter counts a commit as its operations and any other request as one, which is no
// less than Ablo charges. It stops the run when only the reserve is left.
type meter struct {
	next http.RoundTripper
	stop func(cause error)

	mu     sync.Mutex
	spent  int
	server string
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	cost := costOf(req)
	m.mu.Lock()
	m.spent += cost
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

func costOf(req *http.Request) int {
	// Ablo does not bill for commit records or the log, and how often they are polled depends on the lag.
	if req.Method == http.MethodGet && (strings.Contains(req.URL.Path, "/v1/commits/") || strings.HasSuffix(req.URL.Path, "/v1/logs")) {
		return 0
	}
	if req.GetBody == nil {
		return 1
	}
	body, err := req.GetBody()
	if err != nil {
		return 1
	}
	defer func() { _ = body.Close() }()
	var commit struct{ Operations []json.RawMessage }
	_ = json.NewDecoder(body).Decode(&commit) // any other body costs one
	return max(1, len(commit.Operations))
}
