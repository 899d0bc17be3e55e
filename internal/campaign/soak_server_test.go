package campaign

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

const (
	soakServerEnv = "SUREWRITE_SOAK_SERVER"
	soakRows      = 128
)

// startSoakServer runs TestSoakServer in a child process, and returns its URL for each protocol.
func startSoakServer(t *testing.T) (urls map[protocol]string) {
	child := exec.Command(os.Args[0], "-test.run=^TestSoakServer$")
	child.Env, child.Stderr = append(os.Environ(), soakServerEnv+"=1"), os.Stderr
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		rest, _ := io.ReadAll(out)
		if err := child.Wait(); err != nil {
			t.Errorf("the server: %v\n%s", err, rest)
		}
		t.Logf("the server: %s", rest)
	})
	if err := json.NewDecoder(out).Decode(&urls); err != nil {
		t.Fatal(err)
	}
	return urls
}

// TestSoakServer serves until its input closes, so it never outlives its parent.
func TestSoakServer(t *testing.T) {
	if os.Getenv(soakServerEnv) == "" {
		t.Skip("TestSoak runs this in a child process")
	}
	a, p := ablotest.New(), postwindtest.New()
	for n := range soakRows {
		a.Seed("rows", map[string]any{"id": soakRowID(n), "count": 0})
	}
	faults := []ablotest.Fault{
		{Chance: 0.01, Status: http.StatusServiceUnavailable},
		{Chance: 0.01, Status: http.StatusBadGateway, AfterEffect: true},
		{Chance: 0.001, Status: http.StatusTooManyRequests},
	}
	a.Inject(faults...)
	p.Inject(faults...)
	mux := http.NewServeMux()
	mux.Handle("/ablo/", http.StripPrefix("/ablo", a))
	mux.Handle("/postwind/", http.StripPrefix("/postwind", p))

	urls := map[protocol]string{}
	for _, protocol := range protocols {
		url, stop := protocol.serve(mux, protocol.randomFaults(1, 0.01))
		defer stop()
		urls[protocol] = url
	}
	if err := json.NewEncoder(os.Stdout).Encode(urls); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = json.NewEncoder(os.Stdout).Encode(map[string]int64{"requests": int64(a.RequestCount() + p.RequestCount()), "heapKiB": liveHeap() >> 10})
}
