package contract

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// twins maps each operation with no hand-written call to the one that does its job.
var twins = map[string]string{
	"acquireClaim":      "acquireModelClaim",
	"releaseModelClaim": "releaseClaim",
}

// generatedHeader tells the generated client's requests from the hand-written one's.
const generatedHeader = "X-Generated-Client"

func markGenerated(_ context.Context, req *http.Request) error {
	req.Header.Set(generatedHeader, "1")
	return nil
}

func TestEveryOperationIsServedAndCalled(t *testing.T) {
	doc := ourDocument(t)
	served, called := map[string]bool{}, map[string]bool{}
	for _, s := range slices.Concat(subjects...) {
		for _, e := range s.play(t, ablotest.Newest) {
			id := doc.operationID(e)
			served[id] = served[id] || e.status/100 == 2
			called[id] = called[id] || e.requestHeader.Get(generatedHeader) == ""
		}
	}
	for _, operation := range doc.operations() {
		id, _, _ := strings.Cut(operation, " ")
		if !served[id] {
			t.Errorf("%s: the simulator answers it with success in no scenario", operation)
		}
		if !called[id] && twins[id] == "" {
			t.Errorf("%s: no scenario reaches it through a hand-written call", operation)
		}
	}
	for id, twin := range twins {
		if !served[id] || called[id] || !called[twin] {
			t.Errorf("%s does not belong in twins: it must be served, and only %s called by hand", id, twin)
		}
	}
}
