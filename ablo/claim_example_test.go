package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleModel_Claim() {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1", Status: "open"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	finish := func(ctx context.Context, id string) error {
		claim, err := todos.Claim(ctx, id)
		if err != nil {
			return err
		}
		defer claim.Release()

		if claim.Row().Data.Status == "done" {
			fmt.Println("already done")
			return nil
		}
		fmt.Println("working")
		_, err = claim.Update(claim.Context(), ablo.Fields{"status": "done"})
		return err
	}
	for range 2 {
		if err := finish(context.Background(), "t1"); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// working
	// already done
}

// Two clients exclude each other, although they share a key.
func ExampleModel_TryClaim() {
	ctx := context.Background()
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1"})
	ours, theirs := ablo.NewModel[Todo](sim.Client(), "todos"), ablo.NewModel[Todo](sim.Client(), "todos")

	claim, err := theirs.Claim(ctx, "t1")
	if err != nil {
		log.Fatal(err)
	}
	defer claim.Release()

	_, err = ours.TryClaim(ctx, "t1")
	fmt.Println(errors.Is(err, ablo.ErrClaimed))
	// Output: true
}

// A holder that has lost its claim cannot write.
func ExampleModel_WithClaim() {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1"})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	err := todos.WithClaim(context.Background(), "t1", func(ctx context.Context, claim *ablo.Claim[Todo]) error {
		sim.ExpireClaim("todos", "t1")
		_, err := claim.Update(ctx, ablo.Fields{"status": "done"})
		return err
	})
	fmt.Println(errors.Is(err, ablo.ErrClaimLost))
	// Output: true
}

func ExampleModel_ClaimAll() {
	sim := ablotest.New()
	sim.Seed("todos", Todo{ID: "t1", Count: 3}, Todo{ID: "t2", Count: 4})
	todos := ablo.NewModel[Todo](sim.Client(), "todos")

	set, err := todos.ClaimAll(context.Background(), []string{"t2", "t1"})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Release()

	fmt.Println(set.Claim("t1").Row().Data.Count + set.Claim("t2").Row().Data.Count)
	// Output: 7
}
