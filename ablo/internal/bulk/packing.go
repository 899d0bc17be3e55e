package bulk

import "github.com/surewrite/surewrite/ablo/internal/write"

// packedBytes is how much data a packed commit holds. Reruns of an import depend on it, so it cannot change.
// Guess: Ablo, which publishes no body limit, takes about 1 MiB.
const packedBytes = 512 << 10

// packing fills one commit, for Import and for the bulk writer. An operation
// brings at most one premise, so the limit on operations keeps that on premises too.
type packing struct{ operations, bytes int }

func (p *packing) add(bytes int) { p.operations, p.bytes = p.operations+1, p.bytes+bytes }

// full reports whether the commit has reached a limit.
func (p *packing) full() bool { return p.operations == write.MaxOperations || p.bytes >= packedBytes }

// fits reports whether an operation of this size stays within the limits. Any one fits an empty commit.
func (p *packing) fits(bytes int) bool {
	return p.operations == 0 || !p.full() && p.bytes+bytes <= packedBytes
}
