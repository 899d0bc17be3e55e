package transfer

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// A fileCase is a file, the flags that it is imported with, and its rows or a part of its refusal.
type fileCase struct{ name, text, flags, want string }

func (c fileCase) args(t *testing.T, model string) []string {
	t.Helper()
	args := []string{"import", model, save(t, c.name, c.text)}
	return append(args, strings.Fields(c.flags)...)
}

func checkRead(t *testing.T, model string, cases []fileCase) {
	t.Helper()
	for _, c := range cases {
		var out bytes.Buffer
		err := runTo(t.Context(), &out, append(c.args(t, model), "--dry-run")...)
		if got := strings.ReplaceAll(out.String(), "\n", ""); err != nil || got != c.want {
			t.Errorf("%q %s gave %s and %v, want %s", c.text, c.flags, got, err, c.want)
		}
		if err := runTo(t.Context(), io.Discard, append(c.args(t, model), "--key", c.text+c.flags)...); err != nil {
			t.Errorf("%q passed the check, and then gave %v", c.text, err)
		}
	}
}

func checkRefused(t *testing.T, sim *ablotest.Server, model string, cases []fileCase) {
	t.Helper()
	for _, c := range cases {
		err := runTo(t.Context(), io.Discard, c.args(t, model)...)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(sim.Rows(model)) > 0 {
			t.Fatalf("%q %s gave %v, want %s", c.text, c.flags, err, c.want)
		}
	}
}

func TestOrdinaryFilesAreReadAsMeant(t *testing.T) {
	serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	due := func(cell, flags, want string) fileCase {
		return fileCase{"a.csv", "title,dueAt\na," + cell, flags, `{"title":"a","dueAt":"` + want + `"}`}
	}
	checkRead(t, "tasks", []fileCase{
		{"a.tsv", "title\tpoints\na\t1.200\nb\t1.234,50", "--decimal ,", `{"title":"a","points":1200}{"title":"b","points":1234.5}`},
		{"a.txt", "title\tpoints\na,b\t1.200\nb\t2.5", "--format tsv", `{"title":"a,b","points":1.2}{"title":"b","points":2.5}`},
		{"a.csv", "title,points\na,1.200", "", `{"title":"a","points":1.2}`},
		{"a.csv", "title,points\na,0.10000000000000001\nb,1.000000000000000056e-01", "", `{"title":"a","points":0.1}{"title":"b","points":0.1}`},
		{"a.jsonl", `{"title":"a","details":{"x":[1.50,0.10000000000000001]}}`, "", `{"details":{"x":[1.50,0.1]},"title":"a"}`},
		{"a.csv", "title,code\n3/4\" valve,\"a\r\n\"\"b\"\r\n1\" pipe,x", "", `{"title":"3/4\" valve","code":"a\r\n\"b"}{"title":"1\" pipe","code":"x"}`},
		{"a.csv", "title, code\n\n\"a, b\", \"c\"\n", "", `{"title":"a, b","code":"c"}`},
		{"a.csv", "Report\ntitle,\"Due\r\nat\"\na,2027-04-03", "", `{"title":"a","dueAt":"2027-04-03"}`},
		{"a.csv", ",title\n0,a\n1,b", "", `{"title":"a"}{"title":"b"}`},
		{"a.csv", "\"\",\"title\"\n\"1\",\"a\"\n\"2\",\"b\"", "", `{"title":"a"}{"title":"b"}`},
		{"a.csv", ",title\n7,a", "--ignore=", `{"title":"a"}`},
		{"a.csv", "title\ncaf\xe9 \x80", "--encoding windows-1252", `{"title":"café €"}`},
		{"a.csv", "title,urgent,status\na,t,In progress\nb,Y,inProgress\nc,f,\nd,N,", "", `{"title":"a","urgent":true,"status":"in_progress"}{"title":"b","urgent":true,"status":"in_progress"}{"title":"c","urgent":false}{"title":"d","urgent":false}`},
		{"a.csv", "title,code\na,=\"007\"\nb,\"=\"\"008\"\"\"", "", `{"title":"a","code":"007"}{"title":"b","code":"008"}`},
		{"a.csv", "title,code,points\na,\\N,\\N", `--null \N`, `{"title":"a"}`},
		{"a.csv", "title,code\na,NULL\nb,4.00638E+12", "--verbatim code", `{"title":"a","code":"NULL"}{"title":"b","code":"4.00638E+12"}`},
		{"a.csv", "title,points\na,1\nBuy more milk,", "--verbatim title", `{"title":"a","points":1}{"title":"Buy more milk"}`},
		{"a.csv", "title,points\na,1\nBuy milk,\nb,2\nBuy tea,", "", `{"title":"a","points":1}{"title":"Buy milk"}{"title":"b","points":2}{"title":"Buy tea"}`},
		{"a.csv", "code,title\na,\"Hi\nThanks, Bob\"", "--verbatim title", `{"code":"a","title":"Hi\nThanks, Bob"}`},
		{"a.csv", "By,Bob\ntitle,code\na,b", "--header-line 2", `{"title":"a","code":"b"}`},
		{"a.json", "[\n {\"title\": \"a\"},\n {\n  \"title\": \"b\"\n }\n]\n", "", `{"title":"a"}{"title":"b"}`},
		{"a.jsonl", `{"title":"a","dueAt":"2027-04-03T09:30:00"}`, "--zone Europe/Oslo", `{"dueAt":"2027-04-03T07:30:00Z","title":"a"}`},
		due("3-Apr-27", "--dates mdy", "2027-04-03"),
		due("4/3/27", "--dates mdy", "2027-04-03"),
		due("4/3/99 1:05 PM", "--dates dmy --zone UTC", "1999-03-04T13:05:00Z"),
		due("2027-04-03", "--zone Europe/Oslo", "2027-04-03"),
		due("2027-04-03 09:30:00 UTC", "--zone Europe/Oslo", "2027-04-03T09:30:00Z"),
		due("2027-04-03 09:30:00.5 +0200", "", "2027-04-03T09:30:00.5+02:00"),
		due("2027-04-03 09:30:00 +0000 UTC", "", "2027-04-03T09:30:00Z"),
		due("2027-10-31 03:30", "--zone Europe/Oslo", "2027-10-31T02:30:00Z"),
	})
}

func TestFilesWithTwoReadingsAreRefused(t *testing.T) {
	sim := serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	checkRefused(t, sim, "tasks", []fileCase{
		{"a.tsv", "title\tpoints\na\t1.200\nb\t1.234,50", "", `line 2, column 2 (points): "1.200" may have decimals or thousands: pass --decimal`},
		{"a.csv", "title,points\na,1.200\nb,\"1,5\"", "", "--decimal"},
		{"a.tsv", "title\tpoints\na\t1.200\nb\t7", "", "--decimal"},
		{"a.csv", "title,points\na,0.10000000000000002999", "", "would round"},
		{"a.csv", "title,points\na,72057594037927936", "", "would round"},
		{"a.csv", "id,title\n4.00638E+12,a", "--upsert", "a spreadsheet rounded"},
		{"a.csv", "title;code\na;4,00638E+12", "", "a spreadsheet rounded"},
		{"a.csv", "title,code\na,\\N", "", `pass --null '\N'`},
		{"a.csv", "id,title,code\n\"a\",\"b\",\"NULL\"", "", "--null"},
		{"a.csv", "\"id\",\"title\"\n\"a\",\"NULL\"", "", "--null"},
		{"a.csv", "id,title\n\"a\",NULL", "", "--null"},
		{"a.csv", "title,points\na,NA", "", "pass --null 'NA'"},
		{"a.csv", "title,dueAt\na,3-Apr-27", "", "--dates"},
		{"a.csv", "title,dueAt\na,4/3/45", "--dates dmy", "1945 or 2045"},
		{"a.csv", "title,dueAt\na,2027-03-28 02:30", "--zone Europe/Oslo", "clocks change"},
		{"a.csv", "title,dueAt\na,2027-10-31 02:30", "--zone Europe/Oslo", "clocks change"},
		{"a.jsonl", `{"title":"a","dueAt":"2027-04-03T09:30:00"}`, "", "--zone"},
		{"a.jsonl", `{"title":"a","dueAt":"2027-04-03 or later"}`, "--dry-run", "is not a date"},
		{"a.csv", "title\ncaf\xe9", "", "--encoding windows-1252"},
		{"a.csv", "title\ncaf\xe9", "--encoding utf-8", "not in the encoding"},
		{"a.csv", "t\x00i\x00", "", "--encoding utf-16le"},
		{"a.xlsx", "PK\x03\x04\r", "", "a workbook or a zip archive: save the sheet as CSV"},
		{"a.xlsx", "PK\x03\x04\r", "--format csv", "a workbook"},
		{"a.csv.gz", "\x1f\x8b\x08", "", "compressed: unpack it"},
		{"a.csv", ",title\n0,a\n7,b", "", `--ignore ""`},
		{"a.jsonl", `[{"title":"a"}]`, "", "--format json"},
		{"a.json", `{"title":"a"}`, "", "--format jsonl"},
	})
}

func TestNoRowIsDroppedSwallowedOrMadeUp(t *testing.T) {
	sim := serve(t, newSim())
	note := func(text string, line int) fileCase {
		return fileCase{"a.csv", text, "", fmt.Sprintf("line %d: %q may be a note", line, strings.Split(strings.Split(text, "\n")[line-1], ",")[0])}
	}
	checkRefused(t, sim, "tasks", []fileCase{
		{"a.csv", "code,title\na,\"big\nb,x\nc,y", "", "line 2, column 2: \"\\\"big\\nb,x\\nc,y\" opens a quote"},
		{"a.csv", "code,title\na,\"big\nb,\"x\"\nc,y", "", "opens a quote"},
		{"a.csv", "code,title\na,\"Big\" deal\nb,x\"", "", "opens a quote"},
		{"a.csv", "code,title\na,\"", "", "opens a quote"},
		{"a.csv", "code,title\na,\"big\nb,x\nc,3/4\"\nd,y", "", "two stray quotes"},
		{"a.csv", "code,title,points\na,\",1\nb,\",2", "", "two stray quotes"},
		{"a.csv", "title\n\"big\n3/4\"", "", "two stray quotes"},
		{"a.csv", "code,title\na,\"big\n3/4\",", "", "two stray quotes"},
		{"a.csv", "title,x\na,\"big\nb,3/4\"", "--ignore x", "two stray quotes"},
		{"a.csv", "title\n\"" + strings.Repeat("a\n", maxRowBytes/2+1<<16), "", "line 2: the row is over 16 MiB"},
		{"a.csv", "a,1\ntitle,points\nb,2", "", "--header-line 2"},
		{"a.csv", "title,code\na,b\n\uFEFFTitle,Code\nc,d", "", "line 3: the header again"},
		note("title,points\na,1\n\nProvisional,", 4),
		note("title,points\na,1\n,\nSource:,2027", 4),
		note("title,points\na,1\nSource: ONS,2027", 3),
		note("title,points\na,1\n* estimate,\nb,2", 3),
		note("title,points\na,1\nFigures are provisional,\nSee the report,", 3),
		note("title,points\na,1\nAverage,1", 3),
		note("title,code\n---,---\na,b", 2),
		note("title\na\nb\n(2 rows)", 4),
		note("id,title\na,x\nEast region,\nb,y", 3),
		note("id,title\na,x\nFigures are provisional, see the report", 3),
		{"a.json", `[{"title":"a"},`, "", "cut short"},
		{"a.json", `[{"title":"a"}`, "", "cut short"},
		{"a.json", `[{"title":"a"}] [{"title":"b"}]`, "", "the file goes on"},
		{"a.json", "[\n{\"title\":\"a\"},\n{\n\"title\":7}]", "", "line 3: title: 7 is not text"},
		{"a.json", `[null]`, "", "one JSON object"},
	})
}

func TestFilesForAModelWithNoSchema(t *testing.T) {
	sim := serve(t, ablotest.New())
	checkRefused(t, sim, "things", []fileCase{
		{"a.csv", "id;Price, EUR\nx;1,5", "", "pass --separator"},
		{"a.csv", "name\nBob\nSmith, J", "", "--header-line"},
		{"a.csv", "Report\nname;city\nBob;Oslo", "", "--header-line"},
		{"a.csv", "Bob,42\nAnn,7", "", "may be a row and not a header"},
		{"a.csv", "name,kind\na,b\nkey,id\nc,d", "", "--header-line"},
	})
	for _, c := range []fileCase{
		{"a.csv", "id;Price, EUR\nx;1,5", "--separator ;", `{"id":"x","Price, EUR":"1,5"}`},
		{"a.csv", "name,\"a;b\"\nx,y", "", `{"name":"x","a;b":"y"}`},
		{"a.csv", "sep=;\nname;\"Unit\nprice\"\nx;1", "--header-line 2", `{"name":"x","Unit price":"1"}`},
		{"a.csv", "Report\nid|name\nx|y", "", `{"id":"x","name":"y"}`},
	} {
		serve(t, ablotest.New())
		checkRead(t, "things", []fileCase{c})
	}
}
