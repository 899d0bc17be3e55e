package bulk

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
)

func FuzzChunkMark(f *testing.F) {
	f.Add("import:1:500:false:00ff")
	f.Add("import:1:500:true:")
	read := func(text string) (chunkMark, error) {
		var record api.CommitRecord
		body, _ := json.Marshal(map[string]any{"operations": []map[string]string{{}, {"transactionId": text}}})
		_ = json.Unmarshal(body, &record)
		return markIn(&record)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if mark, err := read(text); err == nil && !mark.written() {
			t.Errorf("%+v reads as a chunk that is not in", mark)
		}
		want := chunkMark{RowRange{len(text) + 1, 500 * len(text)}, len(text)%2 == 0, fmt.Sprintf("0%x", text), len(text)%3 == 0}
		if got, err := read(want.String()); err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	})
}
