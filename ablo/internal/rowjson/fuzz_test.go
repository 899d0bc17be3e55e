package rowjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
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

func FuzzEncode(f *testing.F) {
	f.Add(`{"a":[9007199254740991,{"b\"":"1e99\\"}]}`, "\ufffd")
	f.Add(`{"a":[-9007199254740992,6.022e23,"\ud83d\ude00"]}`, `\ufffd\ud800`)
	f.Add(`{}`, "\xff")
	f.Add(`{}`, "\x00")
	f.Add(`{"a":["\u0000"]}`, `\u0000`)
	f.Fuzz(func(t *testing.T, object, text string) {
		row := fuzzedObject(t, object)
		row["text"] = text
		storable := utf8.ValidString(text) && !strings.Contains(fmt.Sprint(row), "\x00")
		if encoded, err := Encode(row); (err == nil) != storable {
			t.Errorf("%s: %v", encoded, err)
		}
	})
}

func FuzzNewRow(f *testing.F) {
	f.Add(`{"z": {"id": "}"}, "\u0069d": "a", "b\"": [1, ","]}`)
	f.Fuzz(func(t *testing.T, text string) {
		want := fuzzedObject(t, text)
		id, data, err := ShapeOf(reflect.TypeFor[json.RawMessage]()).NewRow(new(json.RawMessage(text)))
		if err != nil {
			return
		}
		wantID, named := want["id"].(string)
		delete(want, "id")
		var got map[string]any
		if err := json.Unmarshal(data, &got); err != nil || named && id != wantID || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q and %s (%v), want %q and %v", id, data, err, wantID, want)
		}
	})
}

// A type that sees everything is never refused, and stores just what it holds.
func FuzzEdit(f *testing.F) {
	f.Add(`{"a":{"b":1},"l":[{"x":1},2,2],"gone":0}`, `{"a":{"b":2},"l":[2,{"x":3},2,null]}`)
	f.Add(` {"a" : {"b":1,"B":2},"l":[ 1.0,[{"k":"v"}] ]}`, `{"a":{"B":3},"l":[[{"k":"w"}],1]}`)
	f.Fuzz(func(t *testing.T, from, to string) {
		type row struct {
			Value map[string]any `json:"value"`
		}
		value, want := row{fuzzedObject(t, from)}, row{fuzzedObject(t, to)}
		stored, _ := json.MarshalIndent(value, "", " ")
		edit, err := ShapeOf(reflect.TypeFor[row]()).Edit(stored, &value)
		if err != nil {
			t.Fatal(err)
		}
		value = want
		patch, err := edit.Patch()
		if patch != nil {
			stored = Patched(stored, patch)
		}
		var got row
		if err = errors.Join(err, json.Unmarshal(stored, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	})
}
