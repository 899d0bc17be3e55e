package ablo

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"
)

type pointerEncoded struct{}

func (*pointerEncoded) MarshalJSON() ([]byte, error) { return []byte(`{"z": 1, "a": "<"}`), nil }

func sameEncoding[T any](t *testing.T, split bool, rows ...T) {
	t.Helper()
	shown := func(id string, data json.RawMessage, err error) string {
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%q %s", id, data)
	}
	for _, row := range rows {
		if _, _, ok := splitRow(&row); ok != split {
			t.Errorf("%#v: split is %t", row, ok)
		}
		if got, want := shown(encodeNewRow(row)), shown(encodeByMembers(row)); got != want {
			t.Errorf("%#v: got %s, want %s", row, got, want)
		}
	}
}

func TestSplitRowsEncodeLikeOthers(t *testing.T) {
	type flat struct {
		Text  string          `json:"text,omitempty"`
		ID    string          `json:"id"`
		N     float64         `json:"N"`
		At    time.Time       `json:"at,omitzero"`
		Raw   json.RawMessage `json:"raw"`
		Own   pointerEncoded  `json:"own"`
		Inner *flat           `json:"inner"`
	}
	sameEncoding(t, true, flat{}, flat{ID: "é<", Text: "a&\u2028", At: time.Unix(9, 0), Raw: []byte(`[1, "\ufffd"]`), Inner: &flat{ID: "x"}},
		flat{ID: "\xff"}, flat{Text: "\xff"}, flat{N: math.NaN()}, flat{N: 1 << 60})
	sameEncoding(t, true, Fields{}, Fields{"id": "a"}, Fields{"b": nil, "id": "a", "<": flat{}}, Fields{"n": math.Inf(1)})
	sameEncoding(t, false, Fields(nil), Fields{"id": 1}, Fields{"id": nil})
	sameEncoding(t, false, pointerEncoded{})
	sameEncoding(t, false, struct{ flat }{})
	sameEncoding(t, false, struct {
		ID string `json:"id,string"`
	}{"a"})
}

func TestNewRowRefusesAFieldNameOfInvalidText(t *testing.T) {
	if _, data, err := encodeNewRow(Fields{"\xff": 1}); err == nil {
		t.Errorf("encoded as %s", data)
	}
}
