package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/surewrite/surewrite/internal/relay"
)

// earlyRenewalTimeout bounds a renewal that nobody waits for.
const earlyRenewalTimeout = 15 * time.Second

// Source obtains a key and says when, on the local clock, it expires. A zero time means never.
type Source func(ctx context.Context) (key string, expires time.Time, err error)

// Renewing returns a credential that asks source on first use, after two
// thirds of a key's life, and when the server calls the key expired. There is
// one renewal at a time, and callers wait for it only if they have no live key.
//
// A panic in source is raised in every caller who waits for that renewal, or,
// if nobody does, in the next one to need a key.
func Renewing(source Source) Credential {
	credential := Credential{header: (&renewer{source: source}).header}
	_, _ = rand.Read(credential.identity[:]) // never fails
	return credential
}

type renewer struct {
	source Source

	mu               sync.Mutex
	authorization    string
	renewAt, expires time.Time
	running          *renewal
	unraised         error // the panic of a renewal that nobody waited for
}

// renewal is one call of the source, which serves every caller and so has the context of none.
type renewal struct {
	done          chan struct{}
	cancel        context.CancelFunc
	waiters       int
	authorization string
	err, panicked error
}

func (r *renewer) header(ctx context.Context, expired string) (string, error) {
	r.mu.Lock()
	if unraised := r.unraised; unraised != nil {
		r.unraised = nil
		r.mu.Unlock()
		relay.Raise(unraised)
	}
	now := time.Now()
	if r.authorization == expired || !r.expires.IsZero() && !now.Before(r.expires) {
		r.authorization = ""
	}
	if live := r.authorization; live != "" {
		if r.running == nil && !r.expires.IsZero() && !now.Before(r.renewAt) {
			r.renewAt = now.Add(r.expires.Sub(now) / 8) // when to try again, should this one fail
			r.start(context.WithTimeout(context.Background(), earlyRenewalTimeout))
		}
		r.mu.Unlock()
		return live, nil
	}
	if r.running == nil {
		r.start(context.WithCancel(context.Background()))
	}
	running := r.running
	running.waiters++
	r.mu.Unlock()

	select {
	case <-running.done:
		relay.Raise(running.panicked)
		return running.authorization, running.err
	case <-ctx.Done():
		r.mu.Lock()
		defer r.mu.Unlock()
		running.waiters--
		if running.waiters == 0 && r.running == running {
			running.cancel()
			r.running = nil
		}
		return "", ContextError(ctx)
	}
}

func (r *renewer) start(ctx context.Context, cancel context.CancelFunc) {
	running := &renewal{done: make(chan struct{}), cancel: cancel}
	r.running = running
	go func() {
		defer close(running.done)
		defer cancel()
		var (
			key     string
			expires time.Time
		)
		err := relay.Catch(func() (err error) {
			key, expires, err = r.source(ctx)
			return err
		})
		if err == nil {
			running.authorization, err = authorizationFor(key)
		}
		if err != nil {
			running.err = fmt.Errorf("get a credential: %w", apart{err})
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if relay.IsPanic(err) {
			running.panicked = err
			if running.waiters == 0 {
				r.unraised = err
			}
		}
		if r.running != running { // every waiter gave up, and a newer renewal may have begun
			return
		}
		r.running = nil
		if err == nil {
			r.authorization, r.expires, r.renewAt = running.authorization, expires, expires.Add(-time.Until(expires)/3)
		}
	}()
}
