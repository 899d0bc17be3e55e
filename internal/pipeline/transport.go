package pipeline

import (
	"net/http"
	"sync"
	"time"
)

// defaultClient is shared by every client that was given none.
var defaultClient = withoutRedirects(http.Client{Transport: pooledTransport{}})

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
	if current, ok := http.DefaultTransport.(*http.Transport); ok && current == standardTransport {
		return largePool().RoundTrip(req)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// withoutRedirects keeps a redirect from carrying the credential elsewhere or
// turning a write into a GET that succeeds.
func withoutRedirects(client http.Client) *http.Client {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}
