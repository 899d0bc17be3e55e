package postwindtest_test

import (
	"net/http"
	"testing"

	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func TestAFaultNeedsAServedRoute(t *testing.T) {
	const route = "POST /api/v1/projects/{project}/contacts"
	sim := postwindtest.New()
	refused := func() (panicked bool) {
		defer func() { panicked = recover() != nil }()
		sim.Inject(postwindtest.Fault{Route: route, LoseReply: true})
		return false
	}
	if !refused() {
		t.Error("a fault on an unknown route was accepted")
	}
	sim.Handle(route, http.NotFoundHandler())
	if refused() {
		t.Error("a fault on a route that Handle added was refused")
	}
}
