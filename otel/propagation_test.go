package otel_test

import (
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/otel"
)

// traced is the transport that the package comment shows.
type traced struct{ next http.RoundTripper }

func (t traced) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(req.URL.Path, "/v1/reads") {
		req = req.Clone(req.Context())
		propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	}
	return t.next.RoundTrip(req)
}

// traceparents records that header of each request on its way to the server.
type traceparents struct {
	server http.RoundTripper
	seen   []string
}

func (p *traceparents) RoundTrip(req *http.Request) (*http.Response, error) {
	p.seen = append(p.seen, req.Header.Get("Traceparent"))
	return p.server.RoundTrip(req)
}

func TestTheDocumentedTransportPassesOnTheCallersTrace(t *testing.T) {
	provider := sdktrace.NewTracerProvider()
	sim := ablotest.New()
	wire := &traceparents{server: sim}
	client := sim.Client(ablo.WithObserver(otel.Observer(otel.WithTracerProvider(provider))), ablo.WithHTTPClient(&http.Client{Transport: traced{wire}}))

	ctx, span := provider.Tracer("test").Start(t.Context(), "caller")
	defer span.End()
	if _, err := ablo.NewModel[ablo.Fields](client, "tasks").Create(ctx, ablo.Fields{"title": "a"}); err != nil {
		t.Fatal(err)
	}
	caller := span.SpanContext()
	if len(wire.seen) != 1 || !strings.Contains(wire.seen[0], caller.TraceID().String()) || strings.Contains(wire.seen[0], caller.SpanID().String()) {
		t.Errorf("sent %q, want the request's own span in trace %s", wire.seen, caller.TraceID())
	}
}
