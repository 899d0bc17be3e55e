package check

import (
	"encoding/json"
	"errors"
	"net/http"
	"sync"
)

const (
	maxOperations = 300
	// cleanUpReserve is the part of maxOperations that is kept for removing what was made.
	cleanUpReserve = 40
)

var errBudgetSpent = errors.New("the budget of operations is spent")

// meter counts each request as an operation, and a commit as its operations, which
// is no less than Ablo charges. It stops the run when only the reserve is left.
type meter struct {
	next http.RoundTripper
	stop func(cause error)

	mu    sync.Mutex
	spent int
	first string
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	cost := costOf(req)
	m.mu.Lock()
	m.spent += cost
	if m.first == "" {
		m.first = req.URL.String()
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

// firstURL shows which server the client chose from the environment and its defaults.
func (m *meter) firstURL() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.first
}

func costOf(req *http.Request) int {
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
