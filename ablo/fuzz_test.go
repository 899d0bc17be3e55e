package ablo

import (
	"encoding/json"
	"maps"
	"reflect"
	"testing"
)

// fuzzedObject returns text decoded, and skips what is no object.
func fuzzedObject(t *testing.T, text string) map[string]any {
	t.Helper()
	var object map[string]any
	if json.Unmarshal([]byte(text), &object) != nil || object == nil {
		t.Skip()
	}
	return object
}

func FuzzPage(f *testing.F) {
	f.Add([]byte(`{"data":[{"id":"a"},{"id":"b","n":1}],"has_more":true,"next_cursor":"c","stamp":9,"evidence":[{"id":"b","stamp":2}]}`))
	f.Add([]byte(`{"data":[null],"has_more":false}`))
	client, err := NewClient(WithAPIKey("key"), WithBaseURL("https://ablo.test"))
	if err != nil {
		f.Fatal(err)
	}
	model := NewModel[struct{ N int }](client, "tasks")
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := typedPage[struct{ N int }](model.core.pageFrom(body))
		if err != nil {
			return
		}
		var want struct {
			Data []struct {
				ID string
				N  int
			}
			More bool `json:"has_more"`
		}
		if err := json.Unmarshal(body, &want); err != nil || len(got.Rows) != len(want.Data) || got.HasMore != want.More || got.HasMore && got.NextCursor == "" {
			t.Fatalf("got %+v, where encoding/json reads %+v (%v)", got, want, err)
		}
		for i, row := range got.Rows {
			if row.ID == "" || row.ID != want.Data[i].ID || row.Data.N != want.Data[i].N {
				t.Errorf("row %d is %+v, want %+v", i, row, want.Data[i])
			}
		}
	})
}

func FuzzMerge(f *testing.F) {
	f.Add(`{"a":{"b":1},"c":2}`, ` { "a":{"d":1},"c":null}`, "r\"1", true)
	f.Add(`{}`, `{ }`, "r", false)
	f.Fuzz(func(t *testing.T, old, data, id string, inString bool) {
		row := fuzzedObject(t, old)
		event := Event[map[string]any]{Change: Change{Op: ChangeUpdate, RowID: id, Data: []byte(data)}}
		if inString {
			event.Data, _ = json.Marshal(data)
		}
		want := maps.Clone(row)
		err := event.Merge(&row)
		if err != nil && !reflect.DeepEqual(row, want) {
			t.Errorf("%v, yet the row became %v", err, row)
		}
		patch := fuzzedObject(t, data)
		want["id"] = string([]rune(id))
		if maps.Copy(want, patch); err != nil || !reflect.DeepEqual(row, want) {
			t.Errorf("got %v (%v), want %v", row, err, want)
		}
	})
}
