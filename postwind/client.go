package postwind

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/internal/pipeline"
)

var service = pipeline.Service{
	Name:         "postwind",
	KeyEnv:       "POSTWIND_KEY",
	URLEnv:       "POSTWIND_URL",
	MaxKeyLength: 128,
	KeyWindow:    24 * time.Hour,
	Policy:       policy{},
	Telemetry:    telemetry,
}

// Client talks to Postwind under one API key. It is safe for concurrent use
// and has nothing to close.
type Client struct {
	// Lists creates mailing lists and looks them up.
	Lists Lists
	// Campaigns launches campaigns and looks them up.
	Campaigns Campaigns
	// Domains verifies sending domains.
	Domains Domains
	// APIKeys creates and revokes API keys.
	APIKeys APIKeys

	pipe *pipeline.Pipeline
}

// NewClient returns a client. It does no I/O. The key and the server come from
// POSTWIND_KEY and POSTWIND_URL, unless [WithAPIKey] and [WithBaseURL] give them.
func NewClient(opts ...Option) (*Client, error) { return newClient(pipeline.Config{}, opts) }

// With derives a client, say for another tenant's key, on the same connection pool.
func (c *Client) With(opts ...Option) (*Client, error) { return newClient(c.pipe.Config(), opts) }

func newClient(config pipeline.Config, opts []Option) (*Client, error) {
	if err := pipeline.Apply(&config, opts); err != nil {
		return nil, invalid(err)
	}
	pipe, err := pipeline.New(&service, config)
	if err != nil {
		return nil, invalid(err)
	}
	return &Client{Lists{pipe}, Campaigns{pipe}, Domains{pipe}, APIKeys{pipe}, pipe}, nil
}

// Do makes the client the HTTP doer of a client generated from your own
// server's OpenAPI document: it adds the credential, a key on each POST that
// has none, and retries. It refuses other origins. The last response is
// returned whatever its status, except that an unknown outcome and a replayed
// API key without its secret are errors.
func (c *Client) Do(req *http.Request) (*http.Response, error) { return c.Doer().Do(req) }

// Doer is an HTTP doer with options for each request. See [Client.Doer].
type Doer struct {
	pipe *pipeline.Pipeline
	opts []WriteOption
}

// Doer returns [Client.Do] with options, such as [NoResend] or [Capture].
func (c *Client) Doer(opts ...WriteOption) Doer { return Doer{c.pipe, opts} }

// Do sends req as [Client.Do] does.
func (d Doer) Do(req *http.Request) (*http.Response, error) {
	resp, err := d.pipe.Do(req, collect(d.opts), nil)
	if err != nil || !isReplay(resp.Header) {
		return resp, err
	}
	body, _ := io.ReadAll(resp.Body) // it is in memory
	resp.Body = io.NopCloser(bytes.NewReader(body))
	if lost := lostSecretIn(req.URL, pipeline.Reply{Header: resp.Header, Body: body}); lost != nil {
		return nil, lost
	}
	return resp, nil
}

func invalid(err error) error { return fmt.Errorf("postwind: %w", pipeline.Invalid(err)) }
