package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func TestRowsOutliveARestart(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--data", dir, "--seed", writeFile(t, "tasks.jsonl", `{"id":"seeded"}`)}
	server := start(t, args...)
	server.send(t, "POST", "/api/v1/models/tasks", "{\"id\":\"t1\",\"data\":{\"tags\":[\n1.50\n]}}")
	server.send(t, "POST", "/api/v1/models/a%2Fb", `{"id":"odd","data":{}}`)
	server.send(t, "DELETE", "/api/v1/models/tasks/seeded", "")
	wantAll(t, fmt.Sprint(execute(t.Context(), io.Discard, args)), "another surewrite dev")
	server.stop()

	saved, err := os.ReadFile(filepath.Join(dir, "tasks.jsonl")) //nolint:gosec // The folder is the test's.
	must(t, err)
	if want := `{"id":"t1","tags":[1.50]}` + "\n"; string(saved) != want {
		t.Errorf("saved %q, want %q", saved, want)
	}
	server = start(t, args...)
	_, rows := server.send(t, "GET", "/api/v1/models/tasks", "")
	if !strings.Contains(rows, `"t1"`) || strings.Contains(rows, "seeded") {
		t.Errorf("after the restart: %s", rows)
	}
	_, rows = server.send(t, "GET", "/api/v1/models/a%2Fb", "")
	wantAll(t, rows, `"odd"`)
}

func TestKeysOutliveARestart(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--data", dir, "--seed", writeFile(t, "tasks.jsonl", `{"id":"t1","title":""}`)}
	for run := range 3 {
		server := start(t, args...)
		_, tasks := server.client(t)
		_, err := tasks.Create(t.Context(), task{Title: "once"}, ablo.IdempotencyKey("create"))
		must(t, err)
		_, err = tasks.Modify(t.Context(), "t1", func(row *task) error { row.Title += "+"; return nil }, ablo.IdempotencyKey("modify"))
		if errors.Is(err, ablo.ErrAlreadyApplied) != (run > 0) {
			t.Errorf("run %d: %v", run, err)
		}
		if row, err := tasks.Get(t.Context(), "t1"); err != nil || row.Data.Title != "+" {
			t.Errorf("run %d: read %+v, %v", run, row, err)
		}
		server.stop()
		must(t, appendFile(writeFile(t, "torn", `{"key":"cut off by a k`), filepath.Join(dir, commitFile)))
	}
}

// A write must come back with both its rows and its key, or with neither.
func TestSaveIsAllOrNothing(t *testing.T) {
	ready := func(dir, name string) string { return filepath.Join(dir, readyFolder, name) }
	for name, c := range map[string]struct {
		interrupt func(dir string) error
		rows      int
	}{
		"killed in the draft": {func(dir string) error { return os.Rename(ready(dir, ""), filepath.Join(dir, draftFolder)) }, 0},
		"killed when ready":   {func(string) error { return nil }, 1},
		"killed after the commits": {func(dir string) error {
			return appendFile(ready(dir, commitFile), filepath.Join(dir, commitFile))
		}, 1},
		"model's file deleted": {func(dir string) error { return os.Remove(ready(dir, "tasks.jsonl")) }, 0},
	} {
		dir := t.TempDir()
		run := func() (folder *dataFolder, rowsAtStart, rowsAfterWrite int) {
			sim := ablotest.New()
			folder, err := openDataFolder(dir, sim)
			must(t, err)
			defer folder.release()
			rowsAtStart = len(sim.Rows("tasks"))
			_, err = ablo.NewModel[task](sim.Client(), "tasks").Create(t.Context(), task{Title: "once"}, ablo.IdempotencyKey("k"))
			must(t, err)
			return folder, rowsAtStart, len(sim.Rows("tasks"))
		}
		folder, _, _ := run()
		must(t, folder.prepareSave())
		must(t, c.interrupt(dir))
		if _, before, after := run(); before != c.rows || after != 1 {
			t.Errorf("%s: %d rows at the start, and %d after the write was repeated", name, before, after)
		}
	}
}

func TestKeyMintedBeforeARestartHasExpired(t *testing.T) {
	server := start(t)
	_, reply := server.send(t, "POST", "/api/v1/capabilities", `{"participantKind":"agent","participantId":"a","operations":["tasks.read"],"ttlSeconds":600}`)
	var minted struct{ Token string }
	must(t, json.Unmarshal([]byte(reply), &minted))
	if status, _ := server.send(t, "GET", "/api/v1/models/tasks", "", "Authorization", "Bearer "+minted.Token); status != http.StatusOK {
		t.Fatalf("the key got %d; it was minted with %s", status, reply)
	}
	_, reply = start(t).send(t, "GET", "/api/v1/models/tasks", "", "Authorization", "Bearer "+minted.Token)
	wantAll(t, reply, "apikey_expired")
}

func first(changes iter.Seq2[ablo.Change, error]) (ablo.Change, error) {
	for change, err := range changes {
		return change, err
	}
	return ablo.Change{}, errors.New("the feed ended")
}

func TestPositionsFromBeforeARestartAreRefused(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	dir := t.TempDir()
	server := start(t, "--data", dir)
	client, tasks := server.client(t)
	feeds := map[string]func(ablo.Start) iter.Seq2[ablo.Change, error]{
		"log":    func(s ablo.Start) iter.Seq2[ablo.Change, error] { return client.Log.Watch(ctx, s, ablo.LogFilter{}) },
		"stream": func(s ablo.Start) iter.Seq2[ablo.Change, error] { return realtime.Changes(ctx, client, s) },
	}
	empty, err := client.Log.Head(ctx)
	must(t, err)
	created, err := tasks.Create(ctx, task{ID: "gone"})
	must(t, err)
	for name, feed := range feeds {
		if change, err := first(feed(ablo.AfterCursor(empty))); err != nil || change.RowID != "gone" {
			t.Errorf("%s before the restart: %+v, %v", name, change, err)
		}
	}
	_, err = tasks.Delete(ctx, "gone")
	must(t, err)
	server.stop()

	client, tasks = start(t, "--data", dir).client(t)
	for range 3 { // the new log grows past the old one's length
		_, err = tasks.Create(ctx, task{Title: "new"})
		must(t, err)
	}
	for name, feed := range feeds {
		for _, old := range []ablo.Start{ablo.AfterCursor(empty), ablo.AfterPosition(created.LastSyncID)} {
			if change, err := first(feed(old)); err == nil || ctx.Err() != nil {
				t.Errorf("%s from %v skipped the delete: %+v, %v", name, old, change, err)
			}
		}
	}
}

func TestMirrorOutlivesARestart(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	dir := t.TempDir()
	server := start(t, "--data", dir, "--seed", writeFile(t, "tasks.jsonl", `{"id":"gone"}`))
	_, tasks := server.client(t)
	view, err := mirror.Start(ctx, tasks)
	must(t, err)
	server.stop()

	must(t, os.WriteFile(filepath.Join(dir, "tasks.jsonl"), nil, 0o600))
	start(t, "--data", dir, "--addr", strings.TrimPrefix(server.url, "http://"))
	created, err := tasks.Create(ctx, task{ID: "new"})
	must(t, err)
	must(t, view.WaitFor(ctx, created.LastSyncID))
	if _, kept := view.Get("gone"); kept || view.Len() != 1 {
		t.Errorf("the mirror has %d rows, and kept the removed one: %v", view.Len(), kept)
	}
}
