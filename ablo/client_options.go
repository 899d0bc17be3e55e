package ablo

import (
	"log/slog"
	"net/http"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Option configures a [Client].
type Option func(*settings) error

type settings struct {
	pipeline.Config
	exclusiveKey bool
	holders      *lease.Holders // shared by a client and all derived from it
}

// RetryPolicy bounds the attempts of one call. See [surewrite.RetryPolicy] for its fields.
type RetryPolicy = surewrite.RetryPolicy

// WithAPIKey sets the key. Space around it is dropped. An empty key is an
// error and never falls back to ABLO_API_KEY.
func WithAPIKey(key string) Option {
	return func(s *settings) error { return s.SetAPIKey(key) }
}

// WithBaseURL sets the server: an origin, perhaps with a path prefix, with or
// without the final /api. It must use https unless it is on loopback.
func WithBaseURL(url string) Option {
	return func(s *settings) error { return s.SetBaseURL(url) }
}

// WithPlainHTTP allows an http:// server beyond loopback, for a private
// network on which the API key may travel unencrypted.
func WithPlainHTTP() Option {
	return func(s *settings) error {
		s.AllowHTTP = true
		return nil
	}
}

// WithHTTPClient sends through c, but follows no redirect. Its transport must
// not retry: an attempt that the SDK cannot see may hide an applied write.
func WithHTTPClient(c *http.Client) Option {
	return func(s *settings) error { return s.SetHTTPClient(c) }
}

// WithLogger logs each retry and its reason. By default nothing is logged.
func WithLogger(l *slog.Logger) Option {
	return func(s *settings) error { return s.SetLogger(l) }
}

// WithRetry replaces the retry policy.
func WithRetry(p RetryPolicy) Option {
	return func(s *settings) error { return s.SetRetry(p) }
}

// WithMaxReplyBytes sets the size above which a reply is refused with
// [ErrReplyTooLarge]. The default is 64 MiB.
func WithMaxReplyBytes(n int64) Option {
	return func(s *settings) error { return s.SetMaxReplyBytes(n) }
}

// WithExclusiveKey is your word that nothing else claims rows under this key:
// no other process, and no other client but those derived by [Client.With].
// Claims are then held under the key itself and none is minted, which lets
// keys other than sk_ claim. Ablo grants a row to every caller of one key at
// once, so a broken word means two holders.
//
// The word is given for one key: With and another key needs it again.
func WithExclusiveKey() Option {
	return func(s *settings) error {
		s.exclusiveKey = true
		return nil
	}
}
