package rowjson

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"
)

type fields = map[string]any

type pointerEncoded struct{}

func (*pointerEncoded) MarshalJSON() ([]byte, error) { return []byte(`{"z": 1, "a": "<"}`), nil }

// splitsLikeAMap compares with the plain way: decode the row into a map, and take the id out.
func splitsLikeAMap[T any](t *testing.T, rows ...T) {
	t.Helper()
	for _, row := range rows {
		var (
			wantID string
			fields map[string]json.RawMessage
		)
		encoded, _ := json.Marshal(&row)
		_, _ = json.Unmarshal(encoded, &fields), json.Unmarshal(fields["id"], &wantID)
		delete(fields, "id")
		want, _ := json.Marshal(fields)
		if id, data, err := ShapeOf(reflect.TypeFor[T]()).NewRow(&row); err != nil || id != wantID || string(data) != string(want) {
			t.Errorf("%s: got %q and %s (%v), want %q and %s", encoded, id, data, err, wantID, want)
		}
	}
}

func TestNewRowIsPartedFromItsID(t *testing.T) {
	type flat struct {
		Text  string          `json:"text,omitempty"`
		ID    string          `json:"id"`
		N     float64         `json:"N"`
		At    time.Time       `json:"at,omitzero"`
		Raw   json.RawMessage `json:"raw"`
		Own   pointerEncoded  `json:"own"`
		Inner *flat           `json:"inner"`
	}
	splitsLikeAMap(t, flat{}, flat{ID: "é<", Text: `a&"},\`, At: time.Unix(9, 0), Raw: []byte(`[1, "\ufffd"]`), Inner: &flat{ID: "x"}})
	splitsLikeAMap(t, fields{}, fields{"id": "a"}, fields{"id": nil}, fields{"b": nil, "id": "a", "c": flat{}})
	splitsLikeAMap(t, pointerEncoded{})
	splitsLikeAMap(t, struct{ flat }{})
	splitsLikeAMap(t, json.RawMessage(`{"z": {"id": "inner"}, "\u0069d": "a"}`))
}

func TestNewRowThatCannotBeStoredIsRefused(t *testing.T) {
	for _, row := range []fields{nil, {"\xff": 1}, {"id": "\xff"}, {"id": 1}, {"n": math.NaN()}, {"n": int64(1e18)}, {"raw": json.RawMessage("\"\xff\"")}} {
		if _, data, err := ShapeOf(reflect.TypeFor[fields]()).NewRow(&row); err == nil {
			t.Errorf("%#v was encoded as %s", row, data)
		}
	}
}
