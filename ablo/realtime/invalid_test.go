package realtime_test

import (
	"errors"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func TestRefusedInputMatchesErrInvalid(t *testing.T) {
	ctx, client, start := t.Context(), ablotest.New().Client(), ablo.FromBeginning()
	unnamed := ablo.NewModel[struct{}](client, "")
	for name, err := range map[string]error{
		"no group":          firstError(realtime.Changes(ctx, client, start, realtime.Groups())),
		"bad group":         firstError(realtime.Changes(ctx, client, start, realtime.Groups("Task:1"))),
		"negative position": firstError(realtime.Changes(ctx, client, ablo.AfterPosition(-1))),
		"bad cursor":        firstError(realtime.Changes(ctx, client, ablo.AfterCursor("x"))),
		"no model":          firstError(realtime.Watch(ctx, unnamed, start)),
		"log, no model":     firstError(unnamed.Watch(ctx, start)),
		"log, position":     firstError(client.Log.Watch(ctx, ablo.AfterPosition(-1), ablo.LogFilter{})),
	} {
		if !errors.Is(err, ablo.ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func firstError[T any](seq func(func(T, error) bool)) error {
	for _, err := range seq {
		return err
	}
	return nil
}
