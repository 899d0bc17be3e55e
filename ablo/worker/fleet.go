package worker

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"strings"
	"time"
)

const (
	// descriptionPrefix marks the claims of pools. What follows it tells their processes apart, and says what they do.
	descriptionPrefix = "surewrite worker "
	// peerMemory is how long a process keeps its share after its last claim was seen.
	peerMemory = 5 * time.Second
)

// fleet divides the rows among the processes that are seen to hold claims, so
// that they need not race. The division only saves requests: the claims keep the rows safe.
type fleet struct {
	self     string
	selfSeed uint64
	peers    map[uint64]time.Time // when each was last seen, by the hash of its description
}

func newFleet(purpose string) *fleet {
	self := descriptionPrefix + rand.Text() + ": " + purpose
	return &fleet{self: self, selfSeed: hash(self), peers: map[uint64]time.Time{}}
}

// hash is the same in every process.
func hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// see notes the description on a claim, and reports whether it is a new peer's.
func (f *fleet) see(description string) bool {
	if description == f.self || !strings.HasPrefix(description, descriptionPrefix) {
		return false
	}
	_, known := f.peers[hash(description)]
	f.peers[hash(description)] = time.Now()
	return !known
}

// expire forgets the peers that have not been seen for a while, and reports whether there were any.
func (f *fleet) expire() bool {
	before := len(f.peers)
	maps.DeleteFunc(f.peers, func(_ uint64, seen time.Time) bool { return time.Since(seen) > peerMemory })
	return len(f.peers) < before
}

// owns uses rendezvous hashing, under which a peer that comes or goes moves only its own share.
func (f *fleet) owns(id string) bool {
	if len(f.peers) == 0 {
		return true
	}
	row := hash(id)
	own := score(row, f.selfSeed)
	for peer := range f.peers {
		if score(row, peer) > own {
			return false
		}
	}
	return true
}

func score(row, process uint64) uint64 {
	const oddMixer = 0x9e3779b97f4a7c15
	mixed := (row ^ process) * oddMixer
	return (mixed ^ mixed>>32) * oddMixer
}
