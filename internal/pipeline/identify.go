package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
)

// A server scopes idempotency keys to the caller. A write that went out again as another caller
// would be applied twice, so a credential whose key changes must know whom each key acts as.

// errOtherCaller refuses a key from a source whose earlier keys were another caller's.
var errOtherCaller = errors.New("the credential source gave a key of another participant than before, " +
	"under which a repeated write would apply twice: mint every key with the same ParticipantID or UserID")

// Identify asks the server whom p's key acts as.
type Identify func(ctx context.Context, p *Pipeline) (caller string, result Result, err error)

// OfCaller returns c for a source that itself makes sure that all of its keys act as name().
func (c Credential) OfCaller(name func() string) Credential {
	c.caller = func(context.Context, *Pipeline, string) (string, error) { return name(), nil }
	return c
}

// OfOneCaller returns c with a check that each key acts as the first one did. It is
// made once for a key, before the first request whose meaning depends on the caller.
func (c Credential) OfOneCaller(identify Identify) Credential {
	c.caller = (&callerCheck{identify: identify, turn: make(chan struct{}, 1)}).callerOf
	return c
}

type callerCheck struct {
	identify Identify
	turn     chan struct{} // a lock that a context can give up on
	first    string        // the caller of the first key
	passed   [2]string     // the latest keys of that caller, which overlap during a renewal
}

// unusableKey marks a failure that another key from the source may cure.
type unusableKey struct{ error }

func (e unusableKey) Unwrap() error { return e.error }

func (c *callerCheck) callerOf(ctx context.Context, p *Pipeline, authorization string) (string, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return "", ContextError(ctx)
	}
	if authorization == c.passed[0] || authorization == c.passed[1] {
		return c.first, nil
	}
	caller, result, err := c.identify(ctx, p.As(fixed(authorization, p.config.Credential.identity)))
	if err != nil {
		err = fmt.Errorf("ask whose key the credential source gave: %w", apart{err})
		if result.Status == http.StatusUnauthorized {
			err = unusableKey{err}
		}
		return "", err
	}
	if c.first = cmp.Or(c.first, caller); caller != c.first {
		return "", unusableKey{Invalid(errOtherCaller)}
	}
	c.passed = [2]string{authorization, c.passed[0]}
	return caller, nil
}

// authorizeAsCaller returns a key and whom it acts as. Of a fixed key, only the key itself is known.
func (p *Pipeline) authorizeAsCaller(ctx context.Context, expired string) (authorization, caller string, err error) {
	credential := p.config.Credential
	for renewed := false; ; renewed = true {
		authorization, err = credential.header(ctx, expired)
		if err != nil || credential.caller == nil {
			return authorization, authorization, err
		}
		caller, err = credential.caller(ctx, p, authorization)
		if _, unusable := errors.AsType[unusableKey](err); !unusable || renewed {
			return authorization, caller, err
		}
		expired = authorization
	}
}

// CallerDigest identifies whom p acts as, alike in every process, and reveals no key.
func (p *Pipeline) CallerDigest(ctx context.Context) (string, error) {
	_, caller, err := p.authorizeAsCaller(ctx, "")
	return digestOf(caller), err
}

type writeCheck struct {
	name string
	run  func(context.Context) error
}

// CheckingWrites returns a pipeline that sends nothing but reads while check fails, under any
// credential. check refuses with [Invalid]. Checks with the same name must ask for the same.
func (p *Pipeline) CheckingWrites(name string, check func(context.Context) error) *Pipeline {
	checking := *p
	checking.writeCheck = writeCheck{name, check}
	return &checking
}

func (r *run) checkWrite(ctx context.Context) error {
	// The route decides, since a claim or a mint is retried as a read is.
	if r.writeCheck.run == nil || r.kindOf(r.call.HTTP) == Read {
		return nil
	}
	err := r.writeCheck.run(ctx)
	if err != nil && !errors.Is(err, ErrInvalid) {
		return apart{err}
	}
	return err
}

// authorize returns the key for the next attempt.
func (r *run) authorize(ctx context.Context, expired string) (authorization string, err error) {
	if err := r.checkWrite(ctx); err != nil {
		return "", err
	}
	readsOwn := r.service.IsCallersOwn != nil && r.service.IsCallersOwn(r.routeOf(r.call.HTTP))
	if r.kind != Keyed && !readsOwn {
		return r.config.Credential.header(ctx, expired)
	}
	authorization, caller, err := r.authorizeAsCaller(ctx, expired)
	if err != nil {
		return "", err
	}
	r.sentAs = caller
	return authorization, r.checkSameCaller(authorization)
}
