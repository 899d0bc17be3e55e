package dev

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

type task struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title"`
}

// running is a dev server on a loopback port.
type running struct {
	env  map[string]string
	url  string
	stop func()
}

func execute(ctx context.Context, stdout io.Writer, args []string) error {
	cmd := Command()
	cmd.SilenceUsage = true
	cmd.SetArgs(append([]string{"--addr", "127.0.0.1:0"}, args...))
	cmd.SetOut(stdout)
	cmd.SetErr(io.Discard)
	return cmd.ExecuteContext(ctx)
}

func start(t *testing.T, args ...string) running {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- execute(ctx, stdout, args)
		_ = stdout.Close()
	}()
	r := running{env: map[string]string{}, stop: sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("dev %v: %v", args, err)
		}
	})}
	t.Cleanup(r.stop)
	for lines := bufio.NewScanner(printed); len(r.env) < 5; {
		if !lines.Scan() {
			t.Fatalf("dev printed only %v", r.env)
		}
		name, value, _ := strings.Cut(lines.Text(), "=")
		r.env[name] = value
	}
	r.url = r.env["ABLO_API_URL"]
	return r
}

func (r running) client(t *testing.T) (*ablo.Client, *ablo.Model[task]) {
	t.Helper()
	client, err := ablo.NewClient(ablo.WithBaseURL(r.url), ablo.WithAPIKey(r.env["ABLO_API_KEY"]))
	must(t, err)
	return client, ablo.NewModel[task](client, "tasks")
}

// send makes one request with the key, and gives status 0 if the connection broke.
func (r running) send(t *testing.T, method, path, body string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, r.url+path, strings.NewReader(body))
	must(t, err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+r.env["ABLO_API_KEY"])
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close() //nolint:errcheck // It was only read.
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(text)
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
