package transfer

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestLinesUnderTheTableAreNotTakenForRows(t *testing.T) {
	sim := serve(t, newSim())
	checkRefused(t, sim, "tasks", []fileCase{
		{"a.csv", "title,points\na,1\nConfidential,", "", `line 3: "Confidential" may be a note`},
		{"a.csv", "id,title\na,x\nConfidential,", "", `line 3: "Confidential" may be a note`},
		{"a.csv", "title,points\na,0.1\nb,0.2\nc,4\n合計,4.3", "", `line 5: it adds up the rows above it: remove it, or pass --verbatim "title"`},
		{"a.csv", "id,title,points\na,a,1\nb,b,2\nc,c,4\n,,7", "--upsert", "line 5: it adds up"},
		{"a.csv", "title,code\na,b\ncode,title\nc,d", "", "line 3: the header in another order"},
	})
	checkRead(t, "tasks", []fileCase{
		{"a.csv", "title,points\na,\nb,1\nc,", "", `{"title":"a"}{"title":"b","points":1}{"title":"c"}`},
		{"a.csv", "title,points\na,1\nb,", "--verbatim title", `{"title":"a","points":1}{"title":"b"}`},
		{"a.csv", "title,points\na,1\nb,1\nc,1\nd,3\ne,1", "", `{"title":"a","points":1}{"title":"b","points":1}{"title":"c","points":1}{"title":"d","points":3}{"title":"e","points":1}`},
	})
}

func TestAMisspeltFieldInAnExportIsRefused(t *testing.T) {
	const (
		heading = "id,code,details,dueAt,points,status,title,urgent,legacy,organizationId\n"
		cells   = "a,,,,3,,x,,old,org\n"
		object  = `{"id":"b","code":null,"details":null,"dueAt":null,"points":3,"status":null,"title":"x","urgent":null,"legacy":1,"organizationId":"org"}` + "\n"
	)
	misspell := strings.NewReplacer("points", "pionts", `"b"`, `"c"`).Replace
	sim := serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	checkRefused(t, sim, "tasks", []fileCase{
		{"a.csv", misspell(heading) + cells, "--upsert", `lacks points, and has names that are no fields: correct any that is misspelt, or pass --ignore "legacy" --ignore "pionts"`},
		{"a.jsonl", misspell(object) + object, "", "line 1: the export lacks points"},
		{"a.jsonl", object + misspell(object), "", `line 2: tasks has no field "pionts"`},
	})
	checkRead(t, "tasks", []fileCase{
		{"a.jsonl", object, "", `{"code":null,"details":null,"dueAt":null,"id":"b","points":3,"status":null,"title":"x","urgent":null}`},
		{"a.csv", "id,title,createdAt,organizationId\nd,x,2027,org", "", `{"id":"d","title":"x"}`},
	})
}

func TestQuotesAndBackslashesBetweenTabs(t *testing.T) {
	sim := serve(t, newSim())
	checkRefused(t, sim, "tasks", []fileCase{
		{"a.tsv", "title\tcode\n\"Hamlet\"\tx", "", "may be text: pass --quoting none"},
		{"a.tsv", "title\tcode\n\"Big\" deal\tx", "", "pass --quoting none"},
		{"a.tsv", "title\tcode\na\\nb\tx", "", "pass --quoting backslash"},
		{"a.tsv", "title\tcode\nx\ta\\\nb\ty", "--quoting backslash", "has a backslash that starts none"},
		{"a.tsv", "title\na", "--quoting mysql", "--quoting takes"},
	})
	checkRead(t, "tasks", []fileCase{
		{"a.tsv", "title\tcode\r\n\"Hamlet\"\t\"Big\" \\n\r\n", "--quoting none", `{"title":"\"Hamlet\"","code":"\"Big\" \\n"}`},
		{"a.tsv", "title\tcode\n\"Hamlet\"\tC:\\new", "--quoting quotes", `{"title":"Hamlet","code":"C:\\new"}`},
		{"a.tsv", "title\tcode\n\"a\\nb\\\\n\t\\N", "--quoting backslash", `{"title":"\"a\nb\\n"}`},
		{"a.tsv", "\"title\"\t\"code\"\n\"a\"\t\"b\"", "", `{"title":"a","code":"b"}`},
		{"a.tsv", "title\tcode\n\"a, b\"\tC:\\Users", "", `{"title":"a, b","code":"C:\\Users"}`},
	})
}

func TestDamagedCellsAreRefused(t *testing.T) {
	sim := serve(t, newSim())
	cases := []fileCase{
		{"a.csv", "id,title\n8.0,a\n,b", "--upsert", "may be the id 8 written as a float"},
		{"a.csv", "title\na", "--upsert", "leave out --upsert"},
		{"a.csv", "title\ncafé", "--encoding windows-1252", "the file is valid UTF-8"},
	}
	for _, cell := range []string{"#N/A", "#DIV/0!", "#NAME?", "#NV", "#WERT!", "#¡VALOR!", "#Н/Д", "Err:502", "<NA>", "[NULL]"} {
		cases = append(cases, fileCase{"a.csv", "title;code\na;" + cell, "", "may stand for no value"})
	}
	checkRefused(t, sim, "tasks", cases)
	checkRead(t, "tasks", []fileCase{
		{"a.csv", "title,code\na,#FF0000\nb,#TODO", "", `{"title":"a","code":"#FF0000"}{"title":"b","code":"#TODO"}`},
		{"a.csv", "\uFEFFtitle\ncafé", "--encoding windows-1252", `{"title":"café"}`},
		{"a.csv", "title\ncafé", "--encoding utf-8", `{"title":"café"}`},
		{"a.csv", "title\ncaf\xe9", "--encoding windows-1252", `{"title":"café"}`},
	})
}

func TestAnExportWithDoubtfulRowsImportsWithNoFlags(t *testing.T) {
	source := serve(t, newSim())
	source.Seed("tasks", map[string]any{"id": "8.0", "title": "#WERT!"})
	source.Seed("tasks", map[string]any{"id": "z", "title": ""})
	file := save(t, "a.csv", run(t, "export", "tasks", "--format", "csv"))
	target := serve(t, newSim())
	run(t, "import", "tasks", file)
	if got := fmt.Sprint(target.Rows("tasks")); got != "[map[id:8.0 title:#WERT!] map[id:z title:]]" {
		t.Errorf("stored %s", got)
	}
}

func TestUpsertRefusesTextThatASpreadsheetRespelled(t *testing.T) {
	sim := serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	run(t, "import", "tasks", save(t, "seed.csv", "id,title,code\n007,a,00501\n08,b,x\n8,c,x"))
	for _, c := range []fileCase{
		{"a.csv", "id,title\n9,new\n7,a", "--upsert", `line 3: id is "7" in the file and "007" in the model`},
		{"a.csv", "id,code\n007,501", "--upsert", `line 2: code is "501" in the file and "00501" in the model`},
	} {
		before := fmt.Sprint(sim.Rows("tasks"))
		err := runTo(t.Context(), io.Discard, c.args(t, "tasks")...)
		if !strings.Contains(fmt.Sprint(err), c.want) || fmt.Sprint(sim.Rows("tasks")) != before {
			t.Errorf("%q gave %v, and left %v", c.text, err, sim.Rows("tasks"))
		}
	}
	for _, c := range []fileCase{
		{"a.csv", "id,title\n8,d\n9,new", "--upsert", "1 rows created, 1 updated"},
		{"a.csv", "id,code\n007,501", "--upsert --verbatim code", "1 updated"},
		{"a.csv", "id,title\n7,a", "--upsert --verbatim id", "1 rows created"},
	} {
		if report := run(t, c.args(t, "tasks")...); !strings.Contains(report, c.want) {
			t.Errorf("%q gave %s", c.text, report)
		}
	}
}

func TestFiltersInDoubtSayWhatToWrite(t *testing.T) {
	serve(t, newSim())
	for filter, want := range map[string]string{"title<>a": "write !=", "points=1,234": "write it like 1234.5", "dueAt>3/4/2027": "write it like", "dueAt>2027-04-03 09:30": "write it like"} {
		if err := runTo(t.Context(), io.Discard, "export", "tasks", "--where", filter); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", filter, err)
		}
	}
}
