package ablotest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

// Guess: Ablo's limit on a request body is not published.
const maxBodyBytes = 16 << 20

// A handler answers one call with s.mu held. Its reply is encoded after the
// lock is released, so it must not point at anything that changes.
type handler func(s *Server, c *call) (any, *refusal)

// routes is every route that takes a key, by ServeMux pattern. A wrapper such as
// metered or forSecretKeys adds a rule that several routes share.
var routes = map[string]handler{
	"GET /api/v1/models/{model}":                      onData(metered((*Server).listRows)),
	"GET /api/v1/models/{model}/{id}":                 onData(metered((*Server).getRow)),
	"POST /api/v1/models/{model}":                     onData(writeRow(actionCreate)),
	"PATCH /api/v1/models/{model}/{id}":               onData(writeRow(actionUpdate)),
	"DELETE /api/v1/models/{model}/{id}":              onData(writeRow(actionDelete)),
	"GET /api/v1/models/{model}/{id}/text/{field}":    onData(newestOnly(metered(getHistory("text")))),
	"GET /api/v1/models/{model}/{id}/counter/{field}": onData(newestOnly(metered(getHistory("counter")))),
	"POST /api/v1/reads":                              onData(newestOnly((*Server).readBatch)),

	"POST /api/v1/commits":      onData((*Server).postCommit),
	"GET /api/v1/commits":       onData((*Server).listCommits),
	commitRoute:                 onData((*Server).getCommit),
	"GET /api/v1/logs":          onData((*Server).listLog),
	"GET /api/v1/logs/delivery": onData((*Server).logDelivery),
	"GET /api/v1/schema":        notForManagers((*Server).getSchema),
	"GET " + tap.Path:           (*Server).admitSocket,

	"GET /api/v1/claims":                               (*Server).listClaims,
	"GET /api/v1/claims/{claimId}":                     (*Server).getClaim,
	"POST /api/v1/claims":                              metered((*Server).acquireClaim),
	"POST /api/v1/claims/heartbeat":                    (*Server).heartbeatAll,
	"POST /api/v1/claims/{claimId}/heartbeat":          (*Server).heartbeat,
	"DELETE /api/v1/claims/{claimId}":                  (*Server).releaseClaim,
	"POST /api/v1/models/{model}/{id}/claim":           metered((*Server).acquireClaim),
	"POST /api/v1/models/{model}/{id}/claim/heartbeat": (*Server).heartbeat,
	"POST /api/v1/models/{model}/{id}/claim/reorder":   (*Server).reorderLine,
	"DELETE /api/v1/models/{model}/{id}/claim":         (*Server).releaseClaim,

	"GET /api/auth/identity":                (*Server).showIdentity,
	"POST /api/v1/ephemeral_keys":           forSecretKeys((*Server).mintEphemeralKey),
	"POST /api/v1/capabilities":             forSecretKeys((*Server).mintCapability),
	"GET /api/v1/capabilities/{id}":         onMintedKey((*Server).showCapability),
	"DELETE /api/v1/capabilities/{id}":      onMintedKey((*Server).revokeCapability),
	"POST /api/v1/capabilities/{id}/rotate": onMintedKey((*Server).rotateCapability),

	"POST /api/v1/branches":                  forManagers((*Server).createBranch),
	"GET /api/v1/branches":                   forManagers((*Server).listBranches),
	"GET /api/v1/branches/{id}":              onBranch(func(s *Server, _ *call, b *branch) (any, *refusal) { return s.viewBranch(b), nil }),
	"DELETE /api/v1/branches/{id}":           onBranch((*Server).deleteBranch),
	"GET /api/v1/branches/{id}/status":       onBranch((*Server).branchStatus),
	"POST /api/v1/branches/{id}/credentials": onBranch((*Server).mintBranchCredential),

	"POST /api/v1/webhook_endpoints":                  forWebhookAdmins((*Server).createEndpoint),
	"GET /api/v1/webhook_endpoints":                   forWebhookAdmins((*Server).listEndpoints),
	"DELETE /api/v1/webhook_endpoints/{id}":           onEndpoint((*Server).deleteEndpoint),
	"POST /api/v1/webhook_endpoints/{id}/roll_secret": onEndpoint((*Server).rollEndpointSecret),
	"POST /api/v1/webhook_endpoints/{id}/enable":      onEndpoint((*Server).enableEndpoint),
}

// call is an authenticated request.
type call struct {
	*http.Request
	body   []byte
	caller *participant
	status int         // of a successful reply
	header http.Header // of the reply
}

func (s *Server) router() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.Handle(pattern, s.serve(handle))
	}
	mux.HandleFunc(healthRoute, s.serveHealth)
	mux.Handle("/", s.serve(noRoute))
	return mux
}

// commitRoute finds a commit by its idempotency key.
const commitRoute = "GET /api/v1/commits/{id}"

// healthRoute takes no key.
const healthRoute = "GET /api/health"

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.label(w.Header(), r.Header.Get("X-Request-Id"))
	s.mu.Unlock()
	writeJSON(w, http.StatusOK, object{"status": "healthy"})
}

func noRoute(_ *Server, c *call) (any, *refusal) {
	return nil, refuse(http.StatusNotFound, "entity_not_found", "There is no route %s %s.", c.Method, c.URL.Path)
}

// newestOnly serves a route that 0.55 does not have.
func newestOnly(handle handler) handler {
	return func(s *Server, c *call) (any, *refusal) {
		if s.legacy() {
			return noRoute(s, c)
		}
		return handle(s, c)
	}
}

func (s *Server) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r, status: http.StatusOK, header: w.Header()}
		var err error
		if r.Body != nil {
			c.body, err = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
		}
		if err == nil && r.Method == http.MethodPost && r.ContentLength < 0 && len(c.body) == 0 {
			// Guess: a strict gateway stands in front of Ablo.
			http.Error(w, "A POST with no body takes Content-Length: 0.", http.StatusLengthRequired)
			return
		}
		reply, refused := s.answer(c, err, handle)
		noteCall(c)
		if refused != nil {
			refused.write(w)
			return
		}
		writeJSON(w, c.status, reply)
	}
}

func (s *Server) answer(c *call, readErr error, handle handler) (any, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.label(c.header, c.Header.Get("X-Request-Id"))
	if readErr != nil {
		return nil, refuse(http.StatusBadRequest, "invalid_body", "The body could not be read: %v.", readErr)
	}
	if len(c.body) > maxBodyBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge, "request_too_large", "The body is over %d bytes.", maxBodyBytes)
	}
	if v := c.Header.Get("Ablo-Protocol-Version"); v != "" && v != "1" && (v != "2" || s.legacy()) {
		return nil, refuse(http.StatusUpgradeRequired, "protocol_version_unsupported", "Protocol version %q is not served.", v)
	}
	caller, refused := s.authenticate(c.Request)
	if refused != nil {
		return nil, refused
	}
	c.caller = caller
	if refused := s.limitRate(c); refused != nil {
		return nil, refused
	}
	if b := c.caller.branch; b != nil {
		s = b.data
	}
	s.log.publishDue()
	s.claims.CatchUp()
	return handle(s, c)
}

// label sets the headers that every reply has.
func (s *Server) label(h http.Header, requestID string) {
	if requestID == "" {
		requestID = s.newID("req_")
	}
	h.Set("X-Request-Id", requestID)
	h.Set("Date", s.clock.date())
	h.Set("Ablo-Protocol-Version", "1")
	h.Set("Ablo-Version", s.version())
}

// await releases s.mu until done closes or timeout fires, and
// reports whether done closed.
func (s *Server) await(done <-chan struct{}, timeout <-chan time.Time) bool {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-done:
		return true
	case <-timeout:
		return false
	}
}

// decode reads the JSON body into dst. No body is an empty object.
func (c *call) decode(dst any) *refusal {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.body, dst); err != nil {
		return refuseBody(err)
	}
	return nil
}

func refuseBody(err error) *refusal {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("invalid_body", mismatch.Field, "The body has an unexpected %s at %q.", mismatch.Value, mismatch.Field)
	}
	return refuse(http.StatusBadRequest, "invalid_json", "The body is not JSON: %v.", err)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // fails only when the caller has gone
}

func isoTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
