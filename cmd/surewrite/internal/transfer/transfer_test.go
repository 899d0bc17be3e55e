package transfer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func newSim(opts ...ablotest.Option) *ablotest.Server {
	return ablotest.New(append(opts, ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task", Fields: map[string]ablotest.Field{
		"title":   {Type: "string"},
		"code":    {Type: "string", Optional: true},
		"points":  {Type: "number", Optional: true},
		"urgent":  {Type: "boolean", Optional: true},
		"dueAt":   {Type: "date", Optional: true},
		"details": {Type: "json", Optional: true},
		"status":  {Enum: []string{"todo", "in_progress", "done"}, Optional: true},
	}}))...)
}

func serve[H http.Handler](t *testing.T, handler H) H {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("ABLO_API_URL", server.URL)
	t.Setenv("ABLO_API_KEY", "sk_test_transfer")
	return handler
}

func runTo(ctx context.Context, out io.Writer, args ...string) error {
	root := &cobra.Command{SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(Commands()...)
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(io.Discard)
	return root.ExecuteContext(ctx)
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if err := runTo(t.Context(), &out, args...); err != nil {
		t.Fatal(args, err)
	}
	return out.String()
}

func save(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExportImportsToTheSameRows(t *testing.T) {
	for _, format := range []string{"csv", "jsonl"} {
		source := serve(t, newSim())
		for i, text := range []string{"007", "", "'", "=1+1", "'=1", "'tis", "-", " a ", "a\r\nb\nc\r", `"é";,`, "null", "NULL", `\N`, `'\N`, "4.00638E+12", "4,00638E+12", "'NULL", "#N/A", `="007"`, "a,\n,,,,,,b"} {
			source.Seed("tasks", map[string]any{
				"id": fmt.Sprint("t", i+10), "title": text, "code": text, "details": text,
				"points": -1.234, "urgent": i%2 == 0, "dueAt": "2027-04-03T09:30:00.000Z", "status": "done",
			})
		}
		for _, id := range []string{" a", "a ", "' a", "'a ", "=a ", "'", "'a", " ", "Total", "NULL", "8.0", "'8.0", "1E+12", "z is last"} {
			source.Seed("tasks", map[string]any{"id": id, "title": "Total"})
		}
		source.Seed("tasks", map[string]any{"id": "t99", "title": "Total", "points": -13.574})
		source.Seed("tasks", map[string]any{"id": "u", "title": "x", "points": 1e21, "details": map[string]any{"a": []int{1}}})
		exported := run(t, "export", "tasks", "--format", format)
		if format == "csv" && strings.Contains(exported, ",=") {
			t.Errorf("a formula is exported as it is:\n%s", exported)
		}
		target := serve(t, newSim())
		run(t, "import", "tasks", save(t, "tasks."+format, exported))
		if got, want := target.Rows("tasks"), source.Rows("tasks"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave\n%q, not\n%q", format, got, want)
		}
	}
}

func TestImportReadsASpreadsheet(t *testing.T) {
	serve(t, newSim())
	file := save(t, "a.csv", "\uFEFFTitle\r\n;;\r\nTITLE;Code;Points;Due at;Urgent;Status;Notes;\r\n;;;\r\nShip;007;1.234,5;03/04/2027 09:30;TRUE;Done;x;\r\n")
	got := run(t, "import", "tasks", file, "--dry-run", "--dates", "dmy", "--zone", "UTC", "--ignore", "notes")
	if want := `{"title":"Ship","code":"007","points":1234.5,"dueAt":"2027-04-03T09:30:00Z","urgent":true,"status":"done"}` + "\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestImportTrimsOnlyWhereTheHeaderIsSpaced(t *testing.T) {
	serve(t, newSim())
	for heading, code := range map[string]string{"title, code": "007", "title,code": " 007"} {
		got := run(t, "import", "tasks", save(t, "a.csv", heading+"\na, 007"), "--dry-run")
		if got != `{"title":"a","code":"`+code+`"}`+"\n" {
			t.Errorf("%s gave %s", heading, got)
		}
	}
}

func TestDryRunRefusesAMisspeltModel(t *testing.T) {
	serve(t, newSim())
	if err := runTo(t.Context(), io.Discard, "import", "taks", save(t, "a.csv", "title\na"), "--dry-run"); err == nil {
		t.Error("the file passed the check")
	}
}

func TestImportNamesTheFaultAndWritesNothing(t *testing.T) {
	sim := serve(t, newSim())
	for _, c := range []struct{ name, text, want string }{
		{"a.csv", "title,dueAt\na,\nb,03/04/2027", "line 3, column 2 (dueAt): \"03/04/2027\" may have the day or the month first"},
		{"a.csv", "title,dueAt\nb,2027-04-03 09:30", "--zone"},
		{"a.csv", "title;points\nb;1.234", "--decimal"},
		{"a.csv", "title,points\nb,\"1,234\"", "--decimal"},
		{"a.csv", "title,points\nb,9007199254740993", "would round"},
		{"a.csv", "title,points\nb,1,5", "line 2, column 3"},
		{"a.csv", "title,points\nb", "line 2: 1 cells"},
		{"a.csv", "id,title\na ,x", "has spaces around it"},
		{"a.csv", "title,points\na,1.5\nTotal,1\nTOTAL:,2.50", "line 4: it adds up the rows above it"},
		{"a.csv", "title,points\na,0.33\nb,0.33\nc,0.33\nEast total (3 rows),1.00", "line 5: it adds up"},
		{"a.csv", "id,title,points\na,x,1\nb,y,-1\nSum,,0", "line 4: it adds up"},
		{"a.jsonl", `{"id":"..","title":"a"}`, "cannot be part of a URL"},
		{"a.csv", "title\na\nb\x00", "line 3, column 1 (title): \"b\\x00\" has a NUL"},
		{"a.jsonl", `{"title":"a","details":{"\\\u0000":1}}`, "has a NUL"},
		{"a.csv", "title,dueAt\na,0000-01-01", "years 1 to 9999"},
		{"a.jsonl", `{"title":"a","dueAt":"9999-12-31T23:59:59.9999999Z"}`, "years 1 to 9999"},
		{"a.csv", "title,size\nb,1", `no field "size"`},
		{"a.csv", "code\nb", "no column for title"},
		{"a.csv", "title\n\xe9", "not UTF-8"},
		{"a.csv", "id,title\na,x\nb,y\na,z", `line 4: the id "a" is also on line 2`},
		{"a.jsonl", "{\"title\":\"a\"}\n\n{\"title\":7}", "line 3: title: 7 is not text"},
		{"a.jsonl", `{"title":"a","details":[9007199254740993]}`, "would round"},
		{"a.jsonl", `{"title":"a"} {}`, "one JSON object"},
	} {
		err := runTo(t.Context(), io.Discard, "import", "tasks", save(t, c.name, c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || len(sim.Rows("tasks")) > 0 {
			t.Errorf("%q gave %v", c.text, err)
		}
	}
}

func TestImportGoesOnAfterAnInterrupt(t *testing.T) {
	sim := newSim()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var commits atomic.Int32
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sim.ServeHTTP(w, r)
		if r.Method == http.MethodPost && commits.Add(1) == 1 {
			interrupt()
		}
	}))
	file := save(t, "a.csv", "title\n"+strings.Repeat("same\n", 3000))
	if err := runTo(ctx, io.Discard, "import", "tasks", file); err == nil {
		t.Fatal("the interrupted run reported success")
	}
	resumed, again := run(t, "import", "tasks", file), run(t, "import", "tasks", file)
	if !strings.Contains(resumed, "an earlier run") || !strings.HasPrefix(again, "Nothing was written") || len(sim.Rows("tasks")) != 3000 {
		t.Errorf("%d rows after %q and %q", len(sim.Rows("tasks")), resumed, again)
	}
}

func TestUpsertThenFilteredExport(t *testing.T) {
	serve(t, newSim())
	run(t, "import", "tasks", save(t, "a.csv", "id,title,points,code\na,A,1,x\nb,B,2,y"))
	got := run(t, "import", "tasks", save(t, "a.csv", "id,title,points\na,A,1\nb,B2,\nc,C,10"), "--upsert")
	if !strings.Contains(got, "1 rows created, 1 updated, 1 unchanged") {
		t.Error(got)
	}
	for filter, want := range map[string]string{"points=": "b,y,,,,,B2,", "points>2": "c,,,,10,,C,"} {
		got := run(t, "export", "tasks", "--format", "csv", "--where", filter)
		if got != "id,code,details,dueAt,points,status,title,urgent\n"+want+"\n" {
			t.Errorf("%s gave %s", filter, got)
		}
	}
}

func TestDoubtfulJSONLinesAndFiltersAreRefused(t *testing.T) {
	serve(t, newSim())
	for line, want := range map[string]string{
		`{"title":"x\ud800"}`:                     "surrogate",
		`{"title":"a","title":"b"}`:               "twice",
		`{"title":"\ud83d\ude00 \\ud800 title:"}`: "<nil>",
	} {
		if err := runTo(t.Context(), io.Discard, "import", "tasks", save(t, "a.jsonl", line), "--dry-run"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %s", line, err, want)
		}
	}
	if err := runTo(t.Context(), io.Discard, "export", "tasks", "--where", "title=>t"); !strings.Contains(fmt.Sprint(err), ">=") {
		t.Errorf("got %v", err)
	}
}
