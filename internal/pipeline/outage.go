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
