package campaign

import (
	"math/rand/v2"
	"sync"
)

// dice is a seeded source of choices that goroutines can share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed, stream uint64) *dice {
	return &dice{source: rand.New(rand.NewPCG(seed, stream))} //nolint:gosec // it must be repeatable
}

func (d *dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

func (d *dice) percent(chance int) bool { return d.below(100) < chance }

// split returns dice whose use leaves d's later choices as they are.
func (d *dice) split() *dice {
	d.mu.Lock()
	defer d.mu.Unlock()
	return newDice(d.source.Uint64(), d.source.Uint64())
}

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }
