package write

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/lease"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// submitOps is submit for a request that carries ops. Where the server would let it through the
// claims of the client's other jobs, since they have the same participant, the client refuses it.
func (w *Write) submitOps(ctx context.Context, req pipeline.Request, ops ...api.CommitOperation) (receipt Receipt, err error) {
	if len(w.under) == 0 && !w.client.KeyMayHoldClaims.Load() || req.Err != nil || w.Asked.Err != nil {
		return w.submit(ctx, req, ops...)
	}
	rows := make([]rowid.Row, len(ops))
	for i, op := range ops {
		if rows[i], err = w.client.asClaimed(ctx, op.Model, op.ID); err != nil {
			return Receipt{}, w.refuseAsClaimed(ctx, err)
		}
	}
	kept := slices.Clone(ops) // If the holder kept ops itself, every write would allocate it, claimed or not.
	end, err := w.client.Holder().BeginWrite(ctx, lease.Write{
		Under: w.under, Rows: rows,
		Touches: func(i int, fields []string) bool { return touches(kept[i], fields) },
	})
	if err != nil {
		return Receipt{}, w.refuseAsClaimed(ctx, err)
	}
	defer func() { end(errors.Is(err, pipeline.ErrOutcomeUnknown)) }()
	return w.submit(ctx, req, ops...)
}

// refuseAsClaimed answers as the server would have, which replays a key before it looks at claims.
func (w *Write) refuseAsClaimed(ctx context.Context, refused error) error {
	err := claimError(refused)
	if e, ok := errors.AsType[*refusal.Error](err); ok {
		e.Status = http.StatusConflict
	}
	if w.Asked.Resumes != nil || w.keyGiven() && mayHaveTakenKey(ctx, w.pipe, w.Key) {
		return w.Unknown(err)
	}
	return err
}

// touches reports whether op may change one of the fields. Claims ignore the case of a name.
func touches(op api.CommitOperation, fields []string) bool {
	var set map[string]json.RawMessage
	if op.Action != api.CommitActionUpdate || codec.Unmarshal(op.Data, &set) != nil {
		return true
	}
	for name := range set {
		if slices.ContainsFunc(fields, func(field string) bool { return strings.EqualFold(field, name) }) {
			return true
		}
	}
	return false
}
