package ablotest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/merge"
)

func seededForFuzzing(generation Generation) *Server {
	s := New(WithGeneration(generation))
	for i, n := range []any{2, 1.5, "a%", nil, true, 2, "B", []int{1}} {
		s.Seed("tasks", map[string]any{"id": string(rune('a' + i)), "n": n, "text": "one two"})
	}
	return s
}

// soundAnswer fails on a 5xx, or an answer that is not JSON.
func soundAnswer(t *testing.T, s *Server, method, path, query, body string) *httptest.ResponseRecorder {
	t.Helper()
	r, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	r.URL.RawQuery = query
	r.Header.Set("Authorization", "Bearer "+APIKey)
	s.ServeHTTP(w, r)
	if w.Code >= 500 || w.Body.Len() > 0 && !json.Valid(w.Body.Bytes()) || w.Code == http.StatusOK && w.Body.Len() == 0 {
		t.Fatalf("%s %s: %d %q", method, path, w.Code, w.Body)
	}
	return w
}

func FuzzRequest(f *testing.F) {
	patterns := slices.Sorted(maps.Keys(routes))
	for i := range patterns {
		f.Add(uint8(i), i%2 == 0, "limit=2&after=1.0", `{"id":"z","data":{"n":1},"readAt":9,"ttl":"5s","ids":["a"],"name":"n"}`)
		f.Add(uint8(i), i%2 == 1, "model=tasks", `{"operations":[{"action":"update","model":"tasks","id":"a","data":{"n":1}}],"reads":[{"model":"tasks","id":"b","readAt":9}]}`)
	}
	f.Fuzz(func(t *testing.T, route uint8, old bool, query, body string) {
		method, pattern, _ := strings.Cut(patterns[int(route)%len(patterns)], " ")
		segments := strings.Split(strings.ReplaceAll(pattern, "{model}", "tasks"), "/")
		for i, segment := range segments {
			if strings.HasPrefix(segment, "{") {
				segments[i] = "a"
			}
		}
		synctest.Test(t, func(t *testing.T) {
			s := seededForFuzzing(map[bool]Generation{true: V055, false: Newest}[old])
			before := s.Rows("tasks")
			w := soundAnswer(t, s, method, strings.Join(segments, "/"), query, body)
			if after := s.Rows("tasks"); (w.Code >= 400 || method == http.MethodGet) && !reflect.DeepEqual(after, before) {
				t.Errorf("%s %s answered %d, yet the rows became %v", method, pattern, w.Code, after)
			}
		})
	})
}

func FuzzPagesMakeTheWholeList(f *testing.F) {
	f.Add(`[["n",">=",1.5]]`, "n", false, "")
	f.Add(`[["n","NOT IN",[2,"B"]],["id","!=","c"]]`, "id", true, "")
	f.Add(`[["text","ILIKE","O_e%"]]`, "n", true, "")
	f.Add(`[]`, "\xe9", true, "")
	f.Add(`[]`, "n", false, "eyJvIjoibiIsImQiOmZhbHNlLCJrIjoyLCJpIjoiYSJ9")
	s := seededForFuzzing(Newest)
	f.Fuzz(func(t *testing.T, where, orderBy string, descending bool, start string) {
		list := func(limit string) (ids []string) {
			query := url.Values{"where": {where}, "order_by": {orderBy}, "limit": {limit}, "cursor": {start}}
			if descending {
				query.Set("order", "desc")
			}
			for range 20 {
				var page struct {
					Data []struct{ ID string }
					Next string `json:"next_cursor"`
				}
				_ = json.Unmarshal(soundAnswer(t, s, http.MethodGet, "/api/v1/models/tasks", query.Encode(), "").Body.Bytes(), &page)
				for _, row := range page.Data {
					ids = append(ids, row.ID)
				}
				if query.Set("cursor", page.Next); page.Next == "" {
					break
				}
			}
			return ids
		}
		if paged, whole := list("1"), list("100"); !slices.Equal(paged, whole) {
			t.Errorf("pages of one give %v, and one page %v", paged, whole)
		}
	})
}

func FuzzTextEditsMerge(f *testing.F) {
	f.Add("héllo", `[1,{"d":"él"},"x"]`, `[2,"y",{"d":2}]`)
	f.Fuzz(func(t *testing.T, text, first, second string) {
		basis := json.RawMessage(quote(text))
		accepted, current, err := merge.Text([]byte(first), basis, basis, nil)
		if _, _, alone := merge.Text([]byte(second), basis, basis, nil); err != nil || alone != nil {
			return
		}
		rebased, merged, err := merge.Text([]byte(second), basis, current, []json.RawMessage{accepted})
		if err != nil {
			t.Fatalf("two sound edits do not merge: %v", err)
		}
		if _, replayed, err := merge.Text(rebased, current, current, nil); err != nil || string(replayed) != string(merged) {
			t.Errorf("the recorded edit %s gives %s (%v), and the field holds %s", rebased, replayed, err, merged)
		}
	})
}
