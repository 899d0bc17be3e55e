// Otel traces the SDK with OpenTelemetry by giving WithHTTPClient an otelhttp
// transport. Each attempt is a span, under the span in the call's context.
//
// It is a module of its own, so the SDK does not depend on OpenTelemetry:
//
//	go run -C examples/otel .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

// Each write meets a lost reply and a proxy's 503 before it succeeds.
var faults = []ablotest.Fault{{LoseReply: true, Times: 1}, {Status: http.StatusServiceUnavailable, Times: 1}}

func main() {
	ctx := context.Background()
	if err := errors.Join(traced(ctx, "create task", createTask), traced(ctx, "create list", createList)); err != nil {
		log.Fatal(err)
	}
}

// A write makes one call with tracing, and returns how many attempts it took.
type write func(ctx context.Context, tracing otelhttp.Option) (attempts int, err error)

func createTask(ctx context.Context, tracing otelhttp.Option) (int, error) {
	sim := ablotest.New()
	sim.Inject(faults...)
	// In production, wrap an *http.Transport and pass the option to ablo.NewClient.
	client := sim.Client(ablo.WithHTTPClient(&http.Client{Transport: otelhttp.NewTransport(sim, tracing)}))

	var response ablo.Response
	_, err := ablo.NewModel[ablo.Fields](client, "tasks").Create(ctx, ablo.Fields{"status": "todo"}, ablo.Capture(&response))
	return response.Attempts, err
}

func createList(ctx context.Context, tracing otelhttp.Option) (int, error) {
	sim := postwindtest.New()
	sim.Inject(faults...)
	client := sim.Client(postwind.WithHTTPClient(&http.Client{Transport: otelhttp.NewTransport(sim, tracing)}))

	var response postwind.Response
	_, err := client.Lists.Create(ctx, "p1", postwind.NewList{Name: "News"}, postwind.Capture(&response))
	return response.Attempts, err
}

// traced runs call under a span, and checks that each attempt left one child.
func traced(ctx context.Context, name string, call write) (err error) {
	exporter := tracetest.NewInMemoryExporter()
	provider := trace.NewTracerProvider(trace.WithSyncer(exporter))
	defer func() { err = errors.Join(err, provider.Shutdown(ctx)) }()

	callCtx, parent := provider.Tracer("example").Start(ctx, name)
	defer parent.End()
	attempts, err := call(callCtx, otelhttp.WithTracerProvider(provider))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}

	spans := exporter.GetSpans() // the parent is still open, so these are the attempts
	if want := len(faults) + 1; attempts != want || len(spans) != want {
		return fmt.Errorf("%s: got %d attempts and %d spans, want %d of each", name, attempts, len(spans), want)
	}
	fmt.Println(name)
	for i, span := range spans {
		failed := span.Status.Code == codes.Error
		fmt.Printf("  attempt %d: %s, failed: %t\n", i+1, span.Name, failed)
		if span.Parent.SpanID() != parent.SpanContext().SpanID() || failed != (i < len(faults)) {
			return fmt.Errorf("%s: attempt %d has the wrong parent or status", name, i+1)
		}
	}
	return nil
}
