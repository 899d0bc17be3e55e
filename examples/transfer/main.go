// Transfer moves money between accounts from many goroutines, on a simulated
// Ablo behind a bad network, and checks that none was made or lost.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const (
	accountCount, openingBalance = 10, 100
	tellers, transfers           = 20, 300
)

// Account is a row of the model "accounts".
type Account struct {
	ID      string `json:"id"`
	Balance int    `json:"balance"`
}

// Transfer is a row of the ledger, the model "transfers".
type Transfer struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Amount int    `json:"amount"`
}

var errNoFunds = errors.New("not enough money")

type bank struct {
	client   *ablo.Client
	accounts *ablo.Model[Account]
	ledger   *ablo.Model[Transfer]
}

// transfer changes both balances and the ledger together, once for each order.
func (b bank) transfer(ctx context.Context, order string, t Transfer) error {
	_, err := b.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
		accounts := b.accounts.In(tx)
		from, err := accounts.Get(ctx, t.From)
		if err != nil {
			return err
		}
		if from.Data.Balance < t.Amount {
			return errNoFunds
		}
		if err := accounts.Update(t.From, ablo.Fields{"balance": from.Data.Balance - t.Amount}); err != nil {
			return err
		}
		if err := accounts.Modify(ctx, t.To, func(to *Account) error { to.Balance += t.Amount; return nil }); err != nil {
			return err
		}
		_, err = b.ledger.In(tx).Create(t)
		return err
	}, ablo.IdempotencyKey(ablo.Key("transfer", order)))
	if errors.Is(err, ablo.ErrAlreadyApplied) {
		return nil
	}
	return err
}

// audit checks every balance against the ledger, and the total against the opening total.
func (b bank) audit(ctx context.Context) error {
	moved, entries, total := map[string]int{}, 0, 0
	for row, err := range b.ledger.All(ctx, ablo.Query{}) {
		if err != nil {
			return err
		}
		moved[row.Data.From] -= row.Data.Amount
		moved[row.Data.To] += row.Data.Amount
		entries++
	}
	for row, err := range b.accounts.All(ctx, ablo.Query{}) {
		if err != nil {
			return err
		}
		if want := openingBalance + moved[row.ID]; row.Data.Balance != want || want < 0 {
			return fmt.Errorf("%s holds %d, and the ledger says %d", row.ID, row.Data.Balance, want)
		}
		total += row.Data.Balance
	}
	if total != accountCount*openingBalance || entries == 0 || entries > transfers {
		return fmt.Errorf("the total is %d after %d transfers", total, entries)
	}
	fmt.Printf("ok: %d of %d orders were covered, and the total is still %d\n", entries, transfers, total)
	return nil
}

func main() {
	sim := ablotest.New(ablotest.WithConnectedDatabase(5 * time.Millisecond))
	for i := range accountCount {
		sim.Seed("accounts", Account{ID: accountID(i), Balance: openingBalance})
	}
	sim.Inject(
		ablotest.Fault{Chance: 0.04, LoseRequest: true},
		ablotest.Fault{Chance: 0.04, LoseReply: true},
		ablotest.Fault{Chance: 0.02, Status: 502, AfterEffect: true},
		ablotest.Fault{Delay: 200 * time.Microsecond},
	)
	client := sim.Client(ablo.WithRetry(ablo.RetryPolicy{MinWait: time.Millisecond}))
	b := bank{client, ablo.NewModel[Account](client, "accounts"), ablo.NewModel[Transfer](client, "transfers")}

	var group errgroup.Group
	group.SetLimit(tellers)
	for order := range transfers {
		t := Transfer{accountID(rand.N(accountCount)), accountID(rand.N(accountCount)), 1 + rand.N(50)}
		for range 2 { // a queue delivers at least once
			group.Go(func() error {
				if err := b.transfer(context.Background(), fmt.Sprint(order), t); !errors.Is(err, errNoFunds) {
					return err
				}
				return nil
			})
		}
	}
	if err := errors.Join(group.Wait(), b.audit(context.Background())); err != nil {
		log.Fatal(err)
	}
}

func accountID(i int) string { return fmt.Sprint("account-", i) }
