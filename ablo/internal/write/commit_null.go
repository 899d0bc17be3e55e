package write

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Ablo turns each member of an operation's "where" into an SQL equality, which
// a null never satisfies. So the client reads the row to see that the field is
// null, and guards the commit on that field not changing.

// expectsNull reports whether op may have a null in its "where".
func expectsNull(op api.CommitOperation) bool { return bytes.Contains(op.Where, []byte("null")) }

// takeNulls removes the nulls from each operation's "where", and returns the guards that replace them, without stamps.
func takeNulls(ops []api.CommitOperation) (guards []api.ReadGuard, err error) {
	for i, op := range ops {
		if !expectsNull(op) {
			continue
		}
		guard, expected := api.ReadGuard{Model: op.Model, ID: op.ID, OnStale: api.OnStaleReject}, membersOf(op.Where)
		for name, value := range expected {
			if string(value) == "null" {
				guard.Fields = append(guard.Fields, name)
				delete(expected, name)
			}
		}
		if len(guard.Fields) == 0 {
			continue
		}
		onRow := func(other api.CommitOperation) bool {
			return rowid.Of(other.Model, other.ID) == rowid.Of(op.Model, op.ID)
		}
		if slices.ContainsFunc(ops[:i], onRow) {
			return nil, fmt.Errorf("a nil in Where is checked before the commit, so no earlier operation may change %s %q", op.Model, op.ID)
		}
		slices.Sort(guard.Fields)
		guards, ops[i].Where = append(guards, guard), objectOf(expected)
	}
	return guards, nil
}

// whileNull calls send with the premises that keep the fields of nulls null, and again if a rival changes one first.
func (w *Write) whileNull(ctx context.Context, body api.CommitRequest, nulls []api.ReadGuard, send func(api.CommitRequest) (Receipt, error)) (Receipt, error) {
	if len(nulls) == 0 {
		return send(body)
	}
	var (
		waits   = pipeline.Backoff{Min: 4 * time.Millisecond, Max: time.Second}
		earlier *api.CommitRecord // of a delivery that has taken the key
	)
	for round := 1; ; round++ {
		err := w.stampNulls(ctx, nulls, earlier)
		if errors.Is(err, refusal.ErrPrecondition) && w.keyGiven() {
			// An earlier delivery may be what filled the field.
			record, failure := FindRecord(ctx, read.Reader{Pipe: w.pipe}, w.Key)
			if failure != nil {
				return Receipt{}, w.Unknown(fmt.Errorf("%w; and the look-up of an earlier run failed: %w", err, failure))
			}
			if TookKey(record) {
				earlier = record
				continue
			}
		}
		if err != nil {
			return Receipt{}, w.unsettled(err)
		}
		guarded := body
		guarded.Reads = withNullGuards(body.Reads, nulls)
		if len(guarded.Reads)+len(guarded.Track) > maxPremises {
			return Receipt{}, w.refuse(fmt.Errorf("each Where with a nil adds a premise, and the limit is %d", maxPremises))
		}
		receipt, err := send(guarded)
		refused := refusal.Of(err)
		switch {
		case earlier != nil && hidesGuards(KeyOwner(err)):
			return receipt, w.Unknown(errHidesGuards)
		case earlier != nil:
			return receipt, err
		case KeyOwner(err) != nil:
			earlier = KeyOwner(err)
		case !errors.Is(err, refusal.ErrStale), !blamesNulls(refused, nulls, round == 1 || len(body.Reads) == 0):
			return receipt, err
		case round == maxRounds:
			return receipt, fmt.Errorf("gave up after %d rounds: %w", round, err)
		default:
			_ = pipeline.Sleep(ctx, rand.N(waits.Next())) // the next read reports an ended context
		}
	}
}

// stampNulls gives each guard the stamp of a read that shows its fields null, or
// returns ErrPrecondition. With the record of an earlier delivery it copies that
// one's stamps instead, so that the server can compare the rest of the two requests.
func (w *Write) stampNulls(ctx context.Context, nulls []api.ReadGuard, earlier *api.CommitRecord) error {
	if earlier != nil {
		for i, guard := range nulls {
			for _, read := range WithReads(*earlier).Reads {
				if read.ID == guard.ID && (len(read.Fields) == 0 || slices.Equal(read.Fields, guard.Fields)) {
					nulls[i].ReadAt = read.ReadAt
				}
			}
		}
		return nil
	}
	rows := make([]*read.Target, len(nulls))
	for i, guard := range nulls {
		rows[i] = &read.Target{Model: guard.Model, Row: read.Row{ID: guard.ID}}
	}
	if err := w.observeAll(ctx, w.reader(), rows); err != nil {
		return err
	}
	declared := map[[2]string]bool{}
	for i, row := range rows {
		if row.Data == nil {
			return refusal.Own(refusal.CodePreconditionFailed, fmt.Sprintf("%s has no row %q", row.Model, row.ID))
		}
		stored := membersOf(row.Data)
		for _, name := range nulls[i].Fields {
			if value := stored[name]; value != nil && string(value) != "null" {
				return refusal.Own(refusal.CodePreconditionFailed, fmt.Sprintf("field %q of %s %q is not null", name, row.Model, row.ID))
			}
			if field := [2]string{row.Model, name}; stored[name] == nil && !declared[field] {
				// A misspelt field is absent too, so the server is asked. Before 0.57 it answers one with an empty list.
				if found, err := w.reader().HasNull(ctx, row.Model, name); !found {
					return cmp.Or(err, error(refusal.Own(refusal.CodePreconditionFailed, fmt.Sprintf("no row of %s has a null %q: check the field's name", row.Model, name))))
				}
				declared[field] = true
			}
		}
		nulls[i].ReadAt = row.Stamp
	}
	return nil
}

// withNullGuards adds the guards to premises, less those that a premise on the whole row makes needless.
func withNullGuards(premises, nulls []api.ReadGuard) []api.ReadGuard {
	all := slices.Clip(premises)
	for _, guard := range nulls {
		covers := func(p api.ReadGuard) bool {
			return p.ID == guard.ID && p.Model == guard.Model && len(p.Fields) == 0 && p.OnStale == api.OnStaleReject && p.ReadAt <= guard.ReadAt
		}
		if !slices.ContainsFunc(premises, covers) {
			all = append(all, guard)
		}
	}
	return all
}

// blamesNulls reports whether a new read of the rows of nulls could cure a stale refusal. ifUnnamed is the answer for a refusal that names no row.
func blamesNulls(refused *refusal.Error, nulls []api.ReadGuard, ifUnnamed bool) bool {
	if refused == nil || refused.Status == http.StatusOK {
		return false
	}
	for _, conflict := range refused.Conflicts {
		movedSinceRead := func(guard api.ReadGuard) bool {
			return guard.ID == conflict.ID && (conflict.ObservedSyncID == 0 || conflict.ObservedSyncID > guard.ReadAt)
		}
		if !slices.ContainsFunc(nulls, movedSinceRead) {
			return false
		}
	}
	return len(refused.Conflicts) > 0 || ifUnnamed
}
