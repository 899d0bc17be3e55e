// Package campaign drives both SDKs through seeded faults, and checks what they
// report against what the simulators recorded. README.md has the method.
package campaign

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
)

// Config describes a run.
type Config struct {
	// Seed is the first episode's. Each later episode takes the next number.
	Seed uint64
	// Operations is the least number to run. Up to 1, it runs one episode.
	Operations int
	// Network reaches the simulators. The default is [InMemory].
	Network Network
	// RealTime runs outside synctest, with every wait cut to a tenth.
	RealTime bool
	// Parallel is how many episodes run at once. The default is GOMAXPROCS.
	Parallel int
	// MaxFailures is the number of failed episodes that ends the run. The default is 10.
	MaxFailures uint64
	// Rerun is the command that runs one episode again, with %d for its seed.
	Rerun string
}

// Run plays episodes, fails t for each broken promise or leaked goroutine, and returns what was met.
func Run(t *testing.T, config Config) *Tally {
	t.Helper()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	if config.Network == nil {
		config.Network = InMemory
	}
	var (
		total           Tally
		started, failed atomic.Uint64
		lanes           sync.WaitGroup
	)
	lane := func(t *testing.T) {
		for failed.Load() < cmp.Or(config.MaxFailures, 10) {
			n := started.Add(1) - 1
			if n > 0 && (config.Operations <= 1 || total.Operations() >= config.Operations) {
				return
			}
			e := &episode{Config: config, seed: config.Seed + n}
			e.play(t)
			total.merge(&e.tally)
			if len(e.findings) > 0 {
				failed.Add(1)
				t.Errorf("seed %d (%s):\n%s\nrerun: %s", e.seed, e.setup, strings.Join(e.findings, "\n"),
					fmt.Sprintf(cmp.Or(config.Rerun, "one episode with seed %d"), e.seed))
			}
		}
	}
	for range cmp.Or(config.Parallel, runtime.GOMAXPROCS(0)) {
		lanes.Go(func() { t.Run("episodes", lane) })
	}
	lanes.Wait()
	return &total
}

func (e *episode) play(t *testing.T) {
	t.Helper()
	if e.RealTime {
		e.run()
	} else {
		e.runInBubble(t)
	}
	if e.audited { // a doubled or misreported write would only be found again, and slowly
		e.checkLinearizable() // outside the bubble, where its time limit is real
	}
}

func (e *episode) runInBubble(t *testing.T) {
	t.Helper()
	defer func() { // synctest panics if a goroutine outlives its bubble
		if p := recover(); p != nil {
			e.failf("leak or deadlock: %v", p)
		}
	}()
	synctest.Test(t, func(*testing.T) { e.run() })
}
