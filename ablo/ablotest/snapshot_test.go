package ablotest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestTablesIgnoreLaterWrites(t *testing.T) {
	sim := ablotest.New()
	sim.Seed("tasks", map[string]any{"id": "b", "n": 1}, map[string]any{"id": "a"})
	before := sim.Tables()[0]
	sim.Seed("tasks", map[string]any{"id": "b", "n": 2}, map[string]any{"id": "c"})
	var rows []string
	for _, row := range before.From("b") {
		rows = append(rows, string(row))
	}
	if len(rows) != 1 || rows[0] != `{"id":"b","n":1}` || before.Len != 2 || before.Position != 2 {
		t.Errorf("got %v in %+v", rows, before)
	}
	if last := sim.LastChanges(1); len(last) != 1 || last[0].RowID != "c" || last[0].Position != 4 {
		t.Errorf("the last change is %+v", last)
	}
}

func TestWithoutRequestBodiesStillApplies(t *testing.T) {
	sim := ablotest.New(ablotest.WithoutRequestBodies())
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/v1/models/tasks", strings.NewReader(`{"id":"a","data":{}}`))
	request.Header.Set("Authorization", "Bearer "+ablotest.APIKey)
	sim.ServeHTTP(httptest.NewRecorder(), request)
	if _, stored := sim.Row("tasks", "a"); !stored || len(sim.Requests()[0].Body) > 0 {
		t.Errorf("stored %v, recorded %q", stored, sim.Requests()[0].Body)
	}
}
