package pipeline

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

func FuzzKey(f *testing.F) {
	f.Add("order|42", "order:42")
	f.Add("", "|")
	f.Add("..", strings.Repeat("é", 30))
	f.Fuzz(func(t *testing.T, a, b string) {
		parts := strings.Split(a, "|")
		key := Key(parts...)
		if err := (&Service{MaxKeyLength: longestPortableKey}).CheckKey(key); err != nil || CheckSegment("key", key) != nil {
			t.Errorf("%q is no valid key: %v", key, err)
		}
		if same := key == Key(strings.Split(b, "|")...); same != (a == b) {
			t.Errorf("the keys are the same: %t", same)
		}
		back := strings.Split(key, ":")
		for i := range back {
			back[i], _ = url.QueryUnescape(back[i])
		}
		if key[0] != '#' && !slices.Equal(back, parts) {
			t.Errorf("%q reads back as %q", key, back)
		}
	})
}

func FuzzAPIKey(f *testing.F) {
	for _, key := range []string{"sk_1", "\ufeffsk_1\r\n", "Bearer sk_1", `"sk_1"`, "a\r\nb: c", " "} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, pasted string) {
		got, err := authorizationFor(pasted)
		if err != nil {
			if len(pasted) > 80 && strings.Contains(err.Error(), pasted) {
				t.Errorf("the error quotes the key: %v", err)
			}
			return
		}
		words := strings.Fields(strings.TrimPrefix(pasted, "\ufeff"))
		if len(words) != 1 || got != "Bearer "+words[0] || strings.ContainsFunc(got, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("the header is %q", got)
		}
	})
}

func FuzzBaseURL(f *testing.F) {
	for _, raw := range []string{"a.test", "https://a.test/p%2Fq/api/v1/\n", "http://[::1]:80/api", "http://a.test", "https://u:p@a.test", "a.test/?q"} {
		f.Add(raw)
	}
	serverFor := func(raw string) (string, error) {
		var config Config
		_ = config.SetAPIKey("key")
		if err := config.SetBaseURL(raw); err != nil {
			return "", err
		}
		p, err := New(&Service{}, config)
		if err != nil {
			return "", err
		}
		return p.Server(), nil
	}
	f.Fuzz(func(t *testing.T, raw string) {
		server, err := serverFor(raw)
		if err != nil {
			return
		}
		u, err := url.Parse(server)
		if err != nil || u.User != nil || u.RawQuery+u.Fragment != "" || !strings.HasSuffix(u.Path, "/api/") {
			t.Fatalf("the server is %q (%v)", server, err)
		}
		if u.Scheme != "https" && !isLoopback(u.Hostname()) {
			t.Errorf("%q is not encrypted", server)
		}
		if again, err := serverFor(server); again != server {
			t.Errorf("%q given again becomes %q (%v)", server, again, err)
		}
	})
}
