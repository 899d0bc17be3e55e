package campaign

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

type section string

const (
	bySetup   section = "episodes"
	byPath    section = "operations"
	byOutcome section = "outcomes"
	byFault   section = "faults"
)

type entry struct {
	section section
	kind    string
}

// Tally counts episodes, operations, outcomes and faults by kind. It is safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	counts map[entry]int
}

func (t *Tally) add(s section, kind string) { t.addMany(entry{s, kind}, 1) }

func (t *Tally) addMany(e entry, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[entry]int{}
	}
	t.counts[e] += n
}

func (t *Tally) merge(other *Tally) {
	for _, s := range []section{bySetup, byPath, byOutcome, byFault} {
		for kind, n := range other.of(s) {
			t.addMany(entry{s, kind}, n)
		}
	}
}

func (t *Tally) of(s section) map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	kinds := map[string]int{}
	for e, n := range t.counts {
		if e.section == s {
			kinds[e.kind] = n
		}
	}
	return kinds
}

// Operations returns how many operations ran.
func (t *Tally) Operations() (total int) {
	for _, n := range t.of(byPath) {
		total += n
	}
	return total
}

// Unmet lists the setups, paths, outcomes and faults that the run never met.
func (t *Tally) Unmet() (unmet []string) {
	for s, wanted := range map[section][]string{
		bySetup: allSetups(), byPath: allPaths(), byOutcome: allOutcomes(), byFault: allFaults(),
	} {
		met := t.of(s)
		for _, kind := range wanted {
			if met[kind] == 0 {
				unmet = append(unmet, fmt.Sprintf("%s: %s", s, kind))
			}
		}
	}
	slices.Sort(unmet)
	return unmet
}

// String returns the counts as a table.
func (t *Tally) String() string {
	var table strings.Builder
	for _, s := range []section{bySetup, byPath, byOutcome, byFault} {
		kinds := t.of(s)
		fmt.Fprintf(&table, "%s\n", s)
		for _, kind := range slices.Sorted(maps.Keys(kinds)) {
			fmt.Fprintf(&table, "%10d  %s\n", kinds[kind], kind)
		}
	}
	fmt.Fprintf(&table, "%d operations in all", t.Operations())
	return table.String()
}
