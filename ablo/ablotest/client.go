package ablotest

import (
	"fmt"
	"net/http"

	"github.com/surewrite/surewrite/ablo"
)

// BaseURL is the address that [Server.Client] uses. It names no real host.
const BaseURL = "https://ablo.test"

// Client returns a client that reaches the server without a socket, using
// [APIKey] and [BaseURL] and never the environment. opts apply after those, so
// ablo.WithAPIKey gives another participant. Client panics on a bad option.
func (s *Server) Client(opts ...ablo.Option) *ablo.Client {
	client, err := ablo.NewClient(append([]ablo.Option{
		ablo.WithAPIKey(APIKey),
		ablo.WithBaseURL(BaseURL),
		ablo.WithHTTPClient(&http.Client{Transport: s}),
	}, opts...)...)
	if err != nil {
		panic(fmt.Errorf("ablotest: Client: %w", err))
	}
	return client
}
