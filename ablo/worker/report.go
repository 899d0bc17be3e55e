package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/surewrite/surewrite/ablo"
)

// reportTime is how long the process that gave a row up has to call OnGiveUp and note that in the row.
const reportTime = hookTime + recordTime

// maxRepeats is how often one process repeats the call for a give-up, in case the row will never take the note.
const maxRepeats = 3

var errUnreported = errors.New("the row was given up earlier, and OnGiveUp may have missed it")

// awaitsReport reports whether a row with these values was given up, and does not say that OnGiveUp has had it.
func (p *pool) awaitsReport(v values) bool {
	return p.config.OnGiveUp != nil && v[p.config.Fields.Attempts].number == float64(p.config.MaxAttempts+1)
}

// report calls OnGiveUp for a row that has been released, and only then raises
// its count once more. If this process dies in between, another repeats the call.
func (p *pool) report(r result) {
	detached := context.WithoutCancel(r.working)
	hook, cancel := context.WithTimeout(detached, hookTime)
	defer cancel()
	p.callHook("OnGiveUp", func() { p.config.OnGiveUp(hook, r.id, r.gaveUp) })
	if !p.awaitsReport(r.values) {
		return
	}
	ctx, cancel := context.WithTimeout(detached, recordTime)
	defer cancel()
	if err := p.noteReport(ctx, r); err != nil {
		p.log(slog.LevelWarn, "worker: could not note in a row that OnGiveUp has had it, so the call may be repeated", "row", r.id, "error", err)
	}
}

// noteReport raises the count, unless it has changed since the row was given up.
func (p *pool) noteReport(ctx context.Context, r result) error {
	stamp := r.asOf
	if errors.Is(r.gaveUp, errUnreported) {
		// If the hook's own write is too far back in a busy log for amend to find, every call would be repeated.
		row, err := p.rows.Get(ctx, r.id)
		if err != nil || !p.awaitsReport(p.readRecord(row.Data).values) {
			return err
		}
		stamp = row.Stamp
	}
	return p.amend(ctx, amendment{
		id: r.id, stamp: stamp, values: r.values,
		patch: ablo.Fields{p.config.Fields.Attempts: p.config.MaxAttempts + 2},
	})
}

// unreported is the reason for a repeated report, with the row's last error if it keeps one.
func (p *pool) unreported(row json.RawMessage) error {
	if text := p.lastError(row); text != "" {
		return fmt.Errorf("%w: %s", errUnreported, text)
	}
	return errUnreported
}
