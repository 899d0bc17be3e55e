package otel

import (
	"context"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/surewrite/surewrite"
)

type metrics struct {
	durations     map[surewrite.ObservationKind]metric.Float64Histogram
	rateLimitWait metric.Float64Histogram
	rounds        metric.Int64Histogram
	duplicates    metric.Int64Counter
	backlog       metric.Int64Gauge
	backlogAge    metric.Float64Gauge
}

func newMetrics(meter metric.Meter) metrics {
	// The default buckets suit milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
	seconds := func(name, description string) metric.Float64Histogram {
		return reported(meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), buckets))
	}
	return metrics{
		durations: map[surewrite.ObservationKind]metric.Float64Histogram{
			surewrite.ObservedRequest:      seconds("surewrite.request.duration", "A request with all its attempts"),
			surewrite.ObservedRounds:       seconds("surewrite.rounds.duration", "A call such as Modify with all its rounds"),
			surewrite.ObservedPoll:         seconds("surewrite.poll.duration", "A request that a watch, a mirror or a pool makes by itself"),
			surewrite.ObservedJob:          seconds("surewrite.job.duration", "One try of a row in a worker pool"),
			surewrite.ObservedRetry:        seconds("surewrite.retry.wait", "The wait before another attempt"),
			surewrite.ObservedOutage:       seconds("surewrite.outage.wait", "The wait of a feed in an outage"),
			surewrite.ObservedClaimGranted: seconds("surewrite.claim.wait", "The wait for a claim that was granted"),
			surewrite.ObservedClaimLost:    seconds("surewrite.claim.lost_after", "How long a lost claim was held"),
			surewrite.ObservedFeedLag:      seconds("surewrite.feed.lag", "The age of a change as it reaches a feed"),
		},
		rateLimitWait: seconds("surewrite.rate_limit.wait", "A request's wait for the rate limit"),
		rounds: reported(meter.Int64Histogram("surewrite.rounds.per_call", metric.WithUnit("{round}"),
			metric.WithDescription("The rounds of a call such as Modify"), metric.WithExplicitBucketBoundaries(1, 2, 3, 5, 10, 20, 50, 200))),
		backlog:    reported(meter.Int64Gauge("surewrite.backlog.size", metric.WithUnit("{row}"), metric.WithDescription("The rows that wait in a worker pool"))),
		backlogAge: reported(meter.Float64Gauge("surewrite.backlog.age", metric.WithUnit("s"), metric.WithDescription("How long the oldest of them has waited"))),
		duplicates: reported(meter.Int64Counter("surewrite.possible_duplicates", metric.WithUnit("{write}"),
			metric.WithDescription("Postwind writes that may have run twice"))),
	}
}

// reported hands an error to OpenTelemetry's handler. A meter returns a usable instrument beside it.
func reported[I any](instrument I, err error) I {
	if err != nil {
		global.Handle(err)
	}
	return instrument
}

func (m metrics) record(ctx context.Context, o surewrite.Observation) {
	labels := metric.WithAttributes(labelsOf(o)...)
	if duration, known := m.durations[o.Kind]; known {
		duration.Record(ctx, o.Duration.Seconds(), labels)
	}
	switch o.Kind {
	case surewrite.ObservedRequest:
		m.rateLimitWait.Record(ctx, o.RateLimitWait.Seconds(), labels)
	case surewrite.ObservedBacklog:
		m.backlog.Record(ctx, int64(o.Rows), labels)
		m.backlogAge.Record(ctx, o.Duration.Seconds(), labels)
	case surewrite.ObservedRounds:
		m.rounds.Record(ctx, int64(o.Rounds), labels)
	}
	if o.MayBeDuplicate {
		m.duplicates.Add(ctx, 1, labels)
	}
}
