package main

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/worker"
)

// Job is a row of the model "jobs".
type Job struct {
	ID     string `json:"id"`
	Input  int    `json:"input"`
	Result int    `json:"result"`
	DoneBy string `json:"doneBy"` // empty until the job is done
}

var open = ablo.Query{Where: []ablo.Clause{ablo.Eq("doneBy", "")}}

// work does jobs until ctx ends or SIGTERM comes, and then finishes the job in hand.
func work(ctx context.Context, jobs *ablo.Model[Job], name string, effort time.Duration) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	config := worker.Config{Query: open, TTL: 2 * time.Second}
	return worker.Run(ctx, jobs, config, func(ctx context.Context, claim *ablo.Claim[Job]) error {
		job := claim.Row().Data
		fmt.Println(job.ID)
		time.Sleep(effort) // stands for the real work
		_, err := claim.Update(ctx, ablo.Fields{"result": job.Input * job.Input, "doneBy": name})
		return err
	})
}
