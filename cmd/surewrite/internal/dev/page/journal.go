package page

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/surewrite/surewrite/internal/peek"
)

// These bound the journal's memory.
const (
	entriesKept = 1000 // of successes, and as many of failures
	foldsKept   = 200
	writesKept  = 10_000 // at least
	runesKept   = 500    // of a path, key or message
)

// journal keeps the recent requests to both simulators. Reads and heartbeats
// are only counted and failures have their own list, so that neither polls nor
// a run of successes pushes out the request that explains a problem.
type journal struct {
	mu                  sync.Mutex
	total               int
	successes, failures []entry
	folds               map[foldKey]entry
	// A write is forgotten once writes has been filled twice since its last attempt.
	writes, olderWrites map[writeKey]*write
}

// entry is one request or, for reads and heartbeats, the latest of several alike.
type entry struct {
	peek.Request
	Serial        int
	Code, Message string // of a refusal
	Times         int    // how many requests it stands for
	Attempt       int    // at its write, from 1; 0 if it has no idempotency key
	AnsweredAt    int    // the first attempt whose success reached the caller, or 0

	write *write
}

// Failed reports whether the caller got an error or no answer.
func (e entry) Failed() bool { return e.Lost || e.Status >= http.StatusBadRequest }

// write is what the attempts at one write share.
type write struct{ attempts, answeredAt int }

// writeKey is what makes requests attempts at one write. The idempotency key
// is not enough, since a caller may use it again for another write.
type writeKey struct {
	branch, caller, key, method, path string
	checksum                          uint32
}

// foldKey is what makes requests alike.
type foldKey struct {
	branch, caller, route, code, message string
	status                               int
	lost                                 bool
}

func newJournal() *journal {
	return &journal{folds: map[foldKey]entry{}, writes: map[writeKey]*write{}}
}

func (j *journal) add(r peek.Request) {
	e := newEntry(r)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.total++
	e.Serial = j.total
	if onlyLooks(r) {
		j.fold(e)
		return
	}
	if e.Key != "" {
		j.countAttempt(&e)
	}
	list := &j.successes
	if e.Failed() {
		list = &j.failures
	}
	*list = append((*list)[max(0, len(*list)+1-entriesKept):], e)
}

func newEntry(r peek.Request) entry {
	var refusal struct {
		Code, Message string
		Errors        []struct{ Message string } // Postwind's, by field
	}
	if len(r.Refusal) > 0 && json.Unmarshal(r.Refusal, &refusal) != nil {
		refusal.Message = string(r.Refusal)
	}
	for _, cause := range refusal.Errors {
		refusal.Message += " " + cause.Message
	}
	r.Path, r.Key, r.Refusal = clip(r.Path, runesKept), clip(r.Key, runesKept), nil
	return entry{Request: r, Code: refusal.Code, Message: clip(refusal.Message, runesKept), Times: 1}
}

// onlyLooks reports whether a request is of a kind that clients repeat while nothing happens.
func onlyLooks(r peek.Request) bool {
	return r.Method == http.MethodGet || r.Path == "/api/v1/reads" || strings.HasSuffix(r.Route, "/heartbeat")
}

func (j *journal) fold(e entry) {
	key := foldKey{e.Branch, e.Caller, cmp.Or(e.Route, e.Path), e.Code, e.Message, e.Status, e.Lost}
	e.Times += j.folds[key].Times
	j.folds[key] = e
	if len(j.folds) > foldsKept {
		stalest := slices.MinFunc(slices.Collect(maps.Keys(j.folds)), func(a, b foldKey) int { return j.folds[a].Serial - j.folds[b].Serial })
		delete(j.folds, stalest)
	}
}

func (j *journal) countAttempt(e *entry) {
	if len(j.writes) == writesKept {
		j.olderWrites, j.writes = j.writes, map[writeKey]*write{}
	}
	key := writeKey{e.Branch, e.Caller, e.Key, e.Method, e.Path, e.Checksum}
	w := cmp.Or(j.writes[key], j.olderWrites[key], &write{})
	j.writes[key] = w
	w.attempts++
	if !e.Failed() {
		w.answeredAt = cmp.Or(w.answeredAt, w.attempts)
	}
	e.Attempt, e.write = w.attempts, w
}

// read returns copies of the entries and of the folded ones, in no order, and the number of requests so far.
func (j *journal) read() (entries, folded []entry, total int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries = slices.Concat(j.successes, j.failures)
	for i, e := range entries {
		if e.write != nil {
			entries[i].AnsweredAt = e.write.answeredAt
		}
	}
	return entries, slices.Collect(maps.Values(j.folds)), j.total
}
