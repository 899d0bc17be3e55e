package campaign

import (
	"flag"
	"log/slog"
	"testing"
)

var (
	operations  = flag.Int("operations", 15_000, "how many operations TestCampaign runs; 1 is a single episode")
	maxFailures = flag.Uint64("failures", 10, "how many failed episodes end the run")
	firstSeed   = flag.Uint64("seed", 1, "the seed of the first episode")
)

// Mirrors warn of each task that does not fit, which would bury the findings.
func init() { slog.SetLogLoggerLevel(slog.LevelError) }

func TestCampaign(t *testing.T) {
	tally := Run(t, Config{
		Seed: *firstSeed, Operations: *operations, MaxFailures: *maxFailures,
		Rerun: "go test -C internal/campaign -run 'TestCampaign$' -operations 1 -seed %d -count 100 -failfast",
	})
	if *operations <= 1 {
		return
	}
	t.Logf("\n%v", tally)
	for _, kind := range tally.Unmet() {
		t.Errorf("never met, among %s", kind)
	}
}

var backlogs = flag.Int("backlogs", 0, "how many episodes TestBacklogs plays")

// TestBacklogs plays backlogs alone, which are one episode in eleven of the whole campaign.
func TestBacklogs(t *testing.T) {
	for seed, played := *firstSeed, 0; played < *backlogs; seed++ {
		if kindOf(seed, false) == backlogKind {
			played++
			Run(t, Config{Seed: seed, Parallel: 1, Rerun: "go test -C internal/campaign -run TestBacklogs -backlogs 1 -seed %d -count 100 -failfast"})
		}
	}
}
