// Package tap is what package stream may see of the simulator's log and keys.
package tap

import "time"

const (
	// Path is where sockets connect.
	Path = "/api/sync/ws"
	// Protocol is the subprotocol that the server selects.
	Protocol = "ablo.sync.v1"
	// Host is set on the copy of an upgrade request that package stream passes to
	// the simulator for checking. The simulator answers 101 if the socket may open.
	Host = "stream.ablo.test"
)

// Tap reaches one simulator.
type Tap interface {
	// Seed is the simulator's seed.
	Seed() uint64
	// Legacy reports whether the simulator plays 0.55.
	Legacy() bool
	// Join counts a socket for a token that the simulator has admitted.
	Join(token string) Session
	// ExpireTokens ends the life of every minted rk_ and ek_ key.
	ExpireTokens()
}

// Outlet is embedded in the simulator. Its one method is unexported, so only [Of] can reach the Tap.
type Outlet struct{ plugged Tap }

// NewOutlet returns an Outlet that gives t.
func NewOutlet(t Tap) Outlet { return Outlet{t} }

func (o Outlet) tap() Tap { return o.plugged }

// Of returns the Tap of a simulator.
func Of(simulator interface{ tap() Tap }) Tap { return simulator.tap() }

// Session is one socket's view of its token and of its branch's log.
type Session interface {
	// Allows reports whether the token may subscribe to a group.
	Allows(group string) bool
	// Ended returns the code that now refuses the token, or "".
	Ended() string
	// Read returns up to limit of the changes above a position that are in the groups.
	Read(after int64, limit int, groups map[string]bool) Page
	// Leave ends the session. A participant's last socket takes its claims with it, if it had opened.
	Leave(opened bool)
}

// Page is a stretch of the log.
type Page struct {
	Deltas   []Delta
	Through  int64 // the last position looked at
	Head     int64
	Restores int             // how often the log was cut back
	Behind   int             // how many changes of any group lie above the position asked for
	Dropped  bool            // some changes above that position are gone
	Grown    <-chan struct{} // closes at the next write
	Due      time.Time       // when a queued write will show; zero if there is none
}

// Delta is a change that encodes to its JSON form on the stream.
type Delta interface{ Position() int64 }
