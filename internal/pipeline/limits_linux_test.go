package pipeline_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/postwind"
)

const (
	mib        = 1 << 20
	replyLimit = 64 * mib
	// memoryCap is all the writable memory that the clients' process may map.
	memoryCap = 256 * mib
	serverEnv = "SUREWRITE_TEST_HUGE_SERVER"
)

// hugeReplies are the bodies, by name, and what one call may allocate for a 2xx with each.
var hugeReplies = map[string]uint64{
	"declared": mib, "chunked": replyLimit * 5 / 4, "endless": replyLimit * 5 / 4, "gzip": replyLimit * 5 / 4,
	"arrays": 24 * mib, "objects": 24 * mib,
}

func isNested(shape string) bool { return shape == "arrays" || shape == "objects" }

// hugeServer answers /{shape}/{status}/ and all below it.
func hugeServer() http.Handler {
	block := bytes.Repeat([]byte(" "), mib)
	var member bytes.Buffer
	zip := gzip.NewWriter(&member)
	_, _ = zip.Write(block)
	_ = zip.Close()
	nested := func(open, shut string) []byte {
		const depth = 100_000
		value := `{"x":` + strings.Repeat(open, depth) + "1" + strings.Repeat(shut, depth) + "}"
		return []byte(`{"id":"a","name":"a","data":` + value + `,"error":` + value + "}")
	}
	bodies := map[string]struct {
		piece []byte
		times int
	}{
		"declared": {block, 1024}, "chunked": {block, replyLimit/mib + 1}, "endless": {block, -1},
		"gzip": {member.Bytes(), 10 << 10}, "arrays": {nested("[", "]"), 1}, "objects": {nested(`{"x":`, "}"), 1},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{shape}/{status}/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		body := bodies[r.PathValue("shape")]
		switch r.PathValue("shape") {
		case "declared":
			w.Header().Set("Content-Length", strconv.Itoa(len(body.piece)*body.times))
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
		}
		status, _ := strconv.Atoi(r.PathValue("status"))
		w.WriteHeader(status)
		for i := 0; i != body.times; i++ {
			if _, err := w.Write(body.piece); err != nil {
				return
			}
		}
	})
	return mux
}

// The clients run in a child process, where going over the cap is fatal.
func TestHugeRepliesAreRefusedUnderAMemoryCap(t *testing.T) {
	if url := os.Getenv(serverEnv); url != "" {
		refuseHugeReplies(t, url)
		return
	}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's own memory is above the cap")
	}
	server := httptest.NewServer(hugeServer())
	defer server.Close()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), serverEnv+"="+server.URL, "GOMAXPROCS=2") // thread stacks count too
	out, err := child.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}

func refuseHugeReplies(t *testing.T, url string) {
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}); err != nil {
		t.Fatal(err)
	}
	for shape, budget := range hugeReplies {
		for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
			if status != http.StatusOK {
				budget = 16 * mib
			}
			var most uint64
			var longest time.Duration
			for _, c := range callsTo(t, fmt.Sprintf("%s/%s/%d", url, shape, status)) {
				if c.raw && status == http.StatusOK && isNested(shape) {
					continue // Do decodes no success
				}
				var before, after runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&before)
				start := time.Now()
				attempts, err := c.call(t.Context())
				longest = max(longest, time.Since(start))
				runtime.ReadMemStats(&after)
				spent := after.TotalAlloc - before.TotalAlloc
				most = max(most, spent)

				right := err != nil && len(err.Error()) < 2000 && errors.Is(err, ablo.ErrOutcomeUnknown) == (c.write && status == http.StatusOK)
				if status == http.StatusOK && !isNested(shape) {
					right = right && strings.Contains(err.Error(), "WithMaxReplyBytes") && errors.Is(err, ablo.ErrReplyTooLarge) != c.write
				}
				if !right || attempts > 1 || spent > budget {
					t.Errorf("%s %d, %s: %d attempts, %d MiB, %.300v", shape, status, c.name, attempts, spent/mib, err)
				}
			}
			t.Logf("%s %d: at most %.1f MiB and %v a call", shape, status, float64(most)/mib, longest.Round(time.Millisecond))
		}
	}
}

type namedCall struct {
	name       string
	write, raw bool
	call       func(context.Context) (attempts int, err error)
}

// countingTransport counts the requests since it was last asked.
type countingTransport struct{ n int }

func (c *countingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	c.n++
	return http.DefaultTransport.RoundTrip(req)
}

func (c *countingTransport) after(_ any, err error) (int, error) {
	defer func() { c.n = 0 }()
	return c.n, err
}

func callsTo(t *testing.T, url string) []namedCall {
	count := new(countingTransport)
	client, retry := &http.Client{Transport: count}, ablo.RetryPolicy{MaxAttempts: 2}
	a, errA := ablo.NewClient(ablo.WithAPIKey("sk_test"), ablo.WithBaseURL(url), ablo.WithHTTPClient(client), ablo.WithRetry(retry))
	p, errP := postwind.NewClient(postwind.WithAPIKey("test"), postwind.WithBaseURL(url), postwind.WithHTTPClient(client), postwind.WithRetry(retry))
	if err := errors.Join(errA, errP); err != nil {
		t.Fatal(err)
	}
	rows := ablo.NewModel[ablo.Fields](a, "rows")
	raw := func(name, method string, do func(*http.Request) (*http.Response, error)) namedCall {
		return namedCall{name + " Do " + method, method != http.MethodGet, true, func(ctx context.Context) (int, error) {
			req, _ := http.NewRequestWithContext(ctx, method, url+"/api/v1/commits", nil)
			resp, err := do(req)
			if err == nil {
				defer resp.Body.Close()
				if resp.StatusCode != http.StatusOK {
					err = errors.New(resp.Status)
				}
			}
			return count.after(nil, err)
		}}
	}
	return []namedCall{
		{"ablo Get", false, false, func(ctx context.Context) (int, error) { return count.after(rows.Get(ctx, "a")) }},
		{"ablo Delete", true, false, func(ctx context.Context) (int, error) { return count.after(rows.Delete(ctx, "a")) }},
		{"postwind Call", false, false, func(ctx context.Context) (int, error) {
			return count.after(nil, p.Call(ctx, http.MethodGet, "lists", nil, new(any)))
		}},
		{"postwind Create", true, false, func(ctx context.Context) (int, error) {
			return count.after(p.Lists.Create(ctx, "p", postwind.NewList{Name: "a"}))
		}},
		raw("ablo", http.MethodGet, a.Do), raw("postwind", http.MethodPost, p.Do),
	}
}
