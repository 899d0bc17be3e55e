package otel_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/otel"
)

func TestModifyGivesSpansAndMetrics(t *testing.T) {
	recorder, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	observer := otel.Observer(
		otel.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorder))),
		otel.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))),
	)
	sim := ablotest.New()
	sim.Seed("tasks", ablo.Fields{"id": "t1"})
	sim.Inject(ablotest.Fault{Route: "PATCH", LoseReply: true, Times: 1})
	tasks := ablo.NewModel[ablo.Fields](sim.Client(ablo.WithObserver(observer)), "tasks")
	_, err := tasks.Modify(t.Context(), "t1", func(row *ablo.Fields) error {
		(*row)["status"] = "done"
		return nil
	})
	spans := recorder.Ended()
	if err != nil || len(spans) != 3 || len(recorder.Started()) != 3 {
		t.Fatalf("got %v and %d spans, want a read, a write and the call", err, len(spans))
	}
	write, call := spans[1], spans[2]
	if call.Name() != "ablo Modify" || write.Parent().SpanID() != call.SpanContext().SpanID() {
		t.Errorf("%q is not under %q", write.Name(), call.Name())
	}
	if !slices.Contains(write.Attributes(), attribute.Int("surewrite.attempts", 2)) || len(write.Events()) != 1 {
		t.Errorf("the write shows no retry: %v, %v", write.Attributes(), write.Events())
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, m := range collected.ScopeMetrics[0].Metrics {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	want := []string{"surewrite.rate_limit.wait", "surewrite.request.duration", "surewrite.retry.wait", "surewrite.rounds.duration", "surewrite.rounds.per_call"}
	if !slices.Equal(names, want) {
		t.Errorf("got metrics %v, want %v", names, want)
	}
}

func TestIdleMirrorMakesNoSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		observer := otel.Observer(otel.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorder))))
		sim := ablotest.New(ablotest.WithConnectedDatabase(time.Second))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		if _, err := mirror.Start(ctx, ablo.NewModel[ablo.Fields](sim.Client(ablo.WithObserver(observer)), "tasks")); err != nil {
			t.Fatal(err)
		}
		atStart := len(recorder.Started())
		time.Sleep(time.Minute)
		stop()
		synctest.Wait()
		if polls := sim.RequestCount(); polls < 20 || len(recorder.Started()) != atStart {
			t.Errorf("%d requests made %d spans after the start", polls, len(recorder.Started())-atStart)
		}
	})
}
