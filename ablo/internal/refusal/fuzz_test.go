package refusal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/surewrite/surewrite/internal/pipeline"
)

func FuzzErrorEnvelope(f *testing.F) {
	for _, body := range []string{
		`{"type":"t","code":"c","message":"a\nb","request_id":"r","param":"p","errors":[{"message":"m"}]}`,
		`{"error":{"code":"c"},"retryAfterSeconds":1e30}`, `{"error":"c"}`, "<html>\n",
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e := Decode(pipeline.Reply{Status: 409, Body: []byte(text)})
		if e.Status != 409 || e.Body != text || e.RetryAfter < 0 || strings.ContainsFunc(e.Error(), unicode.IsControl) {
			t.Errorf("got %#v, which prints as %q", e, e.Error())
		}
		body, _ := json.Marshal(map[string]string{"code": "c", "message": text, "request_id": text, "param": text})
		e = Decode(pipeline.Reply{Status: 409, Body: body})
		if e.Code != "c" || e.Message != string([]rune(text)) || strings.ContainsFunc(e.Error(), unicode.IsControl) {
			t.Errorf("%s gives %#v, which prints as %q", body, e, e.Error())
		}
	})
}
