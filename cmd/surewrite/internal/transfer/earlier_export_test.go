package transfer

import (
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// The cells are as the command of v0.2.0 exported them.
func TestEarlierExportKeepsItsApostrophes(t *testing.T) {
	const exported = "id,title\nt01,'NULL\nt02,''NULL\nt04,''=1\nt12,'4.00638E+12\nt15,'#N/A\nt17,'\\N\n'8.0,x\n'NULL,x\n"
	titles := map[string]string{
		"t01": "'NULL", "t02": "''NULL", "t04": "'=1", "t12": "'4.00638E+12", "t15": "'#N/A", "t17": `'\N`, "'8.0": "x", "'NULL": "x",
	}
	onBothStores(t, func(t *testing.T, sim *ablotest.Server) {
		run(t, "import", "tasks", save(t, "tasks.csv", exported))
		for id, want := range titles {
			if row, _ := sim.Row("tasks", id); row["title"] != want {
				t.Errorf("the title of %s is %q, want %q", id, row["title"], want)
			}
		}
	})
}

// The values are as the command of v0.2.0 exported them from a numeric column.
func TestEarlierExportOfADatabaseHasNumbersAsText(t *testing.T) {
	serve(t, newSim(ablotest.WithConnectedDatabase(0)))
	file := save(t, "tasks.jsonl", `{"createdAt":"2027-01-04T21:37:20.631Z","createdBy":null,"id":"a","organizationId":"org_ablotest","points":"5.5","title":"007"}`)
	if got := run(t, "import", "tasks", file, "--dry-run"); got != `{"id":"a","points":5.5,"title":"007"}`+"\n" {
		t.Errorf("got %s", got)
	}
	run(t, "import", "tasks", file)
	if got := run(t, "import", "tasks", file, "--upsert"); !strings.HasPrefix(got, "Nothing was written") {
		t.Errorf("the upsert gave %s", got)
	}
}
