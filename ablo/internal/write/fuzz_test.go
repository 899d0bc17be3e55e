package write

import (
	"encoding/json"
	"reflect"
	"testing"
)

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
			(got.Status == "confirmed") != (want.Status == "confirmed") || got.LastSyncID != want.LastSyncID {
			t.Errorf("accepted %+v, where encoding/json reads %+v (%v)", got, want, err)
		}
	})
}
