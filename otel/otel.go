// Package otel reports the work of an Ablo or Postwind client to OpenTelemetry, as spans and metrics:
//
//	client, err := ablo.NewClient(ablo.WithObserver(otel.Observer()))
//
// It is a module of its own, so the SDK does not depend on OpenTelemetry.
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
