package paging_test

import (
	"context"
	"errors"
	"testing"

	"github.com/surewrite/surewrite/internal/paging"
)

func TestItemsNeverEndEarlyInSilence(t *testing.T) {
	// next maps a cursor to the following one. Each page holds its own cursor; "!" is an error.
	for name, c := range map[string]struct {
		next map[string]string
		stop int
		want string
	}{
		"to the end":      {map[string]string{"a": "b", "b": "c"}, 99, "abc"},
		"break":           {map[string]string{"a": "b", "b": "c"}, 2, "ab"},
		"failed fetch":    {map[string]string{"a": "broken"}, 99, "a!"},
		"no cursor":       {map[string]string{"a": ""}, 99, "a!"},
		"repeated cursor": {map[string]string{"a": "b", "b": "b"}, 99, "ab!"},
		"cycle":           {map[string]string{"a": "b", "b": "c", "c": "b"}, 99, "abc!"},
	} {
		fetches := 0
		items := paging.Items(paging.Pages(t.Context(), "a", func(_ context.Context, cursor string) (string, paging.Link, error) {
			if fetches++; cursor == "broken" {
				return "", paging.Link{}, errors.New("down")
			}
			next, more := c.next[cursor]
			return cursor, paging.Link{Next: next, More: more}, nil
		}), func(page string) []string { return []string{page} })
		for range 2 { // each range starts afresh
			got := ""
			for item, err := range items {
				if err != nil {
					item = "!"
				}
				if got += item; len(got) == c.stop {
					break
				}
			}
			if got != c.want || fetches > len(got) {
				t.Errorf("%s: got %q in %d fetches, want %q", name, got, fetches, c.want)
			}
			fetches = 0
		}
	}
}
