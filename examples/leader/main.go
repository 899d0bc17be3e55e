// Leader elects one of two processes with a lease, on a simulated Ablo. The
// first is deposed without knowing it, and its fence token keeps its late write
// out of a store that Ablo knows nothing of.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const model, post = "jobs", "scheduler"

// store stands for your own database, which keeps the highest token that it has seen.
type store struct{ highest int64 }

func (s *store) write(leader *ablo.Lease) bool {
	token, ok := leader.FenceToken()
	if !ok || token < s.highest {
		return false
	}
	s.highest = token
	return true
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	sim, db := ablotest.New(ablotest.WithConnectedDatabase(5*time.Millisecond)), new(store)
	// A lease reads no row, so the row type does not matter.
	a := ablo.NewModel[ablo.Fields](sim.Client(), model)
	b := ablo.NewModel[ablo.Fields](sim.Client(), model)

	first, err := a.Lease(ctx, post)
	if err != nil {
		return err
	}
	defer first.Release()
	fmt.Println("a leads; its write is taken:", db.write(first))

	_, err = b.TryLease(ctx, post)
	fmt.Println("b is kept out:", errors.Is(err, ablo.ErrClaimed))

	sim.ExpireClaim(model, post) // as if a had been suspended for longer than its TTL
	second, err := b.Lease(ctx, post)
	if err != nil {
		return err
	}
	defer second.Release()
	fmt.Println("b leads; its write is taken:", db.write(second))

	if db.write(first) {
		return errors.New("the deposed leader wrote")
	}
	fmt.Println("a's late write is refused")
	return nil
}
