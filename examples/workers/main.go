// Workers shares jobs among processes that all use one API key. One process is
// killed while it holds a job, and one drains on SIGTERM. The program then
// checks that each job's result was written exactly once.
//
// It runs the simulator on loopback and needs no account. worker.go is the part to copy.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"runtime"
	"syscall"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const jobCount = 12

func main() {
	name := flag.String("worker", "", "run as the worker of this name; the program starts these itself")
	server := flag.String("server", "", "with -worker: the simulator's address")
	effort := flag.Duration("effort", 0, "with -worker: how long a job takes")
	flag.Parse()

	run := supervise
	if *name != "" {
		run = func() error { return runWorker(*name, *server, *effort) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "workers:", err)
		os.Exit(1)
	}
}

func supervise() error {
	sim := ablotest.New()
	for n := 1; n <= jobCount; n++ {
		sim.Seed("jobs", Job{ID: fmt.Sprintf("job-%02d", n), Input: n})
	}
	server := httptest.NewServer(sim)
	defer server.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel() // kills any worker that is left

	doomed, orphaned, err := startUntilHolding(ctx, server.URL, "doomed", time.Hour)
	if err != nil {
		return err
	}
	leaving, inHand, err := startUntilHolding(ctx, server.URL, "leaving", time.Second)
	if err != nil {
		return err
	}
	if err := errors.Join(doomed.Process.Kill(), leaving.drain()); err != nil {
		return err
	}
	_ = doomed.Wait() // it reports the kill
	fmt.Printf("killed a worker that held %s\nasked a worker that held %s to drain\n", orphaned, inHand)

	survivors := []*process{leaving}
	for _, name := range []string{"steady-1", "steady-2", "steady-3"} {
		worker, err := start(ctx, server.URL, name, 50*time.Millisecond)
		if err != nil {
			return err
		}
		survivors = append(survivors, worker)
	}
	for _, worker := range survivors {
		_, _ = io.Copy(io.Discard, worker.reports) // Wait tells of any failure
		if err := worker.Wait(); err != nil {
			return fmt.Errorf("%v: %w", worker, err)
		}
	}
	return audit(sim, inHand)
}

// audit judges by what the server saw, and not by what the workers said.
func audit(sim *ablotest.Server, drainedJob string) error {
	jobOfKey := map[string]string{} // a retry repeats its key
	for _, request := range sim.Requests() {
		if request.Method == http.MethodPatch {
			jobOfKey[request.Header.Get("Idempotency-Key")] = path.Base(request.Path)
		}
	}
	writes := map[string]int{}
	for key, id := range jobOfKey {
		writes[id] += sim.Applied(key)
	}
	for _, job := range sim.Rows("jobs") {
		id, input := job["id"].(string), job["input"].(float64)
		fmt.Printf("  %s result=%-3v writes=%d by %v\n", id, job["result"], writes[id], job["doneBy"])
		switch {
		case writes[id] != 1 || job["result"] != input*input:
			return fmt.Errorf("%s was not written exactly once with its result", id)
		case id == drainedJob && job["doneBy"] != "leaving":
			return fmt.Errorf("the draining worker did not finish %s", id)
		}
	}
	if left := len(sim.AllHolders()) + len(sim.AllWaiters()); left > 0 {
		return fmt.Errorf("%d claims were left behind", left)
	}
	fmt.Println("ok: every job's result was written exactly once")
	return nil
}

// process is a running worker.
type process struct {
	*exec.Cmd
	stdin   io.Closer
	reports *bufio.Reader
}

func start(ctx context.Context, server, name string, effort time.Duration) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, "-worker", name, "-server", server, "-effort", effort.String())
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{cmd, stdin, bufio.NewReader(stdout)}, cmd.Start()
}

// startUntilHolding returns once the new worker holds a job, and says which.
func startUntilHolding(ctx context.Context, server, name string, effort time.Duration) (worker *process, jobID string, err error) {
	if worker, err = start(ctx, server, name, effort); err != nil {
		return nil, "", err
	}
	if _, err := fmt.Fscanf(worker.reports, "holding %s\n", &jobID); err != nil {
		return nil, "", fmt.Errorf("worker %s took no job: %w", name, err)
	}
	return worker, jobID, nil
}

// drain asks the worker to finish the job in hand and exit.
func (p *process) drain() error {
	if runtime.GOOS == "windows" { // it cannot send SIGTERM
		return p.stdin.Close()
	}
	return p.Process.Signal(syscall.SIGTERM)
}
