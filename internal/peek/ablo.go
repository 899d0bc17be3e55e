package peek

import (
	"iter"
	"time"
)

// Ablo is the view of a simulated Ablo.
type Ablo interface {
	// Watch has ended called for each request. Call it before the first one.
	Watch(ended func(Request))
	// Branches returns every branch, deleted ones too, starting with the root.
	Branches() []Branch
	// ParticipantOf returns the "<kind>:<id>" of a key that the server did not mint.
	ParticipantOf(key string) string
}

// Branch is one branch of the project.
type Branch struct {
	ID      string // empty on the root
	Slug    string
	Deleted bool
	Changes int // in its log
	Data    Data
}

// Data is what one branch holds. Its results never change, and are read without the simulator's lock.
type Data interface {
	// Snapshot returns the tables, by name, and the log at one moment. It copies neither rows nor changes.
	Snapshot() ([]Table, Log)
	// Model returns the name of the table that callers may also spell as name.
	Model(name string) string
	// Latest returns the newest version of a row, which may be queued or a deletion, or nil.
	Latest(model, id string) Row
	// Claims returns the claims that have not ended. Those on one row are together: holders, then the line from its head.
	Claims() []Claim
}

// Table is the rows of one model that reads see.
type Table struct {
	Model string
	Rows
}

// Rows is a set of rows in the order of their ids.
type Rows interface {
	Len() int
	// From yields the rows at and after id. An empty id gives all.
	From(id string) iter.Seq[Row]
	// Before yields the rows before id, backwards. An empty id gives all.
	Before(id string) iter.Seq[Row]
}

// Row is one version of a row.
type Row interface {
	ID() string
	Deleted() bool
	// Position is that of the change that made this version.
	Position() int64
	// Fields yields the name and JSON of each field but the id, by name.
	Fields() iter.Seq2[string, string]
	// Previous returns the version that this one replaced, or nil.
	Previous() Row
}

// Log is the changes of a branch, oldest first. The queued ones are last.
type Log interface {
	Len() int
	At(index int) Change
	// CountUntil returns how many changes lie at or below a position.
	CountUntil(position int64) int
}

// Change is one entry of the log.
type Change struct {
	At          time.Time
	Op, Model   string
	Participant string
	Row         Row  // after the change
	Queued      bool // reads do not see it yet
}

// Claim is a lease or a place in line.
type Claim struct {
	Row         RowName
	Fields      []string // empty for the whole row
	Participant string
	Description string
	Since       time.Time // when it was granted, or joined the line
	TTL         time.Duration
	Token       int64 // of a lease
	Place       int   // in line, from 1; 0 for a lease
}
