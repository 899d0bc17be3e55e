package write

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
)

func TestEncodeWriteAgreesWithEncodingJSON(t *testing.T) {
	plain := api.ModelWrite{Data: json.RawMessage(`{"a":"b c"}`), IdempotencyKey: "k"}
	bodies := []api.ModelWrite{
		plain, {Data: plain.Data}, {IdempotencyKey: "k"},
		{Data: plain.Data, IdempotencyKey: `"<`}, {Data: json.RawMessage(`{"a": "<"}`), IdempotencyKey: "k"},
	}
	// Each member is set in turn, so that one added to the API cannot be dropped unseen.
	for field := range reflect.TypeOf(plain).Fields() {
		body := plain
		switch member := reflect.ValueOf(&body).Elem().FieldByIndex(field.Index); {
		case field.Name == "Data":
		case member.Kind() == reflect.Pointer:
			member.Set(reflect.New(field.Type.Elem()))
		case member.Kind() == reflect.Slice:
			member.Set(reflect.MakeSlice(field.Type, 1, 1))
		default:
			member.SetString("x")
		}
		bodies = append(bodies, body)
	}
	for _, body := range bodies {
		want, _ := json.Marshal(&body)
		req := withRowBody(pipeline.Request{}, &body)
		if got, err := req.Body, req.Err; err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
