package postwindtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/surewrite/surewrite/internal/fault"
)

const (
	keyHeader = "Idempotency-Key"
	keyWindow = 24 * time.Hour
	// Guess: Postwind publishes no limit on a request body.
	maxBodyBytes = 16 << 20
)

var validKey = regexp.MustCompile(`^[!-~]{1,128}$`)

// endpoint wraps the operation of a known route in the idempotency rules.
func (s *Server) endpoint(operation http.Handler) http.HandlerFunc {
	run := func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			time.Sleep(s.config.writeTime)
		}
		s.network.Operate(w, r, operation)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		keys := r.Header.Values(keyHeader)
		keyed := len(keys) > 0 && r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/api/v1/")
		if keyed && (len(keys) > 1 || !validKey.MatchString(keys[0])) {
			invalid(keyHeader, "invalid", "Send the header once, with 1 to 128 visible ASCII characters.").write(w)
			return
		}
		body, refused := bufferBody(r)
		switch {
		case refused != nil:
			refused.write(w)
		case keyed:
			s.ledger.once(w, r, scopedKey{bearer(r), keys[0]}, fingerprint{r.URL.RequestURI(), sha256.Sum256(body)}, run)
		default:
			run(w, r)
		}
	}
}

// bufferBody reads r's body and leaves it readable.
func bufferBody(r *http.Request) (body []byte, refused *refusal) {
	if r.Body != nil {
		var err error
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
		if err != nil {
			return nil, refuse(http.StatusBadRequest, "bad_request", "The body could not be read.")
		}
	}
	if len(body) > maxBodyBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge, "payload_too_large", "The body is over 16 MiB.")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

type scopedKey struct{ apiKey, idempotencyKey string }

// fingerprint identifies a request. It needs no method, since only POSTs take a key.
type fingerprint struct {
	target string
	body   [sha256.Size]byte
}

// record is a taken key. It has no answer while its request runs, or after a 504.
type record struct {
	key     scopedKey
	request fingerprint
	expires time.Time
	answer  *httptest.ResponseRecorder
}

// ledger holds the idempotency keys of the last 24 hours.
type ledger struct {
	mu      sync.Mutex
	records map[scopedKey]*record
	byAge   []*record
}

// once runs a request if its key is free, and otherwise replays or refuses it.
func (l *ledger) once(w http.ResponseWriter, r *http.Request, key scopedKey, request fingerprint, run http.HandlerFunc) {
	taken, earlier := l.take(key, request)
	switch {
	case taken != nil:
		fault.Relay(w, l.runUnder(taken, r, run))
	case earlier.request != request:
		refuse(http.StatusUnprocessableEntity, "idempotency_key_reused", "This Idempotency-Key belongs to another request.").write(w)
	case earlier.answer == nil:
		refuse(http.StatusConflict, "idempotency_key_in_progress", "The first request with this Idempotency-Key has no outcome yet.").write(w)
	default:
		fault.Relay(w, earlier.answer)
	}
}

// take returns a new record for a free key, or else a copy of the one that holds it.
func (l *ledger) take(key scopedKey, request fingerprint) (taken *record, earlier record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for len(l.byAge) > 0 && !now.Before(l.byAge[0].expires) {
		l.release(l.byAge[0])
		l.byAge[0], l.byAge = nil, l.byAge[1:]
	}
	if holder := l.records[key]; holder != nil {
		return nil, *holder
	}
	taken = &record{key: key, request: request, expires: now.Add(keyWindow)}
	l.records[key], l.byAge = taken, append(l.byAge, taken)
	return taken, record{}
}

// release frees rec's key, unless a later request has taken it. The caller holds l.mu.
func (l *ledger) release(rec *record) {
	if l.records[rec.key] == rec {
		delete(l.records, rec.key)
	}
}

// runUnder runs the request that took rec and settles the key by its status.
func (l *ledger) runUnder(rec *record, r *http.Request, run http.HandlerFunc) *httptest.ResponseRecorder {
	answer, status := httptest.NewRecorder(), http.StatusInternalServerError // if run panics
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if status/100 == 2 {
			rec.answer = replayOf(r, answer)
		} else if status != http.StatusGatewayTimeout {
			l.release(rec)
		}
	}()
	run(answer, r)
	status = answer.Code
	return answer
}

// replayOf returns what repeats of r get: three of the headers, and no API key's secret.
func replayOf(r *http.Request, first *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	replay := httptest.NewRecorder()
	replay.Header().Set("Idempotent-Replayed", "true")
	for _, name := range [...]string{"Content-Type", "Location", "Cache-Control"} {
		if values := first.Header()[name]; values != nil {
			replay.Header()[name] = values
		}
	}
	body := first.Body.Bytes()
	var fields map[string]json.RawMessage
	if strings.HasSuffix(r.URL.Path, "/api-keys") && json.Unmarshal(body, &fields) == nil && fields["key"] != nil {
		fields["key"] = json.RawMessage("null")
		body, _ = json.Marshal(fields) // it was just decoded
	}
	replay.Code, replay.Body = first.Code, bytes.NewBuffer(body)
	return replay
}
