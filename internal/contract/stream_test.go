package contract

import (
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/bridge"
)

// streamOperations are left out of Ablo's document, so only ours can judge them.
var streamOperations = []string{"getIdentity"}

var streamScenarios = []scenario{
	{
		name:  "a stream asks who its key is",
		shows: []string{"getIdentity 200"},
		run: func(t *testing.T, w *world) {
			// The socket itself is outside any OpenAPI document, so none is opened.
			scope, err := bridge.Open(w.client).(bridge.Link[ablo.Start, ablo.Change]).Scope(w.ctx)
			must(t, err)
			if scope.ParticipantKind == "" || scope.ParticipantID == "" {
				t.Errorf("got %+v", scope)
			}
		},
	},
}
