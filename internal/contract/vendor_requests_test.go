package contract

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/api"
)

// vendorRequest is one request recorded from Ablo's own client.
type vendorRequest struct {
	Scenario, Method, Path string
	Headers                map[string]string
	RawBody                string `json:"raw_body"`
	Body                   struct{ Claim string }
}

var rowRoute = regexp.MustCompile(`^/api/v1/models/[^/]+(/[^/]+)?$`)

func vendorRowRequests(t *testing.T) []vendorRequest {
	content, err := os.ReadFile(vendorDir + "vendor-requests.jsonl")
	mustHaveVendorFile(t, err)
	var requests []vendorRequest
	for line := range bytes.Lines(content) {
		var r vendorRequest
		must(t, json.Unmarshal(line, &r))
		if rowRoute.MatchString(r.Path) {
			requests = append(requests, r)
		}
	}
	if len(requests) == 0 {
		t.Fatal("the recording has no row requests")
	}
	return requests
}

func TestSimulatorAcceptsTheVendorsRowRequests(t *testing.T) {
	requests := vendorRowRequests(t)
	for name, generation := range generations {
		t.Run(name, func(t *testing.T) {
			sim := ablotest.New(ablotest.WithGeneration(generation))
			sim.Seed("tasks", task{ID: "t1"}, task{ID: "t2"}, task{ID: "t4"})
			sim.Seed("weatherReports", ablo.Fields{"id": "a/b c"})
			wire := &recorder{next: sim}
			for _, r := range requests {
				resp, err := wire.RoundTrip(r.build(t)) //nolint:bodyclose // decode closes it
				must(t, err)
				e := wire.exchanges[len(wire.exchanges)-1]
				// The claim in the recording was granted by another server.
				lostClaim := decode[api.ErrorEnvelope](t, resp).Code == "claim_lost" && r.Body.Claim != ""
				if e.status != http.StatusOK && !lostClaim {
					t.Errorf("%s: %v", r.Scenario, e)
				}
				if err := ourDocument(t).checkReply(t.Context(), e); err != nil {
					t.Errorf("%s: %v\n%v", r.Scenario, e, err)
				}
			}
		})
	}
}

func (r vendorRequest) build(t *testing.T) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), r.Method, origin+r.Path, strings.NewReader(r.RawBody))
	must(t, err)
	for name, value := range r.Headers {
		req.Header.Set(name, value)
	}
	return req
}
