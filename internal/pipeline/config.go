package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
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
}

// Config collects a client's options. Its setters check their input.
type Config struct {
	Credential    Credential
	AllowHTTP     bool // accept plain HTTP beyond loopback
	base          *url.URL
	client        *http.Client
	logger        *slog.Logger
	retry         RetryPolicy
	maxReplyBytes int64
	pacers        *PerKey[pacer] // shared by a client and all derived from it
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
	c.base = base
	return nil
}

// SetHTTPClient sends through a copy of client that follows no redirect.
func (c *Config) SetHTTPClient(client *http.Client) error {
	if client == nil {
		return errors.New("the HTTP client is nil")
	}
	c.client = withoutRedirects(*client)
	return nil
}

// SetLogger sets where retries are logged; nil logs nothing.
func (c *Config) SetLogger(logger *slog.Logger) error {
	c.logger = logger
	return nil
}

// SetRetry replaces the retry policy.
func (c *Config) SetRetry(policy RetryPolicy) error {
	c.retry = policy
	return policy.check()
}

// SetMaxReplyBytes sets the size above which a reply is refused.
func (c *Config) SetMaxReplyBytes(n int64) error {
	if n <= 0 {
		return fmt.Errorf("the reply size limit must be above zero, not %d", n)
	}
	c.maxReplyBytes = min(n, 1<<62) // leaves room to read one byte past it
	return nil
}

// Pipeline sends the calls of one client. It is safe for concurrent use.
type Pipeline struct {
	service *Service
	config  Config
	server  string
	root    string // the escaped path of server
	pacer   *pacer
}

// New fills what config leaves unset from the environment and the defaults.
func New(service *Service, config Config) (*Pipeline, error) {
	if config.Credential.header == nil {
		key := os.Getenv(service.KeyEnv)
		if key == "" {
			return nil, fmt.Errorf("no API key: set %s or pass WithAPIKey", service.KeyEnv)
		}
		if err := config.SetAPIKey(key); err != nil {
			return nil, fmt.Errorf("%s: %w", service.KeyEnv, err)
		}
	}
	if config.base == nil {
		raw := cmp.Or(os.Getenv(service.URLEnv), service.DefaultURL)
		if raw == "" {
			return nil, fmt.Errorf("no base URL: set %s or pass WithBaseURL", service.URLEnv)
		}
		if err := config.SetBaseURL(raw); err != nil {
			return nil, fmt.Errorf("%s: %w", service.URLEnv, err)
		}
	}
	if config.base.Scheme == "http" && !config.AllowHTTP && !isLoopback(config.base.Hostname()) {
		return nil, fmt.Errorf("the base URL would send the API key to %s unencrypted: use https", config.base.Host)
	}
	config.client = cmp.Or(config.client, defaultClient)
	config.retry = config.retry.withDefaults()
	config.maxReplyBytes = cmp.Or(config.maxReplyBytes, defaultMaxReplyBytes)

	// Both APIs live under /api, and people paste the URL with or without it.
	server := strings.TrimRight(config.base.String(), "/")
	if path := strings.TrimRight(config.base.Path, "/"); strings.HasSuffix(path, "/api/v1") {
		server = strings.TrimSuffix(server, "/v1")
	} else if !strings.HasSuffix(path, "/api") {
		server += "/api"
	}
	root, _ := url.Parse(server + "/") // it was made from a URL
	if config.pacers == nil {
		config.pacers = new(PerKey[pacer])
	}
	return (&Pipeline{service: service, config: config, server: server + "/", root: root.EscapedPath()}).As(config.Credential), nil
}

// Config returns the settings in force, to derive another pipeline from.
func (p *Pipeline) Config() Config { return p.config }

// Server returns the URL that the generated builders take. It ends in "/api/".
func (p *Pipeline) Server() string { return p.server }

// WithoutRetries returns a pipeline that makes one attempt a call.
func (p *Pipeline) WithoutRetries() *Pipeline {
	once := *p
	once.config.retry.MaxAttempts = 1
	return &once
}

// As returns a pipeline that presents another credential.
func (p *Pipeline) As(credential Credential) *Pipeline {
	other := *p
	other.config.Credential = credential
	other.pacer = p.config.pacers.For(&other, func() *pacer { return new(pacer) })
	return &other
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// trimPasted drops what files and editors put around a value.
func trimPasted(s string) string {
	return strings.TrimSpace(strings.TrimPrefix(s, "\ufeff"))
}
