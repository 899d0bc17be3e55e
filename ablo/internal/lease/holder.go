package lease

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/header"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	exclusionAdvice = "use an sk_ key, or give each process a key of its own and pass WithExclusiveKey"
	// defaultPollBudget is in requests a second, for a server that advertises no limit.
	defaultPollBudget = 10
)

// table is what all clients of one API key and tenant share, so that their claims exclude each other.
type table struct {
	// mu guards the table, and every line, participant and lease that belongs to it.
	mu    sync.Mutex
	lines map[rowid.Row]*line
	// models has the name of every model that a line has been for.
	models []string
	// writes has a channel for each write in flight to a row, which is closed when the write ends.
	writes map[rowid.Row][]chan struct{}
	polls  *rate.Limiter
	// own is the participant of the key itself, which holds claims only if nothing else uses the key.
	own *participant
}

// Holder takes the claims of one API key that go through one HTTP client, under one scope.
type Holder struct {
	*table
	pipe  *pipeline.Pipeline // mints the participants
	scope mint.Scope
	// minted has more than one participant only after an acquire went unanswered.
	minted []*participant
}

// Holders finds the [Holder] of each client in a family. The zero value is ready to use.
type Holders struct {
	tables  pipeline.PerKey[table]
	holders pipeline.PerKey[Holder]
}

// Of returns the holder for pipe's key and HTTP client, whose participants have scope.
func (hs *Holders) Of(pipe *pipeline.Pipeline, scope mint.Scope) *Holder {
	shared := hs.tables.ForVariant(pipe, tenantOf(scope), func() *table {
		t := &table{lines: map[rowid.Row]*line{}, writes: map[rowid.Row][]chan struct{}{}, polls: rate.NewLimiter(pollPace(defaultPollBudget))}
		t.own = newParticipant(t, nil)
		return t
	})
	return hs.holders.ForHTTPClient(pipe, scope.Key()+scope.Name, func() *Holder { return &Holder{table: shared, pipe: pipe, scope: scope} })
}

// tenantOf gives each narrow scope a table of its own. In a shared one, a tenant would wait behind
// another's claim, and so learn of it, before Ablo could refuse it the row. Ablo still keeps their claims apart.
func tenantOf(scope mint.Scope) string {
	if !scope.Narrow() {
		return ""
	}
	return scope.Key()
}

// Has reports whether a goroutine holds or awaits the row.
func (h *Holder) Has(row rowid.Row) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lines[row] != nil
}

// OtherModelsWith returns the other names of models under which a goroutine holds or awaits the row's id.
func (h *Holder) OtherModelsWith(row rowid.Row) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.models), func(model string) bool {
		return model == row.Model || h.lines[rowid.Row{Model: model, ID: row.ID}] == nil
	})
}

// Minted returns the credentials of the participants that the holder has made.
func (h *Holder) Minted() (credentials []pipeline.Credential) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.minted {
		credentials = append(credentials, *p.credential)
	}
	return credentials
}

// mint returns the credential of a new participant, whose key is made on first use.
func (h *Holder) mint() pipeline.Credential {
	return mint.Participant(h.pipe, h.scope, exclusionAdvice, func(api.Authority) {})
}

// pollPace spends a budget of requests a second. The burst makes the first
// polls of a wait quick, and the rate leaves room for it in any two seconds.
func pollPace(budget float64) (rate.Limit, int) {
	return rate.Limit(0.8 * budget), max(1, int(0.4*budget))
}

// learnLimit keeps polling within a fifth of the rate limit that a reply advertises.
func (t *table) learnLimit(result pipeline.Result) {
	limit, stated := header.ParseRateLimit(result.Header, time.Now())
	if stated && limit.Limit > 0 && limit.Window > 0 {
		pace, burst := pollPace(float64(limit.Limit) / limit.Window.Seconds() / 5)
		t.polls.SetLimit(pace)
		t.polls.SetBurst(burst)
	}
}
