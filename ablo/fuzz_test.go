package ablo

import (
	"encoding/json"
	"fmt"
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

func FuzzReceipt(f *testing.F) {
	f.Add([]byte(`{"status":"confirmed","success":true,"clientTxId":"k","lastSyncId":7,"missingIds":["a"]}`))
	f.Add([]byte(`{"status":"queued","success":false,"clientTxId":"other"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var got Receipt
		if got.advance(body, "k") != nil {
			if !reflect.DeepEqual(got, Receipt{}) {
				t.Errorf("a refused answer left %+v", got)
			}
			return
		}
		var want struct {
			Status, ClientTxID string
			Success            *bool
			LastSyncID         int64
		}
		err := json.Unmarshal(body, &want)
		if err != nil || want.Success != nil && !*want.Success || want.ClientTxID != "" && want.ClientTxID != "k" ||
			got.Confirmed() != (want.Status == "confirmed") || got.LastSyncID != want.LastSyncID {
			t.Errorf("accepted %+v, where encoding/json reads %+v (%v)", got, want, err)
		}
	})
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

func FuzzChunkMark(f *testing.F) {
	f.Add("import:1:500:false:00ff")
	f.Add("import:1:500:true:")
	read := func(text string) (chunkMark, error) {
		var record CommitRecord
		body, _ := json.Marshal(map[string]any{"operations": []map[string]string{{}, {"transactionId": text}}})
		_ = json.Unmarshal(body, &record)
		return markIn(&record)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if mark, err := read(text); err == nil && !mark.written() {
			t.Errorf("%+v reads as a chunk that is not in", mark)
		}
		want := chunkMark{RowRange{len(text) + 1, 500 * len(text)}, len(text)%2 == 0, fmt.Sprintf("0%x", text)}
		if got, err := read(fmt.Sprintf(markFormat, want.rows.First, want.rows.Last, want.final, want.digest)); err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	})
}
