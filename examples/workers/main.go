// Workers shares jobs among processes that all use one API key. One process is
// killed while it holds a job, and one drains. The program then checks in the
// log that each job's result was written exactly once.
//
// It runs the simulator on loopback and needs no account. worker.go is the part to copy.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/surewrite/surewrite/ablo"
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
		log.Fatal(err)
	}
}

// runWorker also drains when its input closes, since Windows cannot send SIGTERM.
func runWorker(name, server string, effort time.Duration) error {
	client, err := ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(server))
	if err != nil {
		return err
	}
	ctx, drain := context.WithCancel(context.Background())
	go func() {
		defer drain()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return work(ctx, ablo.NewModel[Job](client, "jobs"), name, effort)
}

func supervise() error {
	sim := ablotest.New(ablotest.WithConnectedDatabase(5 * time.Millisecond))
	for n := range jobCount {
		sim.Seed("jobs", Job{ID: fmt.Sprintf("job-%02d", n), Input: n})
	}
	server := httptest.NewServer(sim)
	defer server.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel() // kills any worker that is left

	doomed, err1 := start(ctx, server.URL, "doomed", time.Hour)
	leaving, err2 := start(ctx, server.URL, "leaving", time.Second)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if err := errors.Join(doomed.Process.Kill(), leaving.drain()); err != nil {
		return err
	}
	steady, err := start(ctx, server.URL, "steady", 50*time.Millisecond)
	if err != nil {
		return err
	}

	jobs := ablo.NewModel[Job](sim.Client(), "jobs")
	doneBy := map[string]string{}
	for event, err := range jobs.Watch(ctx, ablo.FromBeginning()) {
		if err != nil {
			return err
		}
		if event.Op != ablo.ChangeUpdate {
			continue
		}
		if doneBy[event.RowID] != "" {
			return fmt.Errorf("%s was written twice", event.RowID)
		}
		doneBy[event.RowID] = event.After.DoneBy
		if len(doneBy) == jobCount {
			break
		}
	}
	if doneBy[doomed.firstJob] != "steady" || doneBy[leaving.firstJob] != "leaving" {
		return fmt.Errorf("the jobs were done by the wrong workers: %v", doneBy)
	}
	fmt.Printf("ok: %d results, each written once; %s outlived its killed worker\n", jobCount, doomed.firstJob)
	return steady.drain()
}

type process struct {
	*exec.Cmd
	stdin    io.Closer
	firstJob string
}

// start returns once the new worker holds a job.
func start(ctx context.Context, server, name string, effort time.Duration) (*process, error) {
	cmd := exec.CommandContext(ctx, os.Args[0], "-worker", name, "-server", server, "-effort", effort.String())
	cmd.Stderr = os.Stderr
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		return nil, err
	}
	p := &process{Cmd: cmd, stdin: stdin}
	_, err := fmt.Fscanln(stdout, &p.firstJob)
	return p, err
}

func (p *process) drain() error { return errors.Join(p.stdin.Close(), p.Wait()) }
