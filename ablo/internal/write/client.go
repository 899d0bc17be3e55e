package write

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const defaultConfirmWithin = 30 * time.Second

// Client makes the writes of one ablo.Client.
type Client struct {
	Pipe  *pipeline.Pipeline
	Names *read.Names
	// Holder and Turns are made on first use, and shared with the other clients of the API key.
	Holder func() *lease.Holder
	Turns  func() *turns.Queues
	// ExclusiveKey says that claims are held under the client's own key.
	ExclusiveKey bool
	// KeyMayHoldClaims is set once this client or a relative has ExclusiveKey. The server lets a plain write through such claims.
	KeyMayHoldClaims *atomic.Bool
	// Scoped says that the client is a tenant's, and must learn nothing of rows outside its scope.
	Scoped bool
}

// Op is one operation of a commit.
type Op struct {
	Wire api.CommitOperation
	// Err is what is wrong with the caller's input. It refuses the commit.
	Err error
	// IDIsFree spares a create its guard, where a transaction already guards the row or its id was made up just now.
	IDIsFree bool
}

func patchOp(model, id string, patch json.RawMessage) Op {
	return Op{Wire: api.CommitOperation{Action: api.CommitActionUpdate, Model: model, ID: id, Data: patch}}
}

// Options are what the caller asked of one call. The options of package ablo describe them.
type Options struct {
	pipeline.Options
	ReadAt        *int64
	OnStale       api.OnStale
	Reads         []api.ReadGuard
	Track         []api.TrackGuard
	AcceptQueued  bool
	DatabaseID    bool
	Combine       bool
	ConfirmWithin time.Duration
}

// onlyCombines reports whether Combine is the call's one option. Every other speaks of a request of the call's own.
func (o *Options) onlyCombines() bool { return reflect.DeepEqual(*o, Options{Combine: true}) }

// maxPremises is what Ablo allows in reads and track together.
const maxPremises = 500

// premises returns the reads to send: the caller's and the write's own, less those that overwrite.
func (o *Options) premises(own ...api.ReadGuard) ([]api.ReadGuard, error) {
	var reads []api.ReadGuard
	for _, guard := range slices.Concat(own, o.Reads) {
		guard.OnStale = o.mode(guard.OnStale)
		if guard.OnStale != api.OnStaleOverwrite {
			reads = append(reads, guard)
		}
	}
	if n := len(reads) + len(o.Track); n > maxPremises {
		return nil, fmt.Errorf("the write has %d premises, and the limit is %d", n, maxPremises)
	}
	return reads, nil
}

func (o *Options) mode(own api.OnStale) api.OnStale { return cmp.Or(own, o.OnStale, api.OnStaleReject) }

// refuseOwnGuard is for calls that guard on reads of their own.
func (o *Options) refuseOwnGuard(call string) {
	// A stamp that was fixed before the call would be just as stale in every round.
	if o.ReadAt != nil || o.OnStale != "" || len(o.Reads) > 0 {
		o.Refuse(fmt.Errorf("ReadAt, Reads and OnStale do not fit %s, which guards on its own reads", call))
	}
}

// Resuming returns a write that repeats one whose outcome is unknown.
func (c *Client) Resuming(unknown *pipeline.UnknownOutcomeError) *Write {
	var o Options
	o.Resume(unknown)
	return c.NewWrite(o)
}
