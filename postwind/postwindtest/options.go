package postwindtest

import "time"

// An Option configures a [Server].
type Option func(*config)

type config struct {
	seed       uint64
	keys       []string // nil accepts any
	rateLimit  int
	rateWindow time.Duration
	writeTime  time.Duration
}

// WithSeed seeds ids, issued API keys and the faults that strike by chance. The default is 1.
func WithSeed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// WithKeys makes the server answer 401 to API keys other than these, [APIKey] and those it issues.
func WithKeys(keys ...string) Option {
	return func(c *config) { c.keys = append(append(c.keys, keys...), APIKey) }
}

// WithRateLimit allows each API key so many requests in a window, then answers
// 429 with Retry-After. By default, or with no window, there is no limit.
func WithRateLimit(requests int, window time.Duration) Option {
	return func(c *config) { c.rateLimit, c.rateWindow = requests, window }
}

// WithSlowWrites makes each request other than GET and HEAD run for d before it
// has its effect. It holds its idempotency key meanwhile, and goes on if its caller hangs up.
func WithSlowWrites(d time.Duration) Option { return func(c *config) { c.writeTime = d } }
