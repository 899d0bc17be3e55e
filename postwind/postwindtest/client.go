package postwindtest

import (
	"fmt"
	"net/http"

	"github.com/surewrite/surewrite/postwind"
)

// Client returns a client that reaches the server without a socket, using
// [APIKey] and [BaseURL] and never the environment. opts apply after those, so
// postwind.WithAPIKey gives another caller. Client panics on a bad option.
func (s *Server) Client(opts ...postwind.Option) *postwind.Client {
	defaults := []postwind.Option{
		postwind.WithAPIKey(APIKey),
		postwind.WithBaseURL(BaseURL),
		postwind.WithHTTPClient(&http.Client{Transport: s}),
	}
	client, err := postwind.NewClient(append(defaults, opts...)...)
	if err != nil {
		panic(fmt.Errorf("postwindtest: Client: %w", err))
	}
	return client
}
