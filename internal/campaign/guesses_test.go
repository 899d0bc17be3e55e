package campaign

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
)

var guessEpisodes = flag.Uint64("guess-episodes", 6, "how many episodes TestBrokenGuesses plays for each guess")

// searchEpisodes is how long a guess that safety rests on gets to show it.
const searchEpisodes = 200

// setbacks are the findings in which a caller got an error, an unknown outcome or no progress, and nothing untrue.
var setbacks = []string{
	"wrong end without a fault", "never settled", "claim lost without a fault", "row still blocked",
	"a pool stopped by itself", "task left behind", "mirror never started", "mirror never caught up",
}

// kindOfFinding is the text before a finding's details.
func kindOfFinding(finding string) string {
	return strings.TrimSpace(finding[:strings.IndexAny(finding+":", "(:")])
}

// TestBrokenGuesses runs the campaign against a server that breaks one guess at a time.
func TestBrokenGuesses(t *testing.T) {
	for _, g := range guesses {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			episodes, counts := *guessEpisodes, map[string]int{}
			if g.restsOn != "" {
				episodes = searchEpisodes
			}
			for seed := *firstSeed; seed < *firstSeed+episodes && counts[g.restsOn] == 0; seed++ {
				// The step spreads a few episodes over the kinds and the setups.
				e := &episode{Config: Config{Network: InMemory}, seed: seed * 5}
				e.front = &front{episode: e, differ: g.differ}
				e.play(t)
				for _, finding := range e.findings {
					kind := kindOfFinding(finding)
					if counts[kind]++; counts[kind] == 1 && g.restsOn == "" && !slices.Contains(setbacks, kind) {
						t.Errorf("-seed %d (%s): %s", seed, e.setup, finding)
					}
				}
			}
			for _, kind := range slices.Sorted(maps.Keys(counts)) {
				t.Logf("%d times: %s", counts[kind], kind)
			}
			if g.restsOn != "" && counts[g.restsOn] == 0 {
				t.Errorf("no %q in %d episodes: safety no longer rests on this guess, or the campaign cannot tell", g.restsOn, episodes)
			}
		})
	}
}
