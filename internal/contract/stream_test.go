package contract

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// streamOperations are left out of Ablo's document, so only ours can judge them.
var streamOperations = []string{"getIdentity"}

var streamScenarios = []scenario{
	{
		name:  "a stream asks who its key is",
		shows: []string{"getIdentity 200"},
		run: func(t *testing.T, w *world) {
			minted, err := w.client.Credentials.Mint(w.ctx, ablo.NewCapability{Operations: []string{"tasks.read"}, SyncGroups: []string{"team:7"}})
			must(t, err)
			transport := &noSocket{next: w.wire}
			client, err := w.client.With(ablo.WithAPIKey(minted.Token.Reveal()), ablo.WithHTTPClient(&http.Client{Transport: transport}))
			must(t, err)
			for _, err := range realtime.Changes(w.ctx, client, ablo.FromBeginning()) {
				if transport.upgrade.Get("syncGroups") == "" {
					t.Fatalf("the upgrade had the query %v, and the stream ended with %v", transport.upgrade, err)
				}
			}
			var scope api.Identity
			must(t, json.Unmarshal(w.wire.exchanges[w.wire.count()-1].replyBody, &scope))
			if scope.ParticipantKind == "" || scope.ParticipantID == "" {
				t.Errorf("got %+v", scope)
			}
		},
	},
}

// noSocket refuses the WebSocket upgrade, which no OpenAPI document describes, and keeps its query.
type noSocket struct {
	next    http.RoundTripper
	upgrade url.Values
}

func (n *noSocket) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(req.URL.Path, "/sync/ws") {
		return n.next.RoundTrip(req)
	}
	n.upgrade = req.URL.Query()
	return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: http.NoBody}, nil
}
