package ablo

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/internal/header"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	exclusionAdvice = "use an sk_ key, or give each process a key of its own and pass WithExclusiveKey"
	// defaultPollBudget is in requests a second, for a server that advertises no limit.
	defaultPollBudget = 10
)

// keyClaims is what all clients of one key share, so that their claims exclude each other.
type keyClaims struct {
	lines lines
	polls *rate.Limiter
	self  keyIdentity
}

// holder holds the claims of one key that go through one HTTP client. It has
// participants of its own, so that none is minted or renewed through another.
type holder struct {
	*keyClaims
	identities identities
}

// holders finds the holder of each client in a family.
type holders struct {
	byKey        pipeline.PerKey[keyClaims]
	byHTTPClient pipeline.PerKey[holder]
}

func (hs *holders) of(pipe *pipeline.Pipeline) *holder {
	shared := hs.byKey.For(pipe, newKeyClaims)
	return hs.byHTTPClient.ForHTTPClient(pipe, func() *holder {
		return &holder{keyClaims: shared, identities: identities{pipe: pipe, keyIdentity: &shared.self}}
	})
}

func newKeyClaims() *keyClaims {
	return &keyClaims{
		polls: rate.NewLimiter(pollPace(defaultPollBudget)),
		self:  keyIdentity{own: identity{unsure: map[rowKey]time.Time{}}},
	}
}

// pollPace spends a budget of requests a second. The burst makes the first
// polls of a wait quick, and the rate leaves room for it in any two seconds.
func pollPace(budget float64) (rate.Limit, int) {
	return rate.Limit(0.8 * budget), max(1, int(0.4*budget))
}

// checkExclusion refuses a client whose claims would not exclude.
func (c *Client) checkExclusion(ctx context.Context) error {
	if c.settings.exclusiveKey {
		return nil
	}
	switch secret, err := c.settings.Credential.HasPrefix(ctx, "sk_"); {
	case err != nil:
		return prefixed(err)
	case !secret:
		return invalid(errors.New("a claim under this key would not keep out the key's other users: " + exclusionAdvice))
	}
	return nil
}

// hasClaimed reports whether c holds or awaits a claim that its own writes would run into.
// A participant's client has no holder, since its writes are the claim's.
func (c *Client) hasClaimed(row rowKey) bool {
	return c.holder != nil && !c.settings.exclusiveKey && c.holder().lines.has(row)
}

// newLease returns a lease that is yet to be asked for, under the participant that is to hold it.
func (c *Client) newLease(ctx context.Context, turn *turn, model string, o claimOptions) *lease {
	h := c.holder()
	l := &lease{
		client: c, holder: h, keeper: &h.identities.own.leases, turn: turn,
		model: model, rowID: turn.row.id, ttl: o.ttl, noHeartbeat: o.noHeartbeat, onLoss: o.onLoss,
	}
	if !c.settings.exclusiveKey {
		preferred, _ := ctx.Value(preferredIdentity{h}).(*identity)
		l.identity = h.identities.forRows(preferred, turn.row)
		l.client, l.keeper = via(c.pipe.As(l.identity.credential)), &l.identity.leases
	}
	return l
}

// learnLimit keeps polling within a fifth of the rate limit that a reply advertises.
func (h *holder) learnLimit(result pipeline.Result) {
	if limit, ok := header.ParseRateLimit(result.Header, time.Now()); ok && limit.Limit > 0 && limit.Window > 0 {
		pace, burst := pollPace(float64(limit.Limit) / limit.Window.Seconds() / 5)
		h.polls.SetLimit(pace)
		h.polls.SetBurst(burst)
	}
}
