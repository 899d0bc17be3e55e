package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

// ttl is how long a killed worker blocks its job.
const ttl = 2 * time.Second

// Job is a row of the model "jobs".
type Job struct {
	ID     string `json:"id"`
	Input  int    `json:"input"`
	Result int    `json:"result"`
	DoneBy string `json:"doneBy"` // empty until the job is done
}

// runWorker does jobs until none is open, or until it is asked to drain.
func runWorker(name, server string, effort time.Duration) error {
	client, err := ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(server))
	if err != nil {
		return err
	}
	jobs := ablo.NewModel[Job](client, "jobs")

	// A claim ends with its context, so the signal gets a context of its own:
	// it stops the search for jobs, and spares the job in hand.
	ctx := context.Background()
	draining, drain := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer drain()
	go func() { // the supervisor has closed the pipe, or is gone
		_, _ = io.Copy(io.Discard, os.Stdin)
		drain()
	}()

	for {
		open := 0
		for row, err := range jobs.All(ctx, ablo.Query{Where: []ablo.Clause{ablo.Eq("doneBy", "")}}) {
			if err != nil || draining.Err() != nil {
				return err
			}
			open++
			err = tryJob(ctx, jobs, row.ID, name, effort)
			if err != nil && !errors.Is(err, ablo.ErrClaimed) && !errors.Is(err, ablo.ErrClaimLost) {
				return err
			}
		}
		if open == 0 {
			return nil
		}
		time.Sleep(ttl / 4) // others hold the rest, and may not live to finish them
	}
}

func tryJob(ctx context.Context, jobs *ablo.Model[Job], id, name string, effort time.Duration) error {
	claim, err := jobs.TryClaim(ctx, id, ablo.TTL(ttl))
	if err != nil {
		return err
	}
	defer claim.Release()

	job := claim.Row().Data
	if job.DoneBy != "" { // finished since it was listed
		return nil
	}
	fmt.Println("holding", id)
	select {
	case <-time.After(effort):
	case <-claim.Context().Done():
		return context.Cause(claim.Context())
	}
	_, err = claim.Update(ctx, ablo.Fields{"result": job.Input * job.Input, "doneBy": name})
	return err
}
