package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// onBothStores runs a test on Ablo's own storage, and on a connected database that queues its writes.
func onBothStores(t *testing.T, test func(t *testing.T, sim *ablotest.Server)) {
	t.Helper()
	t.Run("hosted", func(t *testing.T) { test(t, serve(t, newSim())) })
	t.Run("connected", func(t *testing.T) { test(t, serve(t, newSim(ablotest.WithConnectedDatabase(time.Millisecond)))) })
}

func TestEachSpellingOfAModelIsTheSameImport(t *testing.T) {
	onBothStores(t, func(t *testing.T, sim *ablotest.Server) {
		file := save(t, "a.csv", "title\na\nb")
		for _, model := range []string{"tAsKs", "tasks", "Tasks", "Task"} {
			run(t, "import", model, file)
		}
		if rows := sim.Rows("tasks"); len(rows) != 2 {
			t.Errorf("stored %v", rows)
		}
	})
}

// The testdata holds the requests that the command of v0.2.0 sent for these files, each under another spelling of the model.
func TestImportByAnEarlierReleaseIsRecognised(t *testing.T) {
	files := map[string]string{
		"a.csv":   "Title,points,dueAt,status\n\"a\r\n<b>\",\"1,234.50\",2027-04-03 09:30:00+02,Done\nb,,3 Apr 2027,\n",
		"a.jsonl": `{"title": "a <b>", "points": 1.50, "dueAt": "2027-04-03T09:30:00.000Z"}` + "\n" + `{"title":"b","dueAt":"2027-04-03"}`,
	}
	recorded, err := os.ReadFile("testdata/v0.2.0-commits.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(recorded) {
		var sent struct {
			Path, Key string
			Body      json.RawMessage
		}
		if err := json.Unmarshal(line, &sent); err != nil {
			t.Fatal(err)
		}
		onBothStores(t, func(t *testing.T, sim *ablotest.Server) {
			request := httptest.NewRequest(http.MethodPost, sent.Path, bytes.NewReader(sent.Body))
			request.Header = http.Header{"Authorization": {"Bearer sk_test_transfer"}, "Content-Type": {"application/json"}, "Idempotency-Key": {sent.Key}}
			sim.ServeHTTP(httptest.NewRecorder(), request)
			name := strings.Split(sent.Key, ":")[2]
			for _, model := range []string{"tasks", "Tasks", "Task"} {
				report := run(t, "import", model, save(t, name, files[name]))
				if !strings.HasPrefix(report, "Nothing was written") || len(sim.Rows("tasks")) != 2 {
					t.Errorf("after %s, %s gave %q and %d rows", sent.Key, model, report, len(sim.Rows("tasks")))
				}
			}
		})
	}
}

func TestUpsertOfAnExportCreatesItsNewRowsOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, sim *ablotest.Server) {
		sim.Seed("tasks", map[string]any{"id": "a", "title": "old", "dueAt": "2027-04-03"})
		exported := run(t, "export", "tasks", "--format", "csv")
		header, _, _ := strings.Cut(exported, "\n")
		newRow := ",,,2027-04-03 09:30,,,new," + strings.Repeat(",", strings.Count(header, ",")-7) + "\n"
		upsert := func(text, want string) {
			t.Helper()
			if got := run(t, "import", "tasks", save(t, "a.csv", text), "--upsert", "--zone", "Europe/Oslo"); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		upsert(exported+newRow+newRow, "2 rows created, 0 updated, 1 unchanged")
		upsert(header+"\n"+newRow+newRow, "Nothing was written")
		upsert(run(t, "export", "tasks", "--format", "csv")+newRow, "1 rows created, 0 updated, 3 unchanged")
		stored := fmt.Sprint(sim.Rows("tasks"))
		if strings.Count(stored, "dueAt:2027-04-03T07:30:00") != 3 || !strings.Contains(stored, "dueAt:2027-04-03 id:a ") {
			t.Errorf("stored %s", stored)
		}
	})
}

func TestUpsertNeverRepeatsOrRevertsARowWithNoID(t *testing.T) {
	sim := serve(t, newSim())
	refused := func(want string, args ...string) {
		t.Helper()
		if err := runTo(t.Context(), io.Discard, append([]string{"import", "tasks", "--upsert"}, args...)...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v gave %v, want %s", args, err, want)
		}
	}
	file := save(t, "a.jsonl", `{"id":"a","title":"x"}`+"\n"+`{"id":null,"title":"y"}`)
	run(t, "import", "tasks", file, "--upsert")
	// Users' rows have this id, so the way in which it is derived must not change.
	const derived = "e508a8d4-28fd-59b1-ac68-375d56c922da"
	run(t, "import", "tasks", save(t, "b.csv", "id,title\n"+derived+",edited"), "--upsert")
	refused("Give the line the id "+derived, file)

	file = save(t, "c.csv", "id,title\nb,x\n,z")
	run(t, "import", "tasks", file)
	refused("ran without --upsert", file)
	refused("needs title", save(t, "d.csv", "id,code\n,x"))
	refused("no row has an id", save(t, "d.jsonl", `{"title":"x"}`))
	if rows := sim.Rows("tasks"); len(rows) != 4 {
		t.Errorf("stored %v", rows)
	}
}

func TestAnyUndeclaredColumnOfAnExportIsLeftOut(t *testing.T) {
	serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	checkRead(t, "tasks", []fileCase{
		{"a.csv", "id,code,details,dueAt,points,status,title,urgent,createdAt,legacyRef,organizationId\na,,,,,,x,,2027-01-01,7,org", "", `{"id":"a","title":"x"}`},
		{"a.jsonl", `{"id":"b","title":"x","archivedAt":null,"organizationId":"org"}`, "--ignore archivedAt", `{"id":"b","title":"x"}`},
	})
}

func TestIdleInputEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle, feed := io.Pipe()
		defer feed.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		cmd := importCommand()
		cmd.SetIn(idle)
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		cmd.SetArgs([]string{"tasks", "-", "--format", "csv", "--key", "k"})
		if err := cmd.ExecuteContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
