package transfer

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestFieldsWithADefaultAreLeftOutWhereTheyHaveNoValue(t *testing.T) {
	sim := serve(t, ablotest.New(ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task", Fields: map[string]ablotest.Field{
		"title": {Type: "string", Default: "untitled"}, "points": {Type: "number", Default: 3},
	}})))
	const want = `{"id":"a"}` + "\n" + `{"id":"b","title":"","points":0}` + "\n"
	for name, text := range map[string]string{
		"a.csv":   "id,title,points\na,,\nb,',0",
		"a.jsonl": `{"id":"a","points":null}` + "\n" + `{"id":"b","title":"","points":0}`,
	} {
		args := []string{"import", "tasks", save(t, name, text), "--dry-run", "--has-default", "Title", "--has-default", "points"}
		if created, upserted := run(t, args...), run(t, append(args, "--upsert")...); created != want || upserted != want {
			t.Errorf("%s gave %s and with --upsert %s", name, created, upserted)
		}
	}
	file := save(t, "a.csv", "title\na")
	for name, want := range map[string]string{"points": "<nil>", "title": "no column for points", "size": `no field "size"`, "id": "does not take id"} {
		if err := runTo(t.Context(), io.Discard, "import", "tasks", file, "--dry-run", "--has-default", name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("--has-default %s gave %v, want %s", name, err, want)
		}
	}
	run(t, "import", "tasks", save(t, "a.csv", "id,title,points\na,x,\nb,y,0"), "--has-default", "points")
	if got := fmt.Sprint(sim.Rows("tasks")); got != "[map[id:a points:3 title:x] map[id:b points:0 title:y]]" {
		t.Errorf("stored %s", got)
	}
}

func TestExportOfADatabaseImportsToTheSameRows(t *testing.T) {
	for _, format := range []string{"csv", "jsonl"} {
		source := serve(t, newSim(ablotest.WithConnectedDatabase(0)))
		source.Seed("tasks", map[string]any{"id": "a", "title": "1.50", "points": -19.9, "dueAt": "2027-01-02T03:04:05.000Z"})
		exported := run(t, "export", "tasks", "--format", format)
		respelled := save(t, "a."+format, strings.Replace(exported, "03:04:05.000Z", "04:04:05+01:00", 1))
		if report := run(t, "import", "tasks", respelled, "--upsert"); !strings.HasPrefix(report, "Nothing was written") {
			t.Errorf("%s: %s", format, report)
		}

		serve(t, newSim(ablotest.WithConnectedDatabase(0)))
		got := run(t, "import", "tasks", save(t, "a."+format, exported), "--dry-run")
		if !strings.Contains(got, `"points":-19.9`) || !strings.Contains(got, `"title":"1.50"`) || strings.Contains(got, "createdAt") {
			t.Errorf("%s imports as %s", exported, got)
		}
	}
}

func TestValuesThatNoImportTakesAreRespelledOrKeptWhole(t *testing.T) {
	from := table{fields: map[string]ablo.SchemaField{"at": {Type: "date"}, "price": {Type: "number"}, "wide": {Type: "number"}}}
	row := members{"at": []byte(`"2027-01-02 03:04:05.5"`), "price": []byte(`"19.90"`), "wide": []byte(`"9007199254740993"`)}
	from.asImported(row)
	if got, _ := json.Marshal(row); string(got) != `{"at":"2027-01-02T03:04:05.5Z","price":19.9,"wide":"9007199254740993"}` {
		t.Errorf("got %s", got)
	}
}
