package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// A contender is one way to do a piece of work.
type contender struct {
	name  string
	call  func(context.Context) error
	check func() error // judges the latest call's result, and is not timed
}

// cost is what one call took.
type cost struct{ nanos, allocs, bytes float64 }

// race gives each contender a turn in every round, and returns their median costs.
func race(ctx context.Context, s settings, contenders []contender) ([]cost, error) {
	turns := make([][]cost, len(contenders))
	for round := range s.rounds {
		for n := range contenders {
			i := (round + n) % len(contenders) // each goes first in turn
			var spent cost
			var err error
			pprof.Do(ctx, pprof.Labels("client", contenders[i].name), func(context.Context) {
				spent, err = contenders[i].turn(ctx, s.turn)
			})
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			turns[i] = append(turns[i], spent)
		}
	}
	return times(len(turns), func(i int) cost {
		return cost{
			median(turns[i], func(c cost) float64 { return c.nanos }),
			median(turns[i], func(c cost) float64 { return c.allocs }),
			median(turns[i], func(c cost) float64 { return c.bytes }),
		}
	}), nil
}

// turn starts without the previous contender's garbage, and with its own pools warm.
func (c contender) turn(ctx context.Context, length time.Duration) (cost, error) {
	runtime.GC()
	if err := c.call(ctx); err != nil {
		return cost{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	calls, start := 0, time.Now()
	for calls == 0 || time.Since(start) < length {
		for range 1 + calls/8 { // growing batches keep the clock out of the figure
			if err := c.call(ctx); err != nil {
				return cost{}, err
			}
			calls++
		}
	}
	elapsed, n := time.Since(start), float64(calls)
	runtime.ReadMemStats(&after)
	return cost{float64(elapsed) / n, float64(after.Mallocs-before.Mallocs) / n, float64(after.TotalAlloc-before.TotalAlloc) / n}, c.check()
}

func median[T any](samples []T, of func(T) float64) float64 {
	values := times(len(samples), func(i int) float64 { return of(samples[i]) })
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
