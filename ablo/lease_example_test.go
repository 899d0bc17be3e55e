package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleLease() {
	ctx := context.Background()
	sim := ablotest.New(ablotest.WithConnectedDatabase(10 * time.Millisecond))
	jobs := ablo.NewModel[ablo.Fields](sim.Client(), "jobs")
	elsewhere := ablo.NewModel[ablo.Fields](sim.Client(), "jobs") // as in another process

	lease, err := jobs.Lease(ctx, "nightly-report") // no row has this id
	if err != nil {
		log.Fatal(err)
	}
	// Do the work here, under lease.Context(), which ends if the lease is lost.
	_, err = elsewhere.TryLease(ctx, "nightly-report")
	fmt.Println("others are kept out:", errors.Is(err, ablo.ErrClaimed))
	if err := lease.Release(); err != nil {
		log.Fatal(err)
	}

	next, err := elsewhere.TryLease(ctx, "nightly-report")
	if err != nil {
		log.Fatal(err)
	}
	defer next.Release()
	fmt.Println("the next holder has it")
	// Output:
	// others are kept out: true
	// the next holder has it
}
