package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// hostile would clear a terminal, start a line and reverse the text after it.
const hostile = "x\x1b[2J\n\u009b\u202e"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve points the commands at a connected database that has the tasks a and b.
func serve(t *testing.T) *ablo.Model[ablo.Fields] {
	t.Helper()
	server := httptest.NewServer(ablotest.New(ablotest.WithModel("tasks"), ablotest.WithConnectedDatabase(time.Millisecond)))
	t.Cleanup(server.Close)
	t.Setenv("ABLO_API_URL", server.URL)
	t.Setenv("ABLO_API_KEY", "sk_test_inspect")
	tasks := newTasks(t)
	for _, id := range []string{"a", "b"} {
		_, err := tasks.Create(t.Context(), ablo.Fields{"id": id, "title": "A", "status": "todo"})
		must(t, err)
	}
	return tasks
}

func newTasks(t *testing.T) *ablo.Model[ablo.Fields] {
	t.Helper()
	client, err := ablo.NewClient()
	must(t, err)
	return ablo.NewModel[ablo.Fields](client, "tasks")
}

func runTo(ctx context.Context, out io.Writer, args ...string) error {
	root := &cobra.Command{SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(Commands()...)
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(io.Discard)
	return root.ExecuteContext(ctx)
}

// run returns a command's output, which must be safe on a terminal.
func run(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	must(t, runTo(t.Context(), &out, args...))
	if strings.ContainsAny(out.String(), "\x1b\u009b\u202e") {
		t.Errorf("%v printed %q", args, out.String())
	}
	t.Log(args, "\n", out.String())
	return out.String()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestClaimsListsHoldersAndWaiters(t *testing.T) {
	tasks := serve(t)
	before := time.Now().Add(-time.Second)
	claim, err := tasks.Claim(t.Context(), "a", ablo.Description(hostile))
	must(t, err)
	defer claim.Release()
	ctx, stop := context.WithCancel(t.Context())
	rival, inLine, done := newTasks(t), make(chan int, 10), make(chan struct{})
	go func() {
		defer close(done)
		_, _ = rival.Claim(ctx, "a", ablo.Description("billing"), ablo.OnPosition(func(n int) { inLine <- n }))
	}()
	defer func() { stop(); <-done }()
	<-inLine

	text := run(t, "claims", "tasks")
	if wantIn(t, text, "holds  agent:", "waits  agent:", "billing"); strings.Count(text, "\n") != 3 {
		t.Errorf("got %q, want three lines", text)
	}
	var holder claimLine
	must(t, json.NewDecoder(strings.NewReader(run(t, "claims", "tasks", "--id", "a", "--since", "--json"))).Decode(&holder))
	if holder.ClaimID != claim.ID() || holder.Description != hostile || holder.Since.Before(before) || holder.Since.After(time.Now()) {
		t.Errorf("got %+v", holder)
	}
	if text := run(t, "claims", "tasks", "--id", "b"); text != "" {
		t.Errorf("a free row gave %q", text)
	}
}

func TestOutcomeFindsAWriteUnderAClaim(t *testing.T) {
	tasks := serve(t)
	claim, err := tasks.Claim(t.Context(), "a")
	must(t, err)
	_, err = claim.Update(t.Context(), ablo.Fields{"status": "done"})
	must(t, errors.Join(err, claim.Release()))
	var key string
	for record, err := range tasks.Client().Commits.All(t.Context(), ablo.CommitQuery{}) {
		must(t, err)
		key = record.ID
		break
	}
	wantIn(t, run(t, "outcome", key), "Outcome: applied", "by agent:", "update tasks a")
	wantIn(t, run(t, "outcome", key, "--json"), `"outcome":"applied"`, `"id":"a"`)

	var out bytes.Buffer
	if err := runTo(t.Context(), &out, "outcome", "never-sent"); !errors.Is(err, errUnknown) {
		t.Errorf("got %v", err)
	}
	wantIn(t, out.String(), "Outcome: unknown", "were searched")
}

func TestTailReplaysOneRow(t *testing.T) {
	tasks := serve(t)
	_, err := tasks.Update(t.Context(), "a", ablo.Fields{"title": hostile, "status": "todo"})
	must(t, err)
	text := run(t, "tail", "tasks", "--id", "a", "--no-follow")
	created, updated, _ := strings.Cut(text, "update by ")
	wantIn(t, updated, `title: "A" -> "x\u001b[2J\n\u009b\u202e"`)
	if strings.Count(created, "create by ") != 1 || strings.Contains(updated, "status") {
		t.Errorf("got %q", text)
	}
	wantIn(t, run(t, "tail", "tasks", "--id", "a", "--no-follow", "--json"), `{"field":"title","from":"A","to":"x\u001b`)
	if err := runTo(t.Context(), io.Discard, "tail", "tasks", "--id", "", "--no-follow"); err == nil {
		t.Error("an empty --id was taken for every row")
	}
}

type stopAtFirstLine struct {
	stop context.CancelFunc
	line string
}

func (s *stopAtFirstLine) Write(p []byte) (int, error) {
	s.line = string(p)
	s.stop()
	return len(p), nil
}

func TestTailPrintsChangesUntilStopped(t *testing.T) {
	serve(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out := &stopAtFirstLine{stop: stop}
	must(t, runTo(ctx, out, "tail", "tasks", "--from-beginning"))
	wantIn(t, out.line, `"id":"a","data":{`, `"title":"A"`)
}

func TestHistoryComparesValues(t *testing.T) {
	var row rowHistory
	for _, step := range []struct{ data, previous, want string }{
		{`{"n":9007199254740992,"o":{"a":1,"b":2}}`, `{"o":{"b":2,"a":1}}`, `[{"field":"n","to":9007199254740992}]`},
		{`{"n":9007199254740993}`, ``, `[{"field":"n","from":9007199254740992,"to":9007199254740993}]`},
		{`{"o":{"b":2,"a":1}}`, ``, `[]`},
		{``, ``, `null`},
		{`{"n":1}`, ``, `[{"field":"n","to":1}]`},
	} {
		got, err := json.Marshal(row.apply(ablo.Change{Op: ablo.ChangeUpdate, Data: []byte(step.data), Previous: []byte(step.previous)}))
		if err != nil || string(got) != step.want {
			t.Errorf("%s gave %s, %v; want %s", step.data, got, err, step.want)
		}
	}
}

func TestClaimsRefusesAnUnknownModel(t *testing.T) {
	serve(t)
	if out := run(t, "claims", "tasks"); strings.Contains(out, "agent:") {
		t.Errorf("a model with no claims printed %q", out)
	}
	if err := runTo(t.Context(), io.Discard, "claims", "taskz"); err == nil || !strings.Contains(err.Error(), "taskz") {
		t.Errorf("got %v", err)
	}
}
