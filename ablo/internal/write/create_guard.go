package write

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Servers before 0.57 answer a create of a taken id with success, and keep the
// old row. So every create is guarded on position 0, which is stale if the id
// was ever used. Only then does the client find out whether it still is.
//
// Guess: a create's readAt is checked against every change to its row.

// strictSince is the first Ablo-Version that only servers from 0.57 on send.
const strictSince = "2026-09-20"

// newID is the id that one operation of a write creates.
type newID struct {
	operation int
	model, id string
	// freeAt is the position at which the id is taken to be free. If it is nil, no guard is sent.
	freeAt *int64
	// changedAt is the position of the latest change to the row that a refusal has named.
	changedAt int64
}

// createIfFree calls send, again if need be, until the guards on ids are not what refuses the write.
func (w *Write) createIfFree(ctx context.Context, ids []newID, send func() (Receipt, error)) (Receipt, error) {
	var (
		waits    = pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
		taken    error // the row that was found, once one is
		replayed bool
		// keepGuards is set once the server's own refusal has left open whether the id is taken.
		keepGuards bool
	)
	for round := 1; ; round++ {
		receipt, err := send()
		refused := refusal.Of(err)
		if refused == nil || w.LeavesUsedIDs {
			return receipt, err
		}
		noteChanges(ids, refused.Conflicts)
		switch {
		case KeyOwner(err) != nil && !replayed && guardAsRecorded(ids, KeyOwner(err)):
			// An earlier delivery may differ only in its guards. With those, the server can compare the rest.
			replayed = true
			continue
		case len(ids) > 0 && hidesGuards(KeyOwner(err)):
			return receipt, w.Unknown(errHidesGuards)
		case errors.Is(err, refusal.ErrExists):
			// Ablo gives this code for any unique column. Only a guard that passed shows that no create of the id is queued.
			guarded := !slices.ContainsFunc(ids, func(created newID) bool { return created.freeAt == nil })
			switch failure := checkFree(ctx, w.reader(), ids); {
			case errors.Is(failure, refusal.ErrExists):
				return receipt, err
			case failure != nil:
				return receipt, fmt.Errorf("ablo: the id is taken or a unique column clashes, and a read to tell which failed: %w", failure)
			case guarded:
				return receipt, asDuplicate(refused)
			}
			keepGuards = true
			continue
		case !errors.Is(err, refusal.ErrStale) || refused.Status == http.StatusOK:
			return receipt, err
		case taken != nil:
			return receipt, w.unsettled(taken)
		case !blamesNewIDs(refused, ids, round):
			return receipt, err
		case round == maxRounds:
			return receipt, w.unsettled(fmt.Errorf("gave up after %d rounds: %w", round, err))
		case round > 1:
			// Reads do not yet show the change that the guard met. The next one reports an ended context.
			_ = pipeline.Sleep(ctx, waits.Next())
		}
		// The read comes before any create without a guard, whose outcome would stay unknown if its refusal were lost.
		err = checkFree(ctx, w.reader(), ids)
		switch exists := errors.Is(err, refusal.ErrExists); {
		case exists && w.keyGiven():
			taken = err // an earlier delivery may have made the row just now, which one more send would show
		case !exists && refused.Header.Get("Ablo-Version") >= strictSince && !keepGuards:
			for i := range ids {
				ids[i].freeAt = nil // this server refuses a taken id itself
			}
		case err != nil:
			return receipt, w.unsettled(err)
		}
	}
}

// blamesNewIDs reports whether a stale write may be so by the guard on one of ids, and not only by the caller's own.
func blamesNewIDs(refused *refusal.Error, ids []newID, round int) bool {
	freeAt := map[string]int64{}
	for _, created := range ids {
		if created.freeAt != nil {
			freeAt[created.id] = *created.freeAt
		}
	}
	if len(refused.Conflicts) == 0 {
		return len(freeAt) > 0 && round == 1 // later guards rest on fresh reads
	}
	return slices.ContainsFunc(refused.Conflicts, func(conflict api.Conflict) bool {
		position, guarded := freeAt[conflict.ID]
		return guarded && (position == 0 || conflict.ObservedSyncID > position)
	})
}

func noteChanges(ids []newID, conflicts []api.Conflict) {
	for i, created := range ids {
		for _, conflict := range conflicts {
			if conflict.ID == created.id {
				ids[i].changedAt = max(created.changedAt, conflict.ObservedSyncID)
			}
		}
	}
}

// checkFree reads each id's row, and moves its guard up to that read. A row that is there gives
// ErrExists, but only once the read shows its latest known change, which may be a queued delete.
func checkFree(ctx context.Context, r read.Reader, ids []newID) error {
	rows := make([]*read.Target, len(ids))
	for i, created := range ids {
		rows[i] = &read.Target{Model: created.model, Row: read.Row{ID: created.id}}
	}
	waits := pipeline.Backoff{Min: 50 * time.Millisecond, Max: 500 * time.Millisecond}
	for giveUp := time.Now().Add(defaultConfirmWithin); ; {
		if err := r.ObserveAll(ctx, rows); err != nil {
			return err
		}
		lagging := false
		for i, row := range rows {
			switch {
			case row.Data == nil:
				ids[i].freeAt = new(row.Stamp)
			case row.Stamp >= ids[i].changedAt:
				return refusal.RowExists(row.Model, row.ID)
			default:
				lagging = true
			}
		}
		if !lagging {
			return nil
		}
		if time.Now().After(giveUp) {
			return errors.New("ablo: a change to a row with the new id is still queued, so whether the id is free is not known")
		}
		_ = pipeline.Sleep(ctx, waits.Next()) // the next read reports an ended context
	}
}

// asDuplicate gives a refusal of a create whose id is free the code of a unique violation.
func asDuplicate(refused *refusal.Error) *refusal.Error {
	duplicate := *refused
	duplicate.Code, duplicate.Message = refusal.CodeUniqueViolation, "the id is free, and another row has the same value in a unique column: "+refused.Message
	return &duplicate
}

// guardAsRecorded gives ids the guards that they had in a recorded commit. It
// reports false if that commit created other rows, or had the same guards.
func guardAsRecorded(ids []newID, record *api.CommitRecord) (changed bool) {
	reads := WithReads(*record).Reads
	for i := range ids {
		created := &ids[i]
		if created.operation >= len(record.Operations) || record.Operations[created.operation].ID != created.id {
			return false
		}
		recorded := record.Operations[created.operation]
		freeAt := recorded.ReadAt
		if recorded.OnStale == api.OnStaleNotify {
			freeAt = nil
			for _, read := range reads {
				if read.ID == created.id && read.OnStale == api.OnStaleReject {
					freeAt = &read.ReadAt
				}
			}
		}
		changed = changed || !reflect.DeepEqual(freeAt, created.freeAt)
		created.freeAt = freeAt
	}
	return changed
}

// newIDsOf lists the creates of a commit that need a guard. Creating one row twice gives ErrExists.
// carriers, if not nil, has the index in wire of each of ops.
func newIDsOf(ops []Op, wire []api.CommitOperation, carriers []int) (ids []newID, err error) {
	lastAction := map[rowid.Row]api.CommitAction{}
	for given := range ops {
		i := given
		if carriers != nil {
			i = carriers[given]
		}
		op := wire[i]
		row := rowid.Of(op.Model, op.ID)
		switch {
		case op.Action == api.CommitActionDelete:
		case op.Action != api.CommitActionCreate:
			continue
		case lastAction[row] == api.CommitActionCreate:
			return nil, refusal.RowExists(op.Model, op.ID)
		case lastAction[row] != api.CommitActionDelete && !ops[given].IDIsFree:
			ids = append(ids, newID{operation: i, model: op.Model, id: op.ID, freeAt: new(int64(0))})
		}
		lastAction[row] = op.Action
	}
	return ids, nil
}

// withIDGuards returns a commit's body with the guards on its new ids.
func withIDGuards(body api.CommitRequest, ids []newID) api.CommitRequest {
	if len(ids) == 0 {
		return body
	}
	body.Operations, body.Reads = slices.Clone(body.Operations), slices.Clip(body.Reads)
	for _, created := range ids {
		switch op := &body.Operations[created.operation]; {
		case created.freeAt == nil:
		case op.OnStale == api.OnStaleNotify:
			body.Reads = append(body.Reads, api.ReadGuard{Model: op.Model, ID: op.ID, ReadAt: *created.freeAt, OnStale: api.OnStaleReject})
		default: // a guard of the caller's that this replaces is among the premises too
			op.ReadAt, op.OnStale = created.freeAt, api.OnStaleReject
		}
	}
	return body
}
