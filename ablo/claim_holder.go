package ablo

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/header"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	exclusionAdvice = "use an sk_ key, or give each process a key of its own and pass WithExclusiveKey"
	// defaultPollBudget is in requests a second, for a server that advertises no limit.
	defaultPollBudget = 10
)

// holder is what the clients of one key share in order to hold claims.
type holder struct {
	participant pipeline.Credential
	minted      atomic.Bool // participant has been used
	lines       lines
	polls       *rate.Limiter
	// Each participant's leases are renewed apart: the minted one's, and an exclusive key's own.
	mintedLeases, ownLeases keeper
}

func newHolder(pipe *pipeline.Pipeline) *holder {
	participant := mintedParticipant(pipe, exclusionAdvice, func(api.Authority) {})
	return &holder{participant: participant, polls: rate.NewLimiter(pollPace(defaultPollBudget))}
}

// pollPace spends a budget of requests a second. The burst makes the first
// polls of a wait quick, and the rate leaves room for it in any two seconds.
func pollPace(budget float64) (rate.Limit, int) {
	return rate.Limit(0.8 * budget), max(1, int(0.4*budget))
}

// claimant returns the client under which c holds claims, and the keeper of its leases.
func (c *Client) claimant(ctx context.Context) (*Client, *keeper, error) {
	h := c.holder()
	if c.settings.exclusiveKey {
		return c, &h.ownLeases, nil
	}
	switch secret, err := c.settings.Credential.HasPrefix(ctx, "sk_"); {
	case err != nil:
		return nil, nil, prefixed(err)
	case !secret:
		return nil, nil, invalid(errors.New("a claim under this key would not keep out the key's other users: " + exclusionAdvice))
	}
	h.minted.Store(true)
	return via(c.pipe.As(h.participant)), &h.mintedLeases, nil
}

// learnLimit keeps polling within a fifth of the rate limit that a reply advertises.
func (h *holder) learnLimit(result pipeline.Result) {
	if limit, ok := header.ParseRateLimit(result.Header, time.Now()); ok && limit.Limit > 0 && limit.Window > 0 {
		pace, burst := pollPace(float64(limit.Limit) / limit.Window.Seconds() / 5)
		h.polls.SetLimit(pace)
		h.polls.SetBurst(burst)
	}
}
