package ablo_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

type sourceStep func(context.Context) (string, error)

func sourceGives(key string, err error) sourceStep {
	return func(context.Context) (string, error) { return key, err }
}

// useSource plays steps in order, and the last one repeats.
func (w *wire) useSource(steps ...sourceStep) (log *strings.Builder) {
	log = new(strings.Builder)
	w.use(ablo.WithLogger(slog.New(slog.NewTextHandler(log, nil))), ablo.WithCredentialSource(func(ctx context.Context) (string, time.Time, error) {
		step := steps[0]
		if len(steps) > 1 {
			steps = steps[1:]
		}
		key, err := step(ctx)
		return key, time.Time{}, err
	}))
	return log
}

func TestWireWatchWithFailingSource(t *testing.T) {
	var (
		first, second = sourceGives("rk_first", nil), sourceGives("rk_second", nil)
		sealed        = sourceGives("", errors.New("vault sealed"))
		stuck         = func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }
		script        = wireScript{wireLogIdle, wireNoRows, wireRefusal(401, "apikey_expired"), wireLogPage(false, `"1.0"`, wireLogEntry(1, "")), wireLogEnded}
	)
	for name, c := range map[string]struct {
		steps               []sourceStep
		cursors, end, noted string
	}{
		"fails, then recovers": {[]sourceStep{first, sealed, sealed, second}, "[1.0]", "apikey_revoked", "vault sealed"},
		"hangs, then recovers": {[]sourceStep{first, stuck, second}, "[1.0]", "apikey_revoked", "no key within"},
		"is refused for good":  {[]sourceStep{first, sourceGives("", &ablo.Error{Status: 401, Code: "apikey_invalid"})}, "[]", "apikey_invalid", ""},
		"never worked":         {[]sourceStep{sealed}, "[]", "vault sealed", ""},
		"never gave a key":     {[]sourceStep{sourceGives("", nil)}, "[]", "is empty", ""},
	} {
		onWire(t, name, script, func(w *wire) {
			ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
			defer cancel()
			log := w.useSource(c.steps...)
			cursors, err := w.watch(ctx, ablo.FromBeginning())
			w.equal("cursors", cursors, c.cursors)
			w.wantMention(err, c.end)
			w.equal("waited out the context", ctx.Err(), nil)
			if text := log.String(); !strings.Contains(text, c.noted) || strings.Contains(text, "rk_") {
				w.Errorf("logged %q, want %q and no key", text, c.noted)
			}
		})
	}
}
