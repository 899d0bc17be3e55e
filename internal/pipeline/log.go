package pipeline

import (
	"context"
	"log/slog"
	"time"
)

// LogOutage warns that a call has failed for reason, and will be made anew after wait.
func (p *Pipeline) LogOutage(ctx context.Context, wait time.Duration, reason error) {
	if p.config.logger != nil {
		p.config.logger.LogAttrs(ctx, slog.LevelWarn, p.service.Name+": waiting out an outage",
			slog.Duration("wait", wait), slog.String("reason", reason.Error()))
	}
}

func (r *run) logRetry(ctx context.Context, wait time.Duration) {
	if r.config.logger == nil {
		return
	}
	level := slog.LevelInfo
	if r.last.Raises == Accepted {
		level = slog.LevelDebug
	}
	r.config.logger.LogAttrs(ctx, level, r.service.Name+": retrying",
		slog.String("method", r.call.HTTP.Method),
		slog.String("path", r.call.HTTP.URL.EscapedPath()),
		slog.Int("attempt", r.result.Attempts),
		slog.Duration("wait", wait),
		slog.String("reason", r.last.Err.Error()),
		slog.String("idempotency_key", r.result.Key),
		slog.Bool("may_have_applied", r.doubt != NoDoubt),
	)
}
