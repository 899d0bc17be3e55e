package ablotest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"
)

const (
	maxKeyLength    = 255
	keyRetention    = 24 * time.Hour
	recordRetention = 90 * 24 * time.Hour
)

type scopedKey struct {
	actor actor
	key   string
}

// fingerprint identifies a request. Guess: "the same request" means the same bytes.
type fingerprint [sha256.Size]byte

func (c *call) fingerprint() fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", c.Method, c.URL.EscapedPath(), c.body))
}

// flight is a slow write that has not finished.
type flight struct {
	request fingerprint
	done    chan struct{}
}

// ledger is what the server knows about idempotency keys.
type ledger struct {
	records map[scopedKey]*record
	byAge   []*record
	kept    int64
	running map[scopedKey]flight
	applied map[string]int    // by key, over all participants
	blocked map[string]string // key to the code that refuses it
}

// ledger returns the ledger without the records that have aged out.
func (s *Server) ledger() *ledger {
	l := &s.ledgerState
	if l.records == nil {
		*l = ledger{
			records: map[scopedKey]*record{}, running: map[scopedKey]flight{},
			applied: map[string]int{}, blocked: map[string]string{},
		}
	}
	for !s.keepsKeysForGood() && len(l.byAge) > 0 && time.Since(l.byAge[0].createdAt) >= recordRetention {
		if oldest := l.byAge[0]; l.records[oldest.key] == oldest {
			delete(l.records, oldest.key)
		}
		l.byAge[0] = nil
		l.byAge = l.byAge[1:]
	}
	return l
}

func (l *ledger) keep(r *record) {
	l.kept++
	r.serial = l.kept
	l.records[r.key] = r
	l.byAge = append(l.byAge, r)
}

// Applied returns how many times a write under an idempotency key really
// changed rows, over all participants. Replays and failures do not count.
func (s *Server) Applied(idempotencyKey string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger().applied[idempotencyKey]
}

// ExpireKey makes later writes under an idempotency key get 409 idempotency_key_expired.
func (s *Server) ExpireKey(idempotencyKey string) { s.block(idempotencyKey, "idempotency_key_expired") }

// PinKey makes later writes under an idempotency key get 409
// source_transport_pinned, as if its first attempt had taken another route.
func (s *Server) PinKey(idempotencyKey string) { s.block(idempotencyKey, "source_transport_pinned") }

func (s *Server) block(key, code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger().blocked[key] = code
}

// submit runs a commit at most once for its key, and answers with the receipt.
// Guess: the header's key wins over the body's, and a write with neither gets a new one.
func (s *Server) submit(c *call, bodyKey string, work *commit) (any, *refusal) {
	defer s.reportUsage(c.header)
	key := scopedKey{c.caller.actor, cmp.Or(c.Header.Get("Idempotency-Key"), bodyKey)}
	var earlier *record // the success that is replayed, if any
	defer func() { noteWrite(c, key.key, work, earlier) }()
	if key.key == "" {
		key.key = s.newID("")
	}
	if utf8.RuneCountInString(key.key) > maxKeyLength {
		return nil, invalid("idempotency_key_too_long", "Idempotency-Key", "The key is over %d characters.", maxKeyLength)
	}
	request := c.fingerprint()
	work.caller = c.caller
	work.operations = s.withoutDroppedUpdates(work.operations)
	if len(work.operations)+len(work.track) == 0 {
		// Guess: claims, guards and the key are still not looked at, as in the last published server.
		return s.newRecord(key, request, work, time.Now(), nil).receipt(), nil
	}
	if refused := s.awaitTurn(key, request); refused != nil {
		return nil, refused
	}
	earlier, refused := s.recall(key, request)
	if refused != nil {
		return nil, refused
	}
	if earlier != nil {
		earlier.noteReplay()
		return earlier.receipt(), nil
	}
	if s.config.writeTime > 0 {
		s.occupy(key, request)
	}
	return s.execute(key, request, work)
}

// awaitTurn waits a short while for a running write under the same key.
func (s *Server) awaitTurn(key scopedKey, request fingerprint) *refusal {
	var timeout <-chan time.Time
	for {
		running, ok := s.ledger().running[key]
		if !ok {
			return nil
		}
		if timeout == nil {
			timeout = time.After(s.config.inFlightWait)
		}
		if running.request != request || !s.await(running.done, timeout) {
			return keyConflict()
		}
	}
}

// keyConflict refuses a key that is in use or was used for another request. It does not say which, so callers cannot rely on that.
func keyConflict() *refusal {
	return refuse(http.StatusConflict, "idempotency_conflict", "The idempotency key belongs to another request, or to one still running.")
}

// recall returns the success to replay under a key, or nil if the write is to run.
func (s *Server) recall(key scopedKey, request fingerprint) (*record, *refusal) {
	l := s.ledger()
	earlier, code := l.records[key], l.blocked[key.key]
	succeeded := earlier != nil && earlier.rejection == nil
	aged := succeeded && time.Since(earlier.createdAt) >= keyRetention
	if aged && s.keepsKeysForGood() {
		code = cmp.Or(code, "idempotency_key_expired")
	}
	switch {
	case code != "":
		return nil, refuse(http.StatusConflict, code, "The idempotency key can be neither replayed nor run again.")
	case !succeeded || aged:
		return nil, nil
	case earlier.request != request:
		return nil, keyConflict()
	}
	return earlier, nil
}

// occupy keeps a key in flight for as long as a slow write takes.
func (s *Server) occupy(key scopedKey, request fingerprint) {
	done := make(chan struct{})
	s.ledger().running[key] = flight{request, done}
	s.await(nil, time.After(s.config.writeTime))
	delete(s.ledger().running, key)
	close(done) // waiters resume after the write, as they need s.mu
}

func (s *Server) execute(key scopedKey, request fingerprint, work *commit) (any, *refusal) {
	if refused := s.checkQuota(len(work.operations)); refused != nil {
		return nil, refused
	}
	now := time.Now()
	refused := s.apply(work, now)
	if refused != nil && refused.status == http.StatusBadRequest {
		return nil, refused // Guess: a malformed commit leaves no record.
	}
	l, made := s.ledger(), s.newRecord(key, request, work, now, refused)
	// Guess: a rejection never hides the record of an earlier success.
	if earlier := l.records[key]; refused == nil || earlier == nil || earlier.rejection != nil {
		l.keep(made)
	}
	if refused != nil {
		return nil, refused
	}
	s.meter().used += int64(len(work.operations))
	if work.lastPosition > 0 {
		l.applied[key.key]++
	}
	first := made.receipt()
	first.OperationResults, work.results = work.results, nil
	return first, nil
}
