package main

import (
	"io"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func loadText(t *testing.T, text string) (*ablotest.Server, error) {
	t.Helper()
	sim := ablotest.New()
	_, err := load(t.Context(), ablo.NewModel[record](sim.Client(), "tasks"), "test", strings.NewReader(text), io.Discard)
	return sim, err
}

func TestLoadTakesFilesAsSaved(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	sim, err := loadText(t, "\uFEFF{\"id\":\"a\",\"n\":1}\r\n\r\n \t\n"+`{"id":"b","title":"`+long+`"}`)
	if rows := sim.Rows("tasks"); err != nil || len(rows) != 2 || rows[0]["n"] != 1.0 || rows[1]["title"] != long {
		t.Fatalf("got %d rows, %v", len(rows), err)
	}
}

func TestLoadNamesTheLineAtFault(t *testing.T) {
	for _, bad := range []string{`{"n":`, `null`, `[{}]`, `{} {}`, "{}\r{}", "{\"t\":\"\xe9\"}", `{"id":7}`, `{"n":9007199254740993}`} {
		sim, err := loadText(t, "{\"n\":1}\n\n"+bad+"\n{\"n\":2}\n")
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || len(sim.Rows("tasks")) != 0 {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
