package postwind

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/surewrite/surewrite/internal/pipeline"
)

func FuzzErrorEnvelope(f *testing.F) {
	for _, body := range []string{`{"code":"c","errors":[{"field":"a\nb"}]}`, `{"error":{"code":"c"}}`, `{"error":"c","detail":1}`, "<html>\n"} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e := decodeError(pipeline.Reply{Status: 422, Body: []byte(text)})
		if e.Status != 422 || e.Body != text || strings.ContainsFunc(e.Error(), unicode.IsControl) {
			t.Errorf("got %#v, which prints as %q", e, e.Error())
		}
		flat := map[string]string{"code": "c", "message": text}
		for _, envelope := range []any{flat, map[string]any{"error": flat}} {
			body, _ := json.Marshal(envelope)
			if e := decodeError(pipeline.Reply{Status: 422, Body: body}); e.Code != "c" || e.Message != string([]rune(text)) {
				t.Errorf("%s gives %#v", body, e)
			}
		}
	})
}

func FuzzPath(f *testing.F) {
	f.Add("lists", "a/b?c#d")
	f.Add("a/%2e%2e", "")
	f.Add("/lists/?a=b", "..")
	f.Add("lists", "a\x00")
	client, err := NewClient(WithAPIKey("key"), WithBaseURL("https://postwind.test"))
	if err != nil {
		f.Fatal(err)
	}
	segmentsOf := func(t *testing.T, u *url.URL) []string {
		rest, under := strings.CutPrefix(u.String(), "https://postwind.test/api/v1/")
		rest, _, _ = strings.Cut(rest, "?")
		segments := strings.Split(rest, "/")
		for i := range segments {
			segments[i], _ = url.PathUnescape(segments[i])
		}
		if !under || slices.Contains(segments, "..") {
			t.Errorf("%s is not under /api/v1", u)
		}
		return segments
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if req := client.request(http.MethodGet, a, nil); req.Err == nil {
			segmentsOf(t, req.HTTP.URL)
		}
		want := []string{"projects", a, b}
		unfit := slices.ContainsFunc(want, func(s string) bool {
			return s == "" || s == "." || s == ".." || !utf8.ValidString(s) || strings.Contains(s, "\x00")
		})
		req := client.request(http.MethodGet, Path(want...), nil)
		if unfit != (req.Err != nil) {
			t.Fatalf("%q: %v", want, req.Err)
		}
		if !unfit && (!slices.Equal(segmentsOf(t, req.HTTP.URL), want) || req.HTTP.URL.RawQuery != "") {
			t.Errorf("%q became %s", want, req.HTTP.URL)
		}
	})
}
