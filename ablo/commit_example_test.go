package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

func ExampleClient_Commit() {
	sim := ablotest.New()
	sim.Seed("orders", ablo.Fields{"id": "o1", "status": "open"})
	client := sim.Client()
	orders, invoices := ablo.NewModel[ablo.Fields](client, "orders"), ablo.NewModel[ablo.Fields](client, "invoices")

	bill := []ablo.Op{
		orders.UpdateOp("o1", ablo.Fields{"status": "billed"}).Where(ablo.Fields{"status": "open"}),
		invoices.CreateOp(ablo.Fields{"orderId": "o1"}),
	}
	receipt, err := client.Commit(context.Background(), bill)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range receipt.Results {
		fmt.Println(result.Model, result.Status)
	}
	_, err = client.Commit(context.Background(), bill)
	fmt.Println("refused the second time:", errors.Is(err, ablo.ErrPrecondition))
	// Output:
	// orders applied
	// invoices applied
	// refused the second time: true
}

func ExampleClient_Transact() {
	type Stock struct {
		Units int `json:"units"`
	}
	sim := ablotest.New()
	sim.Seed("stock", ablo.Fields{"id": "shop", "units": 1}, ablo.Fields{"id": "depot", "units": 9})
	client := sim.Client()
	stock := ablo.NewModel[Stock](client, "stock")

	_, err := client.Transact(context.Background(), func(ctx context.Context, tx *ablo.Tx) error {
		return errors.Join(
			stock.In(tx).Modify(ctx, "depot", func(s *Stock) error { s.Units -= 4; return nil }),
			stock.In(tx).Modify(ctx, "shop", func(s *Stock) error { s.Units += 4; return nil }),
		)
	})
	fmt.Println(sim.Rows("stock"), err)
	// Output: [map[id:depot units:5] map[id:shop units:5]] <nil>
}

func ExampleCommits_Settle() {
	sim := ablotest.New()
	sim.Inject(ablotest.Fault{LoseReply: true, Times: 1})
	client := sim.Client(ablo.WithRetry(ablo.RetryPolicy{MaxAttempts: 1}))

	_, err := ablo.NewModel[ablo.Fields](client, "orders").Create(context.Background(), ablo.Fields{"status": "open"})
	if unknown, ok := errors.AsType[*ablo.UnknownOutcomeError](err); ok {
		record, err := client.Commits.Settle(context.Background(), unknown.IdempotencyKey)
		fmt.Println(record.Status, err)
	}
	// Output: confirmed <nil>
}
