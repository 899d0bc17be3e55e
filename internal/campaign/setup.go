package campaign

import "fmt"

// setup is the kind of Ablo server that an episode plays.
type setup struct {
	old, lag, notFound bool
	// databaseLag is that of a connected database, in ticks. Zero means Ablo's own test storage.
	databaseLag int
}

// setupCount is how many seeds it takes to meet every setup.
const setupCount = 16

// setupOf gives half of all seeds a connected database.
func setupOf(seed uint64) setup {
	if seed&8 != 0 {
		return setup{old: seed&1 != 0, databaseLag: []int{2, 20, 100, 250}[seed>>1&3]}
	}
	return setup{old: seed&1 != 0, lag: seed&2 != 0, notFound: seed&4 != 0}
}

func (s setup) connected() bool { return s.databaseLag > 0 }

// queues reports whether reads lag behind writes.
func (s setup) queues() bool { return s.lag || s.connected() }

func (s setup) String() string {
	name := "Ablo 0.67"
	if s.old {
		name = "Ablo 0.55"
	}
	if s.connected() {
		name += fmt.Sprintf(", connected database with a lag of %d ticks", s.databaseLag)
	}
	if s.lag {
		name += ", confirmation lag"
	}
	if s.notFound {
		name += ", 404s"
	}
	return name
}

func allSetups() (names []string) {
	for seed := range uint64(setupCount) {
		names = append(names, setupOf(seed).String())
	}
	return names
}

// kind is the workload that an episode plays.
type kind int

const (
	contestKind kind = iota
	crowdKind
	drillKind
	backlogKind
)

// kindOf divides by odd numbers, so that each kind meets every setup.
// Waiting out leases needs virtual time, and so does a drill that rules out faults.
func kindOf(seed uint64, realTime bool) kind {
	switch {
	case seed%11 == 5 && !realTime:
		return backlogKind
	case seed%3 == 0:
		return crowdKind
	case seed%7 < 2 && !realTime:
		return drillKind
	}
	return contestKind
}
