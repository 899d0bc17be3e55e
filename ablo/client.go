package ablo

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

var service = pipeline.Service{
	Name:         "ablo",
	KeyEnv:       "ABLO_API_KEY",
	URLEnv:       "ABLO_API_URL",
	DefaultURL:   "https://api.abloatai.com",
	MaxKeyLength: 255,
	KeyWindow:    24 * time.Hour,
	Policy:       write.Policy{},
	IsCallersOwn: func(route string) bool { return strings.HasPrefix(route, "v1/commits") },
	Telemetry:    telemetry,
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
	pipe     *pipeline.Pipeline // carries the calls
	minter   *pipeline.Pipeline // has the client's own key, and differs from pipe under WithParticipant
	holder   func() *lease.Holder
	writes   *write.Client
	names    *read.Names
}

// NewClient returns a client. It does no I/O. Without [WithAPIKey] it reads
// ABLO_API_KEY, and without [WithBaseURL] it uses ABLO_API_URL or the hosted API.
// Without [WithExpectedBranch] it reads ABLO_PROJECT_ID and ABLO_BRANCH_ID.
func NewClient(opts ...Option) (*Client, error) {
	return newClient(settings{
		expected:     homeFromEnvironment(),
		homes:        new(pipeline.PerKey[keyHome]),
		holders:      new(lease.Holders),
		anyExclusive: new(atomic.Bool),
		scoped:       new(mint.Scoped),
		turns:        new(pipeline.PerKey[turns.Queues]),
	}, opts)
}

// With returns a client with some options changed, such as another tenant's
// key, on the same connection pool.
func (c *Client) With(opts ...Option) (*Client, error) { return newClient(c.settings, opts) }

func newClient(s settings, opts []Option) (*Client, error) {
	inherited := s
	s.exclusiveKey = false
	if err := pipeline.Apply(&s, opts); err != nil {
		return nil, refusal.Invalid(err)
	}
	s.exclusiveKey = s.exclusiveKey || inherited.exclusiveKey && s.Credential.Same(inherited.Credential)
	if s.exclusiveKey && s.participant.Narrow() {
		return nil, refusal.Invalid(errors.New("WithExclusiveKey mints no participant, so it cannot go with WithParticipant"))
	}
	if s.exclusiveKey {
		s.anyExclusive.Store(true)
	}
	pipe, err := pipeline.New(&service, s.Config)
	if err != nil {
		return nil, refusal.Invalid(err)
	}
	s.Config = pipe.Config()
	pipe = s.expected.guard(pipe, s.homes)
	c := &Client{settings: s, pipe: pipe, minter: pipe}
	if s.participant.Narrow() {
		c.pipe = s.scoped.Pipeline(pipe, s.participant)
	}
	c.names = &read.Names{Pipe: c.pipe}
	c.holder = sync.OnceValue(func() *lease.Holder { return s.holders.Of(pipe, s.participant) })
	c.writes = &write.Client{Pipe: c.pipe, Names: c.names, Holder: c.holder, Scoped: s.participant.Narrow()}
	c.writes.ExclusiveKey, c.writes.KeyMayHoldClaims = s.exclusiveKey, s.anyExclusive
	c.writes.Turns = sync.OnceValue(func() *turns.Queues { return s.turns.For(c.pipe, func() *turns.Queues { return new(turns.Queues) }) })
	c.Branches, c.Claims, c.Commits = Branches{c}, Claims{c}, Commits{c}
	c.Credentials, c.Log, c.Webhooks = Credentials{c}, newLog(c), Webhooks{c}
	return c, nil
}

// Option configures a [Client].
type Option func(*settings) error

type settings struct {
	pipeline.Config
	exclusiveKey bool
	participant  mint.Scope
	expected     home
	holders      *lease.Holders                 // shared by a client and all derived from it
	scoped       *mint.Scoped                   // likewise
	turns        *pipeline.PerKey[turns.Queues] // likewise
	homes        *pipeline.PerKey[keyHome]      // likewise
	anyExclusive *atomic.Bool                   // likewise
}

// RetryPolicy bounds the attempts of one call. It is [surewrite.RetryPolicy],
// so one value serves both clients. A zero field means its default:
//
//	MaxAttempts    int           // 14, counting the first; 1 turns retries off
//	MinWait        time.Duration // 100 ms, the first wait
//	MaxWait        time.Duration // 1 minute; a longer Retry-After ends the call
//	AttemptTimeout time.Duration // 30 s for one attempt, reply body included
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
// A request that serves several calls, such as a heartbeat, carries no value of their
// contexts. To route by tenant, give each tenant a client and an API key of its own.
//
// A transport that wraps another must pass on the request's context. Give it a CloseIdleConnections
// method too, and turn on HTTP/2 pings beneath it. Otherwise the client cannot leave a dead connection
// after a heartbeat times out, which can cost you a claim.
func WithHTTPClient(c *http.Client) Option {
	return func(s *settings) error { return s.SetHTTPClient(c) }
}

// WithLogger logs what an [Observer] sees: failures and retries from the info
// level up, and the rest at debug. By default nothing is logged.
//
//	Error  an unknown outcome, with its idempotency key and rows; a commit applied in part
//	Warn   a failed request, a lost claim, 10 rounds or more, a feed's wait in an outage
//	Info   a retry
//	Debug  the rest, including a cancelled call and a stale, claimed or missing row
//
// The lines can hold row ids, and never hold a secret.
func WithLogger(l *slog.Logger) Option {
	return func(s *settings) error { return s.SetLogger(l) }
}

// WithRetry replaces the retry policy.
//
// A spent quota, an untrusted certificate, a refused TLS handshake, a tunnel that the proxy forbids and
// an invalid header are not retried.
func WithRetry(p RetryPolicy) Option {
	return func(s *settings) error { return s.SetRetry(p) }
}

// WithMaxReplyBytes sets the size above which a reply is refused with
// [ErrReplyTooLarge]. The default is 64 MiB.
func WithMaxReplyBytes(n int64) Option {
	return func(s *settings) error { return s.SetMaxReplyBytes(n) }
}

// WithName names the participants that the client mints for claims and streams.
// Claims, and the log entries of writes under them, then show
// NAME-HOST-pidPID-UUID to all who can read them. Other writes show the key's own participant.
//
// The default is the program's file name. A name has up to 40 ASCII letters,
// digits, dots, hyphens and underscores.
func WithName(name string) Option {
	return func(s *settings) error {
		s.participant.Name = name
		return mint.CheckName(name)
	}
}

// WithExclusiveKey is your word that nothing else claims rows under this key:
// no other process, and no other client but those derived by [Client.With].
// Claims are then held under the key itself and none is minted, which lets
// keys other than sk_ claim. Ablo grants a row to every caller of one key at
// once, so a broken word means two holders.
//
// The word is given for one key: With and another key needs it again.
//
// A plain write under [Claim.Context] then reaches the claimed row. After an acquire that got no
// answer, the client stays off that row for 5 seconds, or for up to 2 minutes if its release got none
// either, and TryClaim gives [ErrClaimed] meanwhile. A write whose outcome is unknown can land late on
// a row that another job has claimed since, whose next write then gives [ErrStale].
func WithExclusiveKey() Option {
	return func(s *settings) error {
		s.exclusiveKey = true
		return nil
	}
}

// Do makes the client the HTTP doer of any oapi-codegen client for Ablo, such
// as the one in package api: it adds the credential, an idempotency key where
// the route takes one, and retries. It refuses other origins. The last
// response is returned whatever its status, except while the outcome is
// unknown. Receipts are passed on as they come, queued ones too.
func (c *Client) Do(req *http.Request) (*http.Response, error) { return c.Doer().Do(req) }

// Doer is an HTTP doer with options for each request. See [Client.Doer].
type Doer struct {
	pipe *pipeline.Pipeline
	opts []WriteOption
}

// Doer returns [Client.Do] with options: [RequestID], [Capture], [IdempotencyKey]
// or [Resume]. It sends each body as it is and follows no receipt, so with a
// guard or [ConfirmWithin] it refuses the request with [ErrInvalid].
func (c *Client) Doer(opts ...WriteOption) Doer { return Doer{c.pipe, opts} }

// Do sends req as [Client.Do] does.
func (d Doer) Do(req *http.Request) (*http.Response, error) {
	o := collect(d.opts)
	if o.ReadAt != nil || o.OnStale != "" || len(o.Reads)+len(o.Track) > 0 || o.ConfirmWithin != 0 {
		o.Refuse(errors.New("a Doer sends the request as it is: it takes no ReadAt, OnStale, Reads, Track or ConfirmWithin"))
	}
	return d.pipe.Do(req, &o.Options, func(body []byte) string {
		var write api.ModelWrite
		_ = codec.Unmarshal(body, &write) // the server judges the body
		return write.IdempotencyKey
	})
}
