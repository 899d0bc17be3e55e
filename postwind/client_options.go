package postwind

import (
	"log/slog"
	"net/http"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Option configures a [Client].
type Option func(*pipeline.Config) error

// RetryPolicy bounds the attempts of one call. It is [surewrite.RetryPolicy],
// so one value serves both clients. A zero field means its default:
//
//	MaxAttempts    int           // 14, counting the first; 1 turns retries off
//	MinWait        time.Duration // 100 ms, the first wait
//	MaxWait        time.Duration // 1 minute; a longer Retry-After ends the call
//	AttemptTimeout time.Duration // 30 s for one attempt, reply body included
type RetryPolicy = surewrite.RetryPolicy

// WithAPIKey sets the key. An empty one is an error, and never falls back to POSTWIND_KEY.
func WithAPIKey(key string) Option { return func(c *pipeline.Config) error { return c.SetAPIKey(key) } }

// WithBaseURL sets the server: an origin, perhaps with a path prefix. It must
// use https unless it is on loopback.
func WithBaseURL(url string) Option {
	return func(c *pipeline.Config) error { return c.SetBaseURL(url) }
}

// WithPlainHTTP allows an http:// server beyond loopback, for a private
// network on which the API key may travel unencrypted.
func WithPlainHTTP() Option { return func(c *pipeline.Config) error { c.AllowHTTP = true; return nil } }

// WithHTTPClient sends through client, whose transport must not retry. No redirect is followed.
func WithHTTPClient(client *http.Client) Option {
	return func(c *pipeline.Config) error { return c.SetHTTPClient(client) }
}

// WithLogger logs what an [Observer] sees: failures and retries from the info
// level up, and the rest at debug. By default nothing is logged.
func WithLogger(l *slog.Logger) Option {
	return func(c *pipeline.Config) error { return c.SetLogger(l) }
}

// WithRetry replaces the retry policy.
func WithRetry(p RetryPolicy) Option { return func(c *pipeline.Config) error { return c.SetRetry(p) } }

// WithMaxReplyBytes sets the size, 64 MiB by default, above which a reply gives [ErrReplyTooLarge].
func WithMaxReplyBytes(n int64) Option {
	return func(c *pipeline.Config) error { return c.SetMaxReplyBytes(n) }
}
