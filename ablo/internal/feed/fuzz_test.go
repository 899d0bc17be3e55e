package feed

import (
	"encoding/json"
	"testing"
)

func FuzzLogPage(f *testing.F) {
	f.Add([]byte(`{"data":[{"id":9,"op":"update","delta":{"data":"{\"a\":1}"}},{"object":"claim","id":"x"},{"id":3,"op":"create"}],"has_more":true,"next_cursor":"9.4"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		page, err := decodeLogPage(body)
		if err != nil {
			return
		}
		var r reader
		for _, change := range page.changes {
			if r.moveTo(change.Cursor); change.Position <= 0 || r.position != change.Position {
				t.Errorf("the cursor %q of change %d leads to %d", change.Cursor, change.Position, r.position)
			}
			if change.Data != nil && !json.Valid(change.Data) {
				t.Errorf("change %d has the data %q", change.Position, change.Data)
			}
		}
		reached := r.position
		if r.moveTo(page.next); r.position < reached {
			t.Errorf("the cursor %q leads back from %d to %d", page.next, reached, r.position)
		}
	})
}
