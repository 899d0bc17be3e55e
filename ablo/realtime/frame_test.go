package realtime

import "testing"

func FuzzDecodeFrame(f *testing.F) {
	const d = `"actionType":"U","modelName":"Task","modelId":"t","data":"{}","actor":null,"createdAt":"2026-08-19T12:00:00.000Z"}`
	for _, seed := range []string{
		`{"type":"sync_response","payload":{"currentSyncId":9,"deltas":[{"id":7,` + d + `,{"id":"3",` + d + `]}}`,
		`{"type":"sync_response","payload":{"requiresBootstrap":true,"deltas":[{}]}}`,
		`{"type":"delta","payload":{"deltas":[{"id":1}]}}`,
		`{"type":"subscription_ack","payload":{"success":false,"error":"no"}}`,
		`{"id":4,` + d, `{"type":"pong"}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		got, err := decodeFrame(message)
		if got.pushed < 0 || err != nil && got != (frame{}) {
			t.Fatalf("got %+v, %v", got, err)
		}
		if got.reply == nil {
			return
		}
		last := int64(1)
		for _, d := range got.reply.deltas {
			if got.reply.behind || d.position < last || d.Action == "" || d.Model == "" || d.RowID == "" {
				t.Fatalf("after %d came %d: %+v", last, d.position, d)
			}
			last = d.position
		}
	})
}
