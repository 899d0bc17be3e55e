package postwindtest_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func FuzzRepeatedCreate(f *testing.F) {
	f.Add(`{"name":"News"}`, "key")
	f.Add(`{"name":1}`, "a b")
	f.Fuzz(func(t *testing.T, body, key string) {
		sim := postwindtest.New()
		post := func() *httptest.ResponseRecorder {
			r, w := httptest.NewRequest(http.MethodPost, "/api/v1/projects/p/lists", strings.NewReader(body)), httptest.NewRecorder()
			r.Header.Set("Authorization", "Bearer "+postwindtest.APIKey)
			r.Header.Set("Idempotency-Key", "k"+key)
			sim.ServeHTTP(w, r)
			return w
		}
		first, second, lists := post(), post(), sim.Lists("p")
		if first.Code >= 500 || !json.Valid(first.Body.Bytes()) || second.Code != first.Code || second.Body.String() != first.Body.String() {
			t.Fatalf("got %d %s, then %d %s", first.Code, first.Body, second.Code, second.Body)
		}
		var sent struct{ Name string }
		_ = json.Unmarshal([]byte(body), &sent)
		if created := first.Code == http.StatusCreated; created && (len(lists) != 1 || lists[0].Name != sent.Name) || !created && len(lists) > 0 {
			t.Errorf("status %d left the lists %v", first.Code, lists)
		}
	})
}
