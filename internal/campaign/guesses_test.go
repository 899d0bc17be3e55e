package campaign

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
)

var guessEpisodes = flag.Int("guess-episodes", 4, "how many episodes TestBrokenGuesses plays for each guess")

// searchEpisodes is how long a guess that safety rests on gets to show it.
const searchEpisodes = 60

// setbacks are the findings in which a caller got an error, an unknown outcome or no progress, and nothing untrue.
var setbacks = []string{
	"wrong end without a fault", "never settled", "claim lost without a fault", "row still blocked",
	"a pool stopped by itself", "task left behind", "mirror never started", "mirror never caught up",
}

// kindOfFinding is the text before a finding's details.
func kindOfFinding(finding string) string {
	return strings.TrimSpace(finding[:strings.IndexAny(finding+":", "(:")])
}

// seedsFor returns the seeds of n episodes, which take turns through the given kinds.
// The step is coprime with all that a seed decides, so a few episodes meet different setups.
func seedsFor(n int, from uint64, kinds ...kind) (seeds []uint64) {
	for seed := from; len(seeds) < n; seed += 5 {
		if kindOf(seed, false) == kinds[len(seeds)%len(kinds)] {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

// TestBrokenGuesses runs the campaign against a server that breaks one guess at a time.
func TestBrokenGuesses(t *testing.T) {
	for _, g := range guesses {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			if g.restsOn == "" {
				g.checkFailsSafe(t)
			} else {
				g.checkBreaksSafety(t)
			}
		})
	}
}

func (g guess) play(t *testing.T, seed uint64) *episode {
	t.Helper()
	e := &episode{Config: Config{Network: InMemory}, seed: seed}
	e.front = &front{episode: e, differ: g.differ}
	e.play(t)
	return e
}

func (g guess) checkFailsSafe(t *testing.T) {
	t.Helper()
	counts := map[string]int{}
	for _, seed := range seedsFor(*guessEpisodes, *firstSeed, drillKind, contestKind, crowdKind, backlogKind) {
		e := g.play(t, seed)
		for _, finding := range e.findings {
			kind := kindOfFinding(finding)
			if counts[kind]++; counts[kind] <= 3 && kind != g.costs && !slices.Contains(setbacks, kind) {
				t.Errorf("seed %d (%s): %s", seed, e.setup, finding)
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%d times: %s", counts[kind], kind)
	}
}

func (g guess) checkBreaksSafety(t *testing.T) {
	t.Helper()
	for _, seed := range seedsFor(searchEpisodes, *firstSeed, g.shownBy) {
		for _, finding := range g.play(t, seed).findings {
			if kindOfFinding(finding) == g.restsOn {
				t.Logf("seed %d: %s", seed, finding)
				return
			}
		}
	}
	t.Errorf("no %q in %d episodes: safety no longer rests on this guess, or the campaign cannot tell", g.restsOn, searchEpisodes)
}
