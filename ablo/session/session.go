// Package session serves the route from which Ablo's browser client gets its key.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/mint"
)

var (
	// ErrSignedOut says that nobody is signed in. The browser gets 401 session_expired.
	ErrSignedOut = errors.New("session: nobody is signed in")
	// ErrDenied says that whoever is signed in may have no key. The browser gets 403 policy_denied.
	ErrDenied = errors.New("session: access is denied")
)

// Grant describes the key to mint: one for a user, or one for an agent.
type Grant interface {
	ablo.NewEphemeralKey | ablo.NewCapability
}

// Handler answers a POST with a new key, which it mints through client. That needs an sk_ key.
//
// authorize says who is signed in and what they may do, or returns [ErrSignedOut] or [ErrDenied].
// Any other error, or a grant that is not valid, gives 500. A mint that fails at Ablo gives 503.
// Their text goes to [slog.Default] and never to the browser.
//
// Before authorize runs, a request that is no POST gets 405. One from another origin, even a subdomain,
// gets 403 origin_mismatch by the rules of [http.CrossOriginProtection]. No reply may be cached.
func Handler[G Grant](client *ablo.Client, authorize func(*http.Request) (G, error)) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "Use POST.")
			return
		}
		if origins.Check(r) != nil {
			refuse(w, http.StatusForbidden, "origin_mismatch", "The request comes from another origin.")
			return
		}
		grant, err := authorize(r)
		switch {
		case errors.Is(err, ErrSignedOut):
			refuse(w, http.StatusUnauthorized, "session_expired", "Sign in again.")
		case errors.Is(err, ErrDenied):
			refuse(w, http.StatusForbidden, "policy_denied", "Access is denied.")
		case err != nil:
			fail(w, r, http.StatusInternalServerError, err)
		default:
			serveKey(w, r, client, grant)
		}
	})
}

// serveKey never passes on Ablo's own status, since a 401 for the server's key would sign the user out.
func serveKey[G Grant](w http.ResponseWriter, r *http.Request, client *ablo.Client, grant G) {
	minted, err := mintKey(mint.Repeating(r.Context()), client, grant)
	switch {
	case errors.Is(err, ablo.ErrInvalid):
		fail(w, r, http.StatusInternalServerError, err)
	case err != nil:
		fail(w, r, http.StatusServiceUnavailable, err)
	default:
		reply(w, http.StatusOK, minted)
	}
}

type key struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expiresAt"`
	Kind      string    `json:"credentialKind"`
}

func mintKey[G Grant](ctx context.Context, client *ablo.Client, grant G) (key, error) {
	if user, ok := any(grant).(ablo.NewEphemeralKey); ok {
		minted, err := client.Credentials.MintEphemeral(ctx, user)
		return key{minted.Token.Reveal(), minted.ExpiresAt.UTC(), "ephemeral"}, err
	}
	agent, _ := any(grant).(ablo.NewCapability) // Grant has no third type
	minted, err := client.Credentials.Mint(ctx, agent)
	return key{minted.Token.Reveal(), minted.ExpiresAt.UTC(), "restricted"}, err
}

func fail(w http.ResponseWriter, r *http.Request, status int, err error) {
	if r.Context().Err() == nil { // a browser that left is no fault
		slog.ErrorContext(r.Context(), "session: no key was issued", "error", err)
	}
	// Guess: the browser client goes by the status here. No code is published for this case.
	refuse(w, status, "internal_error", "No key could be issued.")
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, map[string]map[string]string{"error": {"code": code, "message": message}})
}

func reply[B any](w http.ResponseWriter, status int, body B) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only when the browser has gone
}
