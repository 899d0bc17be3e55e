// Package otel reports the work of an Ablo or Postwind client to OpenTelemetry, as spans and metrics:
//
//	client, err := ablo.NewClient(ablo.WithObserver(otel.Observer()))
//
// It is a module of its own, so the SDK does not depend on OpenTelemetry. It uses
// the global providers, unless you pass [WithTracerProvider] or [WithMeterProvider].
//
// # Spans
//
// Each request is a span under the one in the call's context, and its URL shows the
// route with no row id or query. Modify, Transact and field edits have a span around
// their requests. Retries, outages and claims are span events. Each job of a worker pool
// is a trace of its own. Polls make no span, and a cancelled call or a lost race for a claim is no error.
//
// # Metrics
//
//	surewrite.request.duration     a request with all its attempts
//	surewrite.poll.duration        a request that a watch, a mirror or a pool makes by itself
//	surewrite.rate_limit.wait      a request's wait for the rate limit
//	surewrite.retry.wait           each wait of a request before a retry
//	surewrite.outage.wait          each wait of a feed that is cut off
//	surewrite.rounds.per_call      the rounds of a call such as Modify
//	surewrite.rounds.duration      the time of such a call
//	surewrite.claim.wait           the wait for a claim that was granted
//	surewrite.claim.lost_after     how long a lost claim was held
//	surewrite.job.duration         one try of a row in a pool
//	surewrite.backlog.size         the due rows that this process has queued, 4,096 at most
//	surewrite.backlog.age          how long the oldest of them has been queued
//	surewrite.feed.lag             the age of a change as a watch or a stream gets it
//	surewrite.possible_duplicates  Postwind writes that may have run twice
//
// Times are in seconds. The labels are error.type, surewrite.service, surewrite.operation,
// surewrite.model and surewrite.outcome. The lag compares the server's clock with yours,
// and a stalled feed records none, so watch outages too.
//
// # Passing on trace context
//
// The clients send no traceparent header. To send one, give WithHTTPClient a transport that adds it:
//
//	func (t traced) RoundTrip(req *http.Request) (*http.Response, error) {
//		if !strings.HasSuffix(req.URL.Path, "/v1/reads") {
//			req = req.Clone(req.Context())
//			propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(req.Header))
//		}
//		return t.next.RoundTrip(req)
//	}
//
// Leave out /v1/reads, as above. That request serves several calls, and a transport that
// looks for a trace in its context stops the key's reads from sharing requests.
package otel

import (
	"context"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/surewrite/surewrite"
)

const scope = "github.com/surewrite/surewrite/otel"

// Option configures [Observer].
type Option func(*providers)

type providers struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
}

// WithTracerProvider makes spans with p in place of the global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(c *providers) { c.tracers = p } }

// WithMeterProvider records metrics with p in place of the global provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(c *providers) { c.meters = p } }

// Observer returns the argument for WithObserver. One can serve any number of clients.
func Observer(opts ...Option) surewrite.Observer {
	p := providers{global.GetTracerProvider(), global.GetMeterProvider()}
	for _, opt := range opts {
		opt(&p)
	}
	spans, metrics := spans{p.tracers.Tracer(scope)}, newMetrics(p.meters.Meter(scope))
	return surewrite.Observer{
		Begin: spans.begin,
		Observe: func(ctx context.Context, o surewrite.Observation) {
			metrics.record(ctx, o)
			spans.record(ctx, o)
		},
	}
}

// labelsOf returns the attributes that have few values, and so also suit metrics.
func labelsOf(o surewrite.Observation) (labels []attribute.KeyValue) {
	for _, label := range [...][2]string{
		{"surewrite.service", o.Service},
		{"surewrite.operation", o.Operation},
		{"surewrite.model", o.Model},
		{"surewrite.outcome", string(o.Outcome)},
		{"error.type", o.Code},
	} {
		if label[1] != "" {
			labels = append(labels, attribute.String(label[0], label[1]))
		}
	}
	return labels
}
