package ablo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/internal/pipeline"
)

type (
	// Secret is a minted key. It prints, logs and encodes as "[redacted]", and
	// only its Reveal method gives the text.
	Secret = surewrite.Secret
	// Capability is a minted rk_ key: Token, CapabilityID, ExpiresAt and the
	// Scope that was granted, which may differ from what was asked for.
	Capability = api.Capability
	// RotatedCapability is a capability's successor, with a new Token and
	// CapabilityID. RotatedFrom says when the old key ends.
	RotatedCapability = api.RotatedCapability
	// Revocation has the ID of a revoked key and the number of ActiveSessionsClosed.
	Revocation = api.CapabilityRevocation
	// EphemeralKey is a minted ek_ key for one end user: Token, ID, ExpiresAt,
	// ParticipantID, Operations and SyncGroups.
	EphemeralKey = api.EphemeralKey
)

const (
	lostMintAdvice     = "a key may have been minted, but its secret cannot be fetched: mint another, and the lost one runs out unused"
	lostRotationAdvice = "the old key may now be in its grace period, and its successor's secret cannot be fetched: " +
		"mint a new capability for the same participant, then revoke the old one"
)

// Credentials mints, inspects, rotates and revokes keys. It needs an sk_ key.
//
// These routes take no idempotency key. A mint or rotation that may have run
// is never resent: it ends in [ErrOutcomeUnknown], whose text says how to go on.
// Only a mint under the context of a [WithCredentialSource] is made again.
type Credentials struct{ client *Client }

// Mint makes a restricted key for an agent or a system.
func (s Credentials) Mint(ctx context.Context, capability NewCapability, opts ...CallOption) (Capability, error) {
	o := collect(opts)
	o.Harmless = mint.Repeats(ctx)
	body, err := capability.wire()
	o.Refuse(err)
	req := built(api.NewMintCapabilityRequest(s.client.pipe.Server(), body))
	return issue(ctx, s.client, req, &o, lostMintAdvice, func(c *Capability) Secret { return c.Token })
}

// MintEphemeral makes a short-lived key for one end user. To renew it, mint another.
func (s Credentials) MintEphemeral(ctx context.Context, key NewEphemeralKey, opts ...CallOption) (EphemeralKey, error) {
	o := collect(opts)
	o.Harmless = mint.Repeats(ctx)
	body, err := key.wire()
	o.Refuse(err)
	req := built(api.NewMintEphemeralKeyRequest(s.client.pipe.Server(), body))
	return issue(ctx, s.client, req, &o, lostMintAdvice, func(k *EphemeralKey) Secret { return k.Token })
}

// Get returns what the server says of a capability. Ablo publishes no shape for it.
func (s Credentials) Get(ctx context.Context, capabilityID string, opts ...CallOption) (Fields, error) {
	o := collect(opts)
	req := built(api.NewGetCapabilityRequest(s.client.pipe.Server(), capabilityID)).Checking("capability id", capabilityID)
	info, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(f *Fields) bool { return len(*f) > 0 })
	return info, err
}

// Rotate replaces a capability with a new key for the same grant.
func (s Credentials) Rotate(ctx context.Context, capabilityID string, rotation Rotation, opts ...CallOption) (RotatedCapability, error) {
	o := collect(opts)
	body, err := rotation.wire()
	o.Refuse(err)
	req := built(api.NewRotateCapabilityRequest(s.client.pipe.Server(), capabilityID, body)).Checking("capability id", capabilityID)
	return issue(ctx, s.client, req, &o, lostRotationAdvice, func(c *RotatedCapability) Secret { return c.Token })
}

// Revoke ends a capability or an ephemeral key at once, given its id.
func (s Credentials) Revoke(ctx context.Context, id string, opts ...CallOption) (Revocation, error) {
	o := collect(opts)
	req := built(api.NewRevokeCapabilityRequest(s.client.pipe.Server(), id)).Checking("capability id", id)
	revocation, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(r *Revocation) bool { return r.Deleted })
	return revocation, err
}

// issue sends a request for a secret that is shown once, and adds advice to an unknown outcome.
func issue[R any](ctx context.Context, c *Client, req request, o *options, advice string, secretOf func(*R) Secret) (R, error) {
	reply, _, err := fetch(ctx, c.pipe, req, &o.Options, func(r *R) bool { return secretOf(r).Reveal() != "" })
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		pipeline.Advise(unknown, advice)
	}
	return reply, err
}

// keySeconds rounds down, so that no key lasts longer than was asked. Zero stays zero.
func keySeconds(what string, d time.Duration) (int64, error) {
	if d != 0 && d < time.Second {
		return 0, fmt.Errorf("the %s must be at least a second, not %v", what, d)
	}
	return int64(d / time.Second), nil
}

// sourceTimeout frees a client from a stuck source, which callers who overlap would otherwise wait on for good.
const sourceTimeout = time.Minute

// WithCredentialSource takes keys from source in place of a fixed one. source
// returns a key and when it expires on the local clock; a zero time means
// never. It is asked on first use, after two thirds of a key's life, and once
// in a call whose key the server finds expired. One renewal serves every
// goroutine. source must honour its context, which lasts a minute at most, and
// must not call the client that it serves. If it panics, so do the calls that
// wait for it, or else the next call. Clients that are given the same Option
// value share its keys.
//
// Ablo scopes idempotency keys and claims to the participant, so every key
// from one source must be for the same participant: mint with a fixed
// ParticipantID or UserID.
// The client asks Ablo whose each key is before it writes under it. If that is
// another participant than before, writes give [ErrInvalid] and are not sent.
func WithCredentialSource(source func(ctx context.Context) (key string, expires time.Time, err error)) Option {
	// Made once, so that every client that is given this option is the same caller.
	credential := pipeline.Renewing(supervised(source)).OfOneCaller(identify)
	return func(s *settings) error {
		if source == nil {
			return errors.New("the credential source is nil")
		}
		s.Credential = credential
		return nil
	}
}

// supervised bounds each call of source, and marks its failures.
func supervised(source pipeline.Source) pipeline.Source {
	return func(ctx context.Context) (string, time.Time, error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		key, expires, err := source(mint.Repeating(ctx))
		if err == nil {
			_, err = pipeline.FixedKey(key)
		} else if ctx.Err() != nil {
			err = fmt.Errorf("no key within %v: %w", sourceTimeout, err)
		}
		if err != nil {
			return "", time.Time{}, feed.CredentialError{Err: err}
		}
		return key, expires, nil
	}
}

// Identity is who a key acts as: ParticipantKind and ParticipantID, its
// organization (AccountScope), ProjectID, BranchID, SyncGroups and Authority.
type Identity = api.Identity

// Identity returns who the client acts as outside its claims and streams. Any kind of key may ask.
func (c *Client) Identity(ctx context.Context, opts ...CallOption) (Identity, error) {
	o := collect(opts)
	who, _, err := fetchIdentity(ctx, c.pipe, &o.Options)
	return who, err
}

func fetchIdentity(ctx context.Context, pipe *pipeline.Pipeline, o *pipeline.Options) (Identity, pipeline.Result, error) {
	// Guess: this route, which Ablo's OpenAPI document lacks, answers with the members of a key's scope.
	req := built(api.NewGetIdentityRequest(pipe.Server()))
	return fetch(ctx, pipe, req, o, func(i *Identity) bool { return i.ParticipantKind != "" })
}

// identify names the owner of the idempotency keys that pipe sends. Stored outcomes hold a digest of the name.
func identify(ctx context.Context, pipe *pipeline.Pipeline) (string, pipeline.Result, error) {
	who, result, err := fetchIdentity(ctx, pipe, &pipeline.Options{Prompt: true})
	return fmt.Sprintf("%q %q %q %q", who.AccountScope, who.BranchID, who.ParticipantKind, who.ParticipantID), result, err
}
