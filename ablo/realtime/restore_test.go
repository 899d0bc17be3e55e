package realtime_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// drain counts what a feed yields, and returns the error that ends it.
func drain[T any](feed iter.Seq2[T, error]) (n int, err error) {
	for _, err := range feed {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}

// readFor runs the named reader for a minute at most.
func readFor(t *testing.T, reader string, client *ablo.Client, start ablo.Start) (int, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	tasks := ablo.NewModel[task](client, "tasks")
	switch reader {
	case "Log.All":
		return drain(client.Log.All(ctx, start, ablo.LogFilter{}))
	case "Log.Watch":
		return drain(client.Log.Watch(ctx, start, ablo.LogFilter{}))
	case "Model.Watch":
		return drain(tasks.Watch(ctx, start))
	}
	return drain(realtime.Watch(ctx, tasks, start))
}

var watchers = []string{"Log.Watch", "Model.Watch", "stream"}

func TestAStartPastTheEnd(t *testing.T) {
	for _, reader := range append(watchers, "Log.All") {
		for _, rows := range []int{0, 10} {
			bubble(t, fmt.Sprint(reader, rows), func(t *testing.T) {
				sim := ablotest.New()
				seed(sim, 0, rows)
				if n, err := readFor(t, reader, stream.New(sim).Client(), ablo.AfterCursor("50.0")); n > 0 || !errors.Is(err, ablo.ErrLogRestored) {
					t.Errorf("got %d changes, %v", n, err)
				}
			})
		}
	}
}

func TestARestoreDuringAWatch(t *testing.T) {
	for _, reader := range watchers {
		for _, c := range []struct{ tasks, notes int }{{0, 0}, {5, 0}, {60, 0}, {0, 60}, {2, 60}} {
			bubble(t, fmt.Sprint(reader, c), func(t *testing.T) {
				sim := ablotest.New()
				seed(sim, 0, 10)
				time.AfterFunc(10*time.Second, func() {
					sim.Restore(5)
					seed(sim, 100, 100+c.tasks)
					sim.Seed("notes", make([]struct{}, c.notes))
				})
				if n, err := readFor(t, reader, stream.New(sim).Client(), ablo.FromBeginning()); n != 10 || !errors.Is(err, ablo.ErrLogRestored) {
					t.Errorf("got %d changes, %v", n, err)
				}
				if rows := len(sim.Rows("tasks")); rows != 5+c.tasks {
					t.Errorf("%d rows after the restore", rows)
				}
			})
		}
	}
}

// In each case the same row changes again at the same position.
func TestARestoreWhoseNextChangeResemblesTheUndoneOne(t *testing.T) {
	moment := func() { time.Sleep(900 * time.Millisecond) }
	undone, other, same := ablo.Fields{"id": "a", "title": "undone"}, ablo.Fields{"id": "a", "title": "other"}, ablo.Fields{"id": "b"}
	for name, c := range map[string]struct {
		undone, again []any
		start         int64
		pause         func() // with synctest.Wait no time passes, so only the data tells the two apart
	}{
		"another value":              {[]any{undone}, []any{other}, 0, moment},
		"another field":              {[]any{undone}, []any{ablo.Fields{"id": "a", "note": "new"}}, 0, moment},
		"another value at once":      {[]any{undone}, []any{other}, 0, synctest.Wait},
		"the start's change":         {[]any{undone}, []any{other}, 1, moment},
		"the start's change at once": {[]any{undone}, []any{other}, 1, synctest.Wait},
		"only the time differs":      {[]any{undone, same}, []any{other, same}, 0, moment},
	} {
		for _, reader := range watchers {
			bubble(t, name+", "+reader, func(t *testing.T) {
				sim := ablotest.New()
				sim.Seed("tasks", ablo.Fields{"id": "a"}, same)
				const backup = 2
				sim.Seed("tasks", c.undone...)
				go func() {
					c.pause()
					sim.Restore(backup)
					sim.Seed("tasks", c.again...)
				}()
				n, err := readFor(t, reader, stream.New(sim).Client(), ablo.AfterPosition(backup+c.start))
				if n != len(c.undone)-int(c.start) || !errors.Is(err, ablo.ErrLogRestored) {
					t.Errorf("got %d changes, %v", n, err)
				}
			})
		}
	}
}

func TestARestoreBeforeAWatchHasYieldedAnything(t *testing.T) {
	for _, reader := range watchers {
		bubble(t, reader, func(t *testing.T) {
			sim := ablotest.New()
			seed(sim, 0, 10)
			time.AfterFunc(10*time.Second, func() { sim.Restore(5); seed(sim, 100, 160) })
			if n, err := readFor(t, reader, stream.New(sim).Client(), ablo.FromNow()); n > 0 || !errors.Is(err, ablo.ErrLogRestored) {
				t.Errorf("got %d changes, %v", n, err)
			}
		})
	}
}

func TestARestoreBehindAFilteredWatchThatHasSeenNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sim := ablotest.New()
		sim.Seed("notes", make([]struct{}, 10))
		time.AfterFunc(10*time.Second, func() { sim.Restore(5); seed(sim, 0, 60) })
		if n, err := readFor(t, "Model.Watch", sim.Client(), ablo.FromNow()); n > 0 || !errors.Is(err, ablo.ErrLogRestored) {
			t.Errorf("got %d changes, %v", n, err)
		}
	})
}

func TestAnIdleWatchIsCheapAndHiddenChangesAreNoRestore(t *testing.T) {
	for _, reader := range watchers {
		bubble(t, reader, func(t *testing.T) {
			sim := ablotest.New()
			seed(sim, 0, 3)
			sim.Seed("notes", make([]struct{}, 10))
			client := stream.New(sim).Client()
			minted, err := client.Credentials.Mint(t.Context(), ablo.NewCapability{ParticipantID: "a", Operations: []string{"tasks.read"}, SyncGroups: []string{"org:org_ablotest"}, TTL: time.Hour})
			if err != nil {
				t.Fatal(err)
			}
			client, _ = client.With(ablo.WithAPIKey(minted.Token.Reveal()))
			_, err = readFor(t, reader, client, ablo.AfterPosition(13))
			t.Log(len(sim.Requests()), "requests")
			if !errors.Is(err, context.DeadlineExceeded) || len(sim.Requests()) > 155 {
				t.Errorf("got %v after %d requests", err, len(sim.Requests()))
			}
		})
	}
}

func TestAWatchOnAModelThatDoesNotExist(t *testing.T) {
	for _, reader := range []string{"Model.Watch", "stream"} {
		bubble(t, reader, func(t *testing.T) {
			sim := ablotest.New(ablotest.WithSchema(ablotest.Model{Key: "notes"}))
			_, err := readFor(t, reader, stream.New(sim).Client(), ablo.FromNow())
			if e, ok := errors.AsType[*ablo.Error](err); !ok || e.Code != ablo.CodeUnknownModel {
				t.Errorf("got %v", err)
			}
		})
	}
}
