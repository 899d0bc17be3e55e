package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/cmd/surewrite/internal/dev"
)

// server is "surewrite dev" on a loopback port.
type server struct {
	t    *testing.T
	env  map[string]string
	url  string
	stop func()
}

func startServer(t *testing.T, args ...string) *server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	cmd := dev.Command()
	cmd.SetArgs(append([]string{"--addr", "127.0.0.1:0"}, args...))
	cmd.SetOut(stdout)
	cmd.SetErr(io.Discard)
	done := make(chan error, 1)
	go func() {
		done <- cmd.ExecuteContext(ctx)
		_ = stdout.Close()
	}()
	s := &server{t: t, env: map[string]string{}, stop: sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("dev %v: %v", args, err)
		}
	})}
	t.Cleanup(s.stop)
	for lines := bufio.NewScanner(printed); len(s.env) < 5; {
		if !lines.Scan() {
			t.Fatalf("dev printed only %v", s.env)
		}
		name, value, _ := strings.Cut(lines.Text(), "=")
		s.env[name] = value
	}
	s.url = s.env["ABLO_API_URL"]
	return s
}

type object = map[string]any

// seed writes rows of the model "tasks" to a file for --seed.
func seed(t *testing.T, rows ...object) string {
	t.Helper()
	var lines strings.Builder
	for _, row := range rows {
		lines.WriteString(encode(t, row) + "\n")
	}
	path := filepath.Join(t.TempDir(), "tasks.jsonl")
	must(t, os.WriteFile(path, []byte(lines.String()), 0o600))
	return path
}

// try sends a request such as "GET /api/v1/logs", with headers as names and values. The status is 0 if the reply was lost.
func (s *server) try(request string, body object, headers ...string) (status int, reply object) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	var content io.Reader
	if body != nil {
		content = strings.NewReader(encode(s.t, body))
	}
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, content)
	must(s.t, err)
	r.Close = true // net/http would resend on a reused connection that breaks
	r.Header.Set("Authorization", "Bearer "+s.env["ABLO_API_KEY"])
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, nil
	}
	defer answer.Body.Close()
	must(s.t, json.NewDecoder(answer.Body).Decode(&reply))
	return answer.StatusCode, reply
}

// send is try for a request that must succeed.
func (s *server) send(request string, body object, headers ...string) object {
	s.t.Helper()
	status, reply := s.try(request, body, headers...)
	if status/100 != 2 {
		s.t.Fatalf("%s: %d %v", request, status, reply)
	}
	return reply
}

func as(key any) []string { return []string{"Authorization", "Bearer " + key.(string)} }

func (s *server) tasks(name string) *ablo.Model[object] {
	s.t.Helper()
	client, err := ablo.NewClient(ablo.WithBaseURL(s.url), ablo.WithAPIKey(s.env["ABLO_API_KEY"]), ablo.WithExpectedBranch("", ""), ablo.WithName(name))
	must(s.t, err)
	return ablo.NewModel[object](client, "tasks")
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
