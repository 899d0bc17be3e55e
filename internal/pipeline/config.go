package pipeline

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/surewrite/surewrite"
)

const defaultMaxReplyBytes = 64 << 20

// Service holds the facts about one API that the pipeline needs.
type Service struct {
	Name           string // prefixes errors and log lines
	KeyEnv, URLEnv string
	DefaultURL     string // empty if the API has no hosted address
	MaxKeyLength   int
	KeyWindow      time.Duration // how long the server remembers an idempotency key
	Policy         Policy
	// IsCallersOwn, if set, reports whether a route shows only the caller's own writes.
	IsCallersOwn func(route string) bool
	Telemetry
}

// Config collects a client's options. Its setters check their input.
type Config struct {
	Credential    Credential
	AllowHTTP     bool // accept plain HTTP beyond loopback
	base          *url.URL
	client        *http.Client
	logger        *slog.Logger
	observer      *surewrite.Observer
	retry         RetryPolicy
	maxReplyBytes int64
	pacers        *PerKey[pacer] // shared by a client and all derived from it
}

// Settings is equal for pipelines of one caller that would send a request in the same way.
type Settings struct {
	client        *http.Client
	logger        *slog.Logger
	observer      *surewrite.Observer
	retry         RetryPolicy
	maxReplyBytes int64
}

// Settings returns those in force.
func (p *Pipeline) Settings() Settings {
	return Settings{p.config.client, p.config.logger, p.config.observer, p.config.retry, p.config.maxReplyBytes}
}

// SetAPIKey makes key the credential.
func (c *Config) SetAPIKey(key string) (err error) {
	c.Credential, err = FixedKey(key)
	return err
}

// SetBaseURL takes an origin with an optional path prefix. Errors never quote
// it, since a key or a password may have been pasted there.
func (c *Config) SetBaseURL(raw string) error {
	raw = trimPasted(raw)
	if raw == "" {
		return errors.New("the base URL is empty")
	}
	if !strings.Contains(raw, "://") {
		raw = "https://" + raw
	}
	base, err := url.Parse(raw)
	switch {
	case err != nil || base.Hostname() == "":
		return errors.New("the base URL is not a URL such as https://api.example.com")
	case base.Scheme != "https" && base.Scheme != "http":
		return fmt.Errorf("the base URL must use https, not %s", base.Scheme)
	case base.User != nil:
		return errors.New("the base URL must not hold a user name or password")
	case strings.ContainsAny(raw, "?#"):
		return errors.New("the base URL must not have a query or a fragment")
	}
	// net/http bypasses the proxy only for lower-case "localhost", and a proxy would see the key.
	if name := base.Hostname(); strings.EqualFold(name, "localhost") {
		base.Host = "localhost" + strings.TrimPrefix(base.Host, name)
	}
	c.base = base
	return nil
}

// SetHTTPClient sends through client as it is at each attempt, so that a mock
// installed later is obeyed. No redirect is followed.
func (c *Config) SetHTTPClient(client *http.Client) error {
	if client == nil {
		return errors.New("the HTTP client is nil")
	}
	c.client = client
	return nil
}

// SetLogger sets where observations are logged; nil logs nothing.
func (c *Config) SetLogger(logger *slog.Logger) error {
	c.logger = logger
	return nil
}

// SetObserver replaces the observer. One without functions observes nothing.
func (c *Config) SetObserver(observer surewrite.Observer) error {
	c.observer = nil
	if observer.Begin != nil || observer.Observe != nil {
		c.observer = &observer
	}
	return nil
}

// SetRetry replaces the retry policy.
func (c *Config) SetRetry(policy RetryPolicy) error {
	c.retry = policy
	return checkRetry(policy)
}

// SetMaxReplyBytes sets the size above which a reply is refused.
func (c *Config) SetMaxReplyBytes(n int64) error {
	if n <= 0 {
		return fmt.Errorf("the reply size limit must be above zero, not %d", n)
	}
	c.maxReplyBytes = min(n, 1<<62) // leaves room to read one byte past it
	return nil
}
