// Package contract checks the client's requests and the simulator's replies
// against our OpenAPI document, and against Ablo's own where that is at hand.
//
// To cover a feature, list its scenarios in a file of their own and add that
// list to subjects. A place where Ablo's document is wrong goes in conflicts.
package contract

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/api"
)

var subjects = [][]scenario{rowScenarios, listScenarios, logScenarios, commitScenarios, transactionScenarios, errorScenarios, claimScenarios, adminScenarios, webhookScenarios, streamScenarios}

// scenario is a short use of the client. It runs on a fake clock, once for each server generation.
type scenario struct {
	name   string
	server []ablotest.Option
	// newestOnly is for routes that 0.55 lacks.
	newestOnly bool
	// shows lists exchanges that must occur, each as an operationId and a status.
	shows []string
	run   func(t *testing.T, w *world)
}

var generations = map[string]ablotest.Generation{"0.55": ablotest.V055, "newest": ablotest.Newest}

// The documents match routes under the hosted address. No request goes there:
// the simulator is the transport.
const (
	origin    = "https://api.abloatai.com"
	serverURL = origin + "/api"
)

type task struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Count  int    `json:"count"`
}

// world is a simulator that holds the tasks t1 to t3, with clients whose traffic is recorded.
type world struct {
	ctx        context.Context
	generation ablotest.Generation
	sim        *ablotest.Server
	client     *ablo.Client
	tasks      *ablo.Model[task]
	generated  *api.Client // sends through client
	wire       *recorder
}

// play runs the scenario and returns its exchanges.
func (s scenario) play(t *testing.T, generation ablotest.Generation) []exchange {
	var wire recorder
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New(append([]ablotest.Option{ablotest.WithGeneration(generation)}, s.server...)...)
		sim.Seed("tasks", task{"t1", "todo", 1}, task{"t2", "todo", 2}, task{"t3", "done", 3})
		wire.next = sim
		client, err := ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(origin), ablo.WithHTTPClient(&http.Client{Transport: &wire}))
		must(t, err)
		generated, err := api.NewClient(serverURL, api.WithHTTPClient(client), api.WithRequestEditorFn(markGenerated))
		must(t, err)
		s.run(t, &world{t.Context(), generation, sim, client, ablo.NewModel[task](client, "tasks"), generated, &wire})
	})
	return wire.exchanges
}

func TestScenarios(t *testing.T) {
	for _, s := range slices.Concat(subjects...) {
		for name, generation := range generations {
			if s.newestOnly && generation != ablotest.Newest {
				continue
			}
			t.Run(s.name+"/"+name, func(t *testing.T) {
				exchanges := s.play(t, generation)
				t.Run("ours", func(t *testing.T) { checkAgainstOurs(t, ourDocument(t), exchanges, s.shows) })
				t.Run("vendor", func(t *testing.T) { checkAgainstVendors(t, exchanges, generation) })
			})
		}
	}
}

func checkAgainstOurs(t *testing.T, doc *document, exchanges []exchange, shows []string) {
	var shown []string
	for _, e := range exchanges {
		shown = append(shown, fmt.Sprint(doc.operationID(e), " ", e.status))
		if err := doc.check(t.Context(), e); err != nil {
			t.Errorf("%v\n%v", e, err)
		}
	}
	for _, want := range shows {
		if !slices.Contains(shown, want) {
			t.Errorf("no exchange was %q; there were %q", want, shown)
		}
	}
}

func checkAgainstVendors(t *testing.T, exchanges []exchange, generation ablotest.Generation) {
	doc := vendorDocument(t)
	for _, e := range exchanges {
		if slices.Contains(oursOnly, ourDocument(t).operationID(e)) {
			continue
		}
		if err := doc.check(t.Context(), excuse(doc, e, generation, conflicts)); err != nil {
			t.Errorf("%v\n%v", e, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mustBe needs err to match target.
func mustBe(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

// errOf drops a call's result.
func errOf[T any](_ T, err error) error { return err }
