package pipeline

import (
	"context"
	"log/slog"
	"slices"

	"github.com/surewrite/surewrite"
)

// manyRounds is where contention on a row deserves a warning.
const manyRounds = 10

// routineCodes are failures that a correct program meets all day.
var routineCodes = []string{"canceled", "stale_context", "entity_claimed", "claim_conflict", "entity_not_found"}

func logObservation(ctx context.Context, logger *slog.Logger, o Observation, details []slog.Attr) {
	level, message := logLineOf(o)
	if !logger.Enabled(ctx, level) {
		return
	}
	attempts, duration := "attempts", "duration"
	if o.Kind == surewrite.ObservedRetry || o.Kind == surewrite.ObservedOutage {
		attempts, duration = "attempt", "wait"
	}
	attrs := slices.Concat(
		unlessZero("operation", o.Operation), unlessZero("model", o.Model),
		unlessZero("outcome", string(o.Outcome)), unlessZero("code", o.Code), unlessZero("status", o.Status),
		unlessZero(attempts, o.Attempts), unlessZero("rounds", o.Rounds), unlessZero("rows", o.Rows),
		unlessZero(duration, o.Duration), unlessZero("rate_limit_wait", o.RateLimitWait),
		unlessZero("request_id", o.RequestID), details,
	)
	logger.LogAttrs(ctx, level, o.Service+": "+message, attrs...)
}

func unlessZero[V comparable](key string, value V) []slog.Attr {
	var zero V
	if value == zero {
		return nil
	}
	return []slog.Attr{slog.Any(key, value)}
}

func logLineOf(o Observation) (slog.Level, string) {
	switch {
	case o.Kind == surewrite.ObservedRetry && o.Code == "":
		return slog.LevelDebug, "retrying"
	case o.Kind == surewrite.ObservedRetry:
		return slog.LevelInfo, "retrying"
	case o.Kind == surewrite.ObservedOutage:
		return slog.LevelWarn, "waiting out an outage"
	case o.Kind == surewrite.ObservedClaimLost:
		return slog.LevelWarn, "claim lost"
	case o.Outcome == Unknown, o.Outcome == PartlyApplied:
		return slog.LevelError, "outcome " + string(o.Outcome)
	case o.MayBeDuplicate:
		return slog.LevelWarn, "the write may have run twice"
	case o.Rounds >= manyRounds:
		return slog.LevelWarn, "many rounds"
	// A failed request inside the rounds has its own line, and any other error is the caller's.
	case (o.Kind == surewrite.ObservedRequest || o.Kind == surewrite.ObservedPoll) && o.Code != "" && !slices.Contains(routineCodes, o.Code):
		return slog.LevelWarn, "request failed"
	}
	return slog.LevelDebug, string(o.Kind)
}
