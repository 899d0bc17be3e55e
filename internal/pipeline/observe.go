package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/surewrite/surewrite"
)

// Observation is what an observer and the logger are told.
type Observation = surewrite.Observation

// Telemetry holds what an API must explain for its calls to be observed.
type Telemetry struct {
	// Routes are the API's paths after "/api", with each variable segment in braces. The first match counts.
	Routes []string
	// Refusal finds the API's own error in err. status is zero if the client made it.
	Refusal func(err error) (code string, status int)
	// OutcomeOf reads the error of a write.
	OutcomeOf func(error) surewrite.Outcome
	// MayBeDuplicate is nil if a write cannot run twice.
	MayBeDuplicate func(Result) bool
}

// Observed reports whether there is an observer or a logger.
func (p *Pipeline) Observed() bool { return p.config.observer != nil || p.config.logger != nil }

// Observe tells the observer and the logger of o. Only the logger gets details, which may hold ids.
func (p *Pipeline) Observe(ctx context.Context, o Observation, details ...slog.Attr) {
	o.Service = p.service.Name
	if observer := p.config.observer; observer != nil && observer.Observe != nil {
		observer.Observe(ctx, o)
	}
	if p.config.logger != nil {
		logObservation(ctx, p.config.logger, o, details)
	}
}

// Span is observed work that has begun. It is nil if nobody observes.
type Span struct {
	pipe   *Pipeline
	ctx    context.Context
	began  time.Time
	writes bool
	seen   Observation
	// rows returns the rows that the work writes, for the log line of a write that went wrong.
	rows func() slog.Attr
	// final keeps the log line from offering a resume that the caller is not offered.
	final bool
}

// CannotBeResumed says that the caller cannot resume the span's write, should its outcome be unknown.
func (s *Span) CannotBeResumed() {
	if s != nil {
		s.final = true
	}
}

// NameRows gives a span the ids to log if its write is left unknown or applied in part.
func (s *Span) NameRows(rows func() slog.Attr) {
	if s != nil {
		s.rows = rows
	}
}

type polling struct{}

// Polling marks the requests under ctx as a loop's own polls. They get no span, since
// they would go on adding to the trace of whatever started the loop.
func Polling(ctx context.Context) context.Context { return context.WithValue(ctx, polling{}, true) }

// BeginJob starts the span of one try of a row in a worker pool.
func (p *Pipeline) BeginJob(ctx context.Context, model string) (context.Context, *Span) {
	if !p.Observed() {
		return ctx, nil
	}
	return p.begin(ctx, Observation{Kind: surewrite.ObservedJob, Operation: "job", Model: ModelLabel(model)}, false)
}

// EndJob ends the span of a job with one of the codes of [surewrite.ObservedJob].
func (s *Span) EndJob(attempt int, code string) {
	if s != nil {
		s.seen.Attempts, s.seen.Code, s.seen.Duration = attempt, code, time.Since(s.began)
		s.pipe.Observe(s.ctx, s.seen)
	}
}

// ObserveBacklog reports how many rows wait in a worker pool, and how long the oldest has.
func (p *Pipeline) ObserveBacklog(ctx context.Context, model string, size int, oldest time.Duration) {
	p.Observe(ctx, Observation{Kind: surewrite.ObservedBacklog, Model: ModelLabel(model), Rows: size, Duration: oldest})
}

// BeginRequest starts the span of a request, which is nil if it could not be built.
func (p *Pipeline) BeginRequest(ctx context.Context, req *http.Request, o *Options) (context.Context, *Span) {
	if !p.Observed() || req == nil {
		return ctx, nil
	}
	seen := Observation{Kind: surewrite.ObservedRequest, Server: p.server}
	seen.Operation, seen.Model = p.operationOf(req)
	if ctx.Value(polling{}) != nil {
		seen.Kind = surewrite.ObservedPoll
		return ctx, &Span{pipe: p, ctx: ctx, began: time.Now(), seen: seen}
	}
	return p.begin(ctx, seen, !o.Harmless && p.kindOf(req) != Read)
}

// BeginRounds starts the span of a write that is decided again while it is stale.
func (p *Pipeline) BeginRounds(ctx context.Context, operation, model string) (context.Context, *Span) {
	if !p.Observed() {
		return ctx, nil
	}
	return p.begin(ctx, Observation{Kind: surewrite.ObservedRounds, Operation: operation, Model: ModelLabel(model)}, true)
}

func (p *Pipeline) begin(ctx context.Context, seen Observation, writes bool) (context.Context, *Span) {
	seen.Service = p.service.Name
	if observer := p.config.observer; observer != nil && observer.Begin != nil {
		ctx = observer.Begin(ctx, seen)
	}
	return ctx, &Span{pipe: p, ctx: ctx, began: time.Now(), writes: writes, seen: seen}
}

// EndRequest must be deferred itself, so that it sees a panic, which it passes on.
func (s *Span) EndRequest(result *Result, err *error) {
	if s == nil {
		return
	}
	s.seen.Status, s.seen.RequestID = result.Status, result.Header.Get(RequestIDHeader)
	s.seen.Attempts, s.seen.RateLimitWait = result.Attempts, result.RateLimitWait
	if mayBeDuplicate := s.pipe.service.MayBeDuplicate; mayBeDuplicate != nil {
		s.seen.MayBeDuplicate = mayBeDuplicate(*result)
	}
	s.end(*err, recover())
}

// EndRounds must be deferred itself, as EndRequest must.
func (s *Span) EndRounds(rounds *int, err *error) {
	if s == nil {
		return
	}
	s.seen.Rounds = *rounds
	s.end(*err, recover())
}

func (s *Span) end(err error, panicked any) {
	s.seen.Duration, s.seen.Code = time.Since(s.began), s.pipe.codeOf(err)
	if panicked != nil {
		defer panic(panicked)
		s.seen.Code, err = "panic", ErrOutcomeUnknown
	}
	if s.writes {
		s.seen.Outcome = s.pipe.service.OutcomeOf(err)
	}
	// Work that an earlier delivery has done ends in an error, and is no failure.
	if s.seen.Outcome == Applied {
		s.seen.Code = ""
	}
	var details []slog.Attr
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		details = unlessZero("idempotency_key", unknown.IdempotencyKey)
		if !s.final {
			details = append(details, unlessZero("resume_before", unknown.ResumeBefore)...)
		}
	}
	if s.rows != nil && (s.seen.Outcome == Unknown || s.seen.Outcome == PartlyApplied) {
		details = append(details, s.rows())
	}
	s.pipe.Observe(s.ctx, s.seen, details...)
}

// codeOf names an error without its text, which may quote ids and rows.
func (p *Pipeline) codeOf(err error) string {
	if err == nil {
		return ""
	}
	if unknown, ok := errors.AsType[*UnknownOutcomeError](err); ok {
		err = unknown.Err
	}
	switch code, status := p.service.Refusal(err); {
	case code != "":
		return code
	case status != 0:
		return "http_" + strconv.Itoa(status)
	case errors.Is(err, ErrInvalid):
		return "invalid_input"
	case errors.Is(err, ErrRateLimited):
		return "rate_limited"
	case errors.Is(err, ErrReplyTooLarge):
		return "reply_too_large"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, context.DeadlineExceeded):
		return "deadline_exceeded"
	}
	return "failed"
}

// ObserveOutage reports that a call has failed for reason, and will be made anew after wait.
func (p *Pipeline) ObserveOutage(ctx context.Context, wait time.Duration, reason error) {
	if p.Observed() {
		seen := Observation{Kind: surewrite.ObservedOutage, Code: p.codeOf(reason), Duration: wait}
		p.Observe(ctx, seen, slog.String("reason", reason.Error()))
	}
}

// ObserveLag reports that a change to model, made at the given time, has reached a feed. That time may be unknown.
func (p *Pipeline) ObserveLag(ctx context.Context, model string, made time.Time) {
	if p.Observed() && !made.IsZero() {
		p.Observe(ctx, Observation{Kind: surewrite.ObservedFeedLag, Model: ModelLabel(model), Duration: max(time.Since(made), 0)})
	}
}

func (r *run) observeRetry(ctx context.Context, wait time.Duration) {
	if !r.Observed() {
		return
	}
	seen := Observation{Kind: surewrite.ObservedRetry, Attempts: r.result.Attempts, Duration: wait}
	seen.Operation, seen.Model = r.operationOf(r.call.HTTP)
	if r.last.Raises != Accepted { // asking again for a confirmation is no failure
		seen.Code = r.codeOf(r.last.Err)
	}
	r.Observe(ctx, seen,
		slog.String("method", r.call.HTTP.Method),
		slog.String("path", r.call.HTTP.URL.EscapedPath()),
		slog.String("reason", r.last.Err.Error()),
		slog.String("idempotency_key", r.result.Key),
		slog.Bool("may_have_applied", r.doubt != NoDoubt),
	)
}
