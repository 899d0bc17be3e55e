package pipeline

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
)

// Pipeline sends the calls of one client. It is safe for concurrent use.
type Pipeline struct {
	service           *Service
	config            Config
	server            string
	root, escapedRoot string // the path of server
	pacer             *pacer
	writeCheck        writeCheck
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
	config.retry = retryWithDefaults(config.retry)
	config.maxReplyBytes = cmp.Or(config.maxReplyBytes, defaultMaxReplyBytes)

	server := apiRoot(config.base)
	root, _ := url.Parse(server) // it was made from a URL
	if config.pacers == nil {
		config.pacers = new(PerKey[pacer])
	}
	return (&Pipeline{service: service, config: config, server: server, root: root.Path, escapedRoot: root.EscapedPath()}).As(config.Credential), nil
}

// Config returns the settings in force, to derive another pipeline from.
func (p *Pipeline) Config() Config { return p.config }

// Service returns the API that the pipeline is for.
func (p *Pipeline) Service() *Service { return p.service }

// Server returns the URL that the generated builders take. It ends in "/api/".
func (p *Pipeline) Server() string { return p.server }

// WithoutRetries returns a pipeline that makes one attempt a call.
func (p *Pipeline) WithoutRetries() *Pipeline {
	once := *p
	once.config.retry.MaxAttempts = 1
	return &once
}

// Once is WithoutRetries with another time limit for the attempt. Time spent waiting for the rate limit does not count.
func (p *Pipeline) Once(timeout time.Duration) *Pipeline {
	once := p.WithoutRetries()
	once.config.retry.AttemptTimeout = timeout
	return once
}

// Reserve keeps enough of the key's rate limit for so many urgent requests a second.
func (p *Pipeline) Reserve(perSecond float64) {
	p.pacer.mu.Lock()
	defer p.pacer.mu.Unlock()
	p.pacer.reserved = perSecond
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

// apiRoot returns base up to "/api/". Both APIs live there, and people paste the URL with or without it.
func apiRoot(base *url.URL) string {
	server := strings.TrimRight(base.String(), "/")
	switch path := strings.TrimRight(base.EscapedPath(), "/"); {
	case strings.HasSuffix(path, "/api/v1"):
		return strings.TrimSuffix(server, "/v1") + "/"
	case strings.HasSuffix(path, "/api"):
		return server + "/"
	}
	return server + "/api/"
}

func (p *Pipeline) kindOf(req *http.Request) Kind {
	return p.service.Policy.Kind(req.Method, p.routeOf(req))
}

// routeOf returns the path below the server's. A slash in it always ends a segment.
func (p *Pipeline) routeOf(req *http.Request) string {
	if req.URL.RawPath == "" {
		return strings.TrimPrefix(req.URL.Path, p.root)
	}
	return strings.TrimPrefix(req.URL.EscapedPath(), p.escapedRoot)
}
