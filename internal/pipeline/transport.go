package pipeline

import (
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// defaultClient is shared by every client that was given none.
var defaultClient = &http.Client{Transport: pooledTransport{}}

// standardTransport is nil if the program replaced it before this package loaded.
var standardTransport, _ = http.DefaultTransport.(*http.Transport)

var largePool = sync.OnceValue(func() *http.Transport {
	transport := standardTransport.Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 1024, 512
	// Without pings, every retry would go down the same dead HTTP/2 connection.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	return transport
})

// pooledTransport is the standard transport with a larger pool. It steps
// aside whenever a mock or a tracer has replaced http.DefaultTransport.
type pooledTransport struct{}

func (pooledTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return defaultTransport().RoundTrip(req)
}

func defaultTransport() http.RoundTripper {
	if current, ok := http.DefaultTransport.(*http.Transport); ok && current == standardTransport {
		return largePool()
	}
	return http.DefaultTransport
}

// withNewConnection closes the client's idle connections, which may be dead, and returns a client
// with a transport of its own. Only an [*http.Transport] can be copied, so any other is kept.
func withNewConnection(client http.Client) *http.Client {
	switch client.Transport.(type) {
	case nil:
		client.Transport = http.DefaultTransport
	case pooledTransport:
		client.Transport = defaultTransport()
	}
	client.CloseIdleConnections()
	if shared, ok := client.Transport.(*http.Transport); ok {
		own := shared.Clone()
		own.DisableKeepAlives = true
		client.Transport = own
	}
	return &client
}

// withoutRedirects keeps a redirect from carrying the credential elsewhere or
// turning a write into a GET that succeeds.
func withoutRedirects(client http.Client) *http.Client {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// roundTrip goes straight to the transport, unless client has cookies or a
// timeout to add. The rest of Client.Do prepares for redirects, at a tenth of a call's cost.
func roundTrip(client *http.Client, req *http.Request) (*http.Response, error) {
	if client.Jar != nil || client.Timeout != 0 || client.Transport == nil {
		req.Header = req.Header.Clone() // Do writes the cookies into it
		resp, err := withoutRedirects(*client).Do(req)
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // its text holds the query, which holds users' data
		}
		return resp, err
	}
	resp, err := client.Transport.RoundTrip(req)
	switch {
	case err != nil:
		return nil, err
	case resp == nil:
		return nil, errors.New("the transport returned neither a response nor an error")
	case resp.Body == nil: // as hand-made test transports do
		resp.Body = http.NoBody
	}
	return resp, nil
}

// Upgrader holds a client's settings for a connection that the pipeline does not make itself.
type Upgrader struct {
	// Client follows no redirect.
	Client        *http.Client
	Header        http.Header
	MaxReplyBytes int64
}

// Upgrader returns the settings in force.
func (p *Pipeline) Upgrader() Upgrader {
	return Upgrader{withoutRedirects(*p.config.client), http.Header{"User-Agent": {userAgent}}, p.config.maxReplyBytes}
}
