package ablo_test

import (
	"encoding/json"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

func TestReceiptThatStatesFailureIsNoSuccess(t *testing.T) {
	onWire(t, "success false", wireScript{wireReply(200, `{"status":"confirmed","success":false}`)}, func(w *wire) {
		_, err := w.tasks.Update(w.Context(), "t1", ablo.Fields{"n": 1})
		w.wantErr(err, ablo.ErrOutcomeUnknown)
	})
}

func TestNumbersThatAbloCannotReadBackAreRefused(t *testing.T) {
	onWire(t, "too large", nil, func(w *wire) {
		for _, n := range []any{int64(1 << 53), int64(-1 << 53), uint64(1 << 63), json.Number("1e400"), []json.Number{"0", "-9007199254740993"}} {
			_, err := w.tasks.Update(w.Context(), "t1", ablo.Fields{"n": n})
			w.wantMention(err, `field "n"`)
		}
	})
}

func TestModifyRefusesANameThatIsNotUTF8(t *testing.T) {
	onWire(t, "bad name", wireScript{wireRow(`{"id":"t1"}`, 7)}, func(w *wire) {
		_, err := ablo.NewModel[ablo.Fields](w.client, "tasks").Modify(w.Context(), "t1", func(f *ablo.Fields) error {
			(*f)["caf\xe9"] = 1
			return nil
		})
		w.wantMention(err, "not valid UTF-8")
	})
}
