package otel_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/otel"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// spanOfGet returns the span of a Get that is sent through send.
func spanOfGet(ctx context.Context, baseURL string, send transport) (trace.ReadOnlySpan, error) {
	recorder := tracetest.NewSpanRecorder()
	observer := otel.Observer(otel.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorder))))
	client := ablotest.New().Client(ablo.WithObserver(observer), ablo.WithBaseURL(baseURL), ablo.WithHTTPClient(&http.Client{Transport: send}))
	_, err := ablo.NewModel[ablo.Fields](client, "tasks").Get(ctx, "private-id")
	return recorder.Ended()[0], err
}

func TestRequestSpanDescribesAnHTTPClient(t *testing.T) {
	for baseURL, port := range map[string]int{"https://ablo.test": 443, "https://ablo.test:8443": 8443} {
		sent := http.Header{}
		span, _ := spanOfGet(t.Context(), baseURL, func(req *http.Request) (*http.Response, error) {
			propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(sent))
			return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
		})
		for _, want := range []attribute.KeyValue{
			attribute.String("http.request.method", "GET"),
			attribute.String("server.address", "ablo.test"),
			attribute.Int("server.port", port),
			attribute.String("url.full", baseURL+"/api/v1/models/{model}/{id}"),
		} {
			if !slices.Contains(span.Attributes(), want) {
				t.Errorf("%v lacks %v", span.Attributes(), want)
			}
		}
		if span.Status().Code != codes.Error {
			t.Errorf("a refusal has the status %v", span.Status())
		}
		if parent := sent.Get("traceparent"); !strings.Contains(parent, span.SpanContext().SpanID().String()) {
			t.Errorf("the transport passed on %q, which is not the request's span", parent)
		}
	}
}

func TestCancelledCallIsNoError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	span, err := spanOfGet(ctx, "https://ablo.test", func(*http.Request) (*http.Response, error) {
		cancel()
		return nil, context.Canceled
	})
	if !errors.Is(err, context.Canceled) || span.Status().Code != codes.Unset {
		t.Errorf("got %v and the status %v", err, span.Status())
	}
}
