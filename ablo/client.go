package ablo

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/internal/pipeline"
)

var service = pipeline.Service{
	Name:         "ablo",
	KeyEnv:       "ABLO_API_KEY",
	URLEnv:       "ABLO_API_URL",
	DefaultURL:   "https://api.abloatai.com",
	MaxKeyLength: 255,
	KeyWindow:    24 * time.Hour,
	Policy:       policy{},
}

// Client talks to Ablo under one API key. It is safe for concurrent use and
// has nothing to close.
type Client struct {
	// Branches manages the branches of the key's project.
	Branches Branches
	// Credentials mints, rotates and revokes keys.
	Credentials Credentials
	// Claims inspects claims and their wait-lines. To take one, see [Model.Claim].
	Claims Claims
	// Commits reads the records of past commits. To make one, see [Client.Commit].
	Commits Commits
	// Log reads and follows the changes to all models. For one model, see [Model.Watch].
	Log Log
	// Webhooks manages the URLs that changes are sent to. Package webhook receives them.
	Webhooks Webhooks

	settings settings
	pipe     *pipeline.Pipeline
	holder   func() *lease.Holder
	names    modelNames
	// noBatchReads is set once the server has shown that it lacks that route.
	noBatchReads atomic.Bool
}

// NewClient returns a client. It does no I/O. Without [WithAPIKey] it reads
// ABLO_API_KEY, and without [WithBaseURL] it uses ABLO_API_URL or the hosted API.
func NewClient(opts ...Option) (*Client, error) {
	return newClient(settings{holders: new(lease.Holders)}, opts)
}

// With returns a client with some options changed, such as another tenant's
// key, on the same connection pool.
func (c *Client) With(opts ...Option) (*Client, error) { return newClient(c.settings, opts) }

func newClient(s settings, opts []Option) (*Client, error) {
	inherited := s
	s.exclusiveKey = false
	if err := pipeline.Apply(&s, opts); err != nil {
		return nil, invalid(err)
	}
	s.exclusiveKey = s.exclusiveKey || inherited.exclusiveKey && s.Credential.Same(inherited.Credential)
	pipe, err := pipeline.New(&service, s.Config)
	if err != nil {
		return nil, invalid(err)
	}
	s.Config = pipe.Config()
	c := &Client{settings: s, pipe: pipe}
	c.holder = sync.OnceValue(func() *lease.Holder { return s.holders.Of(pipe) })
	c.Branches, c.Claims, c.Commits = Branches{c}, Claims{c}, Commits{c}
	c.Credentials, c.Log, c.Webhooks = Credentials{c}, Log{c}, Webhooks{c}
	return c, nil
}

// prefixed marks an error that arose in the SDK and not on the server.
func prefixed(err error) error { return fmt.Errorf("ablo: %w", err) }

// invalid refuses the caller's input.
func invalid(err error) error { return prefixed(pipeline.Invalid(err)) }
