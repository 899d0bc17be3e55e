package postwind

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/postwind/api"
)

// maxKeyCreations bounds how often a key whose secret was lost is replaced.
const maxKeyCreations = 5

// NewAPIKey describes an API key to create. The shape is inferred.
type NewAPIKey struct {
	Name string `json:"name,omitempty"`
}

type (
	// APIKey is a new API key: ID, Name, and Key, which is a [Secret].
	APIKey = api.APIKey
	// Secret prints, logs and encodes as "[redacted]". Its Reveal method returns the text.
	Secret = surewrite.Secret
)

// LostSecretError reports an API key that exists, but whose secret this call
// did not get. Postwind shows a secret once, and its replays lack it.
// [Client.Call] and [Client.Do] give it for such a replay on a path that ends in "keys", and revoke
// nothing.
type LostSecretError struct {
	// ID names the key for [APIKeys.Revoke]. Revoke it unless an earlier run has the secret.
	ID string
	// Err is why it could not be revoked, if that was tried.
	Err error
}

// Error says which key is left, and what to do.
func (e *LostSecretError) Error() string {
	text := fmt.Sprintf("postwind: API key %q was created, but its secret is not in the reply: "+
		"unless an earlier run has it, revoke the key and create another under a new idempotency key", e.ID)
	if e.Err != nil {
		text += fmt.Sprintf(" (revoking it failed: %v)", e.Err)
	}
	return text
}

// APIKeys creates and revokes API keys.
type APIKeys struct{ pipe *pipeline.Pipeline }

// Create issues an API key. The route is inferred: POST /api/v1/projects/{projectID}/api-keys.
//
// If the reply with the secret is lost, nobody has it, so Create revokes that
// key and makes another. Under your own [IdempotencyKey] an earlier run may be
// using the key, so nothing is revoked and the error is a [*LostSecretError].
//
// If a lost attempt may have left a key behind, Create reads the project's keys
// (inferred: GET on the same path). Another of the same name, or a failure to
// read them, gives the new key, with its secret, and a [*DuplicateError].
func (s APIKeys) Create(ctx context.Context, projectID string, key NewAPIKey, opts ...WriteOption) (APIKey, error) {
	o := collect(opts)
	o.Refuse(checkName(key.Name))
	if capture := o.Capture; capture != nil {
		extraRuns := 0 // of earlier creations, beyond the one that was revoked
		o.Capture = func(r pipeline.Result) {
			r.Runs += extraRuns
			extraRuns = max(r.Runs-2, 0) // a replay counts as a run
			capture(r)
		}
	}
	// A creation that may have run twice leaves a key that no revocation reached.
	mayHaveStray := false
	var revoked []string
	failed := func(err error) (APIKey, error) {
		if !mayHaveStray || OutcomeOf(err) != NotApplied {
			return APIKey{}, err
		}
		unknown := &UnknownOutcomeError{Err: err}
		pipeline.Advise(unknown, "a lost attempt may have left an API key whose secret nobody has: revoke any of this name, and create it anew")
		return APIKey{}, unknown
	}
	for range maxKeyCreations {
		req := pipeline.Built(api.NewCreateAPIKeyRequest(s.pipe.Server(), projectID, nil, api.NewAPIKey(key))).Checking("project id", projectID)
		created, result, err := pipeline.Fetch(ctx, s.pipe, req, o, func(k *APIKey) bool { return k.ID != "" })
		if err != nil {
			return failed(err)
		}
		mayHaveStray = mayHaveStray || mayBeDuplicate(result)
		if created.Key.Reveal() != "" {
			if !mayHaveStray {
				return created, nil
			}
			return created, checkForTwins(s.all(ctx, projectID), named{ID: created.ID, Name: cmp.Or(created.Name, key.Name)}, revoked...)
		}
		// With no lost attempt this is no replay, and another creation would end alike.
		if o.Key != "" || !result.Doubted {
			return APIKey{}, &LostSecretError{ID: created.ID}
		}
		if err := s.Revoke(ctx, projectID, created.ID); err != nil {
			return APIKey{}, &LostSecretError{ID: created.ID, Err: err}
		}
		revoked = append(revoked, created.ID)
	}
	return failed(errors.New("postwind: the secret of every new API key was lost on the way; all of them were revoked"))
}

func (s APIKeys) all(ctx context.Context, projectID string) iter.Seq2[named, error] {
	req := pipeline.Built(api.NewListAPIKeysRequest(s.pipe.Server(), projectID))
	return readListing(ctx, s.pipe, uncached(req), new(pipeline.Options))
}

// Revoke withdraws an API key. The route is inferred: DELETE /api/v1/projects/{projectID}/api-keys/{id}.
func (s APIKeys) Revoke(ctx context.Context, projectID, id string, opts ...WriteOption) error {
	req := pipeline.Built(api.NewRevokeAPIKeyRequest(s.pipe.Server(), projectID, id))
	_, err := act[json.RawMessage](ctx, s.pipe, req.Checking("project id", projectID).Checking("API key id", id), collect(opts))
	return err
}

// lostSecretIn recognises the replay of an API key's creation on a route that is not ours.
func lostSecretIn(route *url.URL, reply pipeline.Reply) *LostSecretError {
	aboutKeys := strings.HasSuffix(strings.ToLower(strings.TrimSuffix(route.Path, "/")), "keys") ||
		strings.Contains(reply.Header.Get("Cache-Control"), "no-store")
	if !isReplay(reply.Header) || !aboutKeys {
		return nil
	}
	var created struct{ ID, Key json.RawMessage }
	if json.Unmarshal(reply.Body, &created) != nil || string(created.Key) != "null" {
		return nil
	}
	return &LostSecretError{ID: strings.Trim(string(created.ID), `"`)}
}
