package ablo

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/api"
)

// commitRecord returns the record under an idempotency key, or nil if there is none.
func commitRecord(ctx context.Context, c *Client, key string, o *options) (*api.CommitRecord, error) {
	req := built(api.NewGetCommitRequest(c.pipe.Server(), key)).Checking("commit id", key)
	record, _, err := fetch(ctx, c, req, o, func(r **api.CommitRecord) bool { return *r == nil || (*r).Status != "" })
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return record, err
}

// tookKey reports whether record is of a commit that succeeded, and so spent its key.
func tookKey(record *api.CommitRecord) bool {
	return record != nil && (record.Status == api.CommitStatusConfirmed || record.Status == api.CommitStatusQueued)
}

// updatedRow reports whether the commit in record updated the given row.
func (c *Client) updatedRow(ctx context.Context, record *api.CommitRecord, model, id string) (bool, error) {
	if !tookKey(record) || slices.Contains(record.Receipt.MissingIDs, id) ||
		slices.ContainsFunc(record.Receipt.Notifications, func(n api.StaleNotification) bool { return n.Target.ID == id }) {
		return false, nil
	}
	for _, op := range record.Operations {
		if op.ID != id && op.ID != "" || !strings.EqualFold(string(op.Action), string(api.CommitActionUpdate)) {
			continue
		}
		if same, err := c.sameModel(ctx, model, op.Model); same || err != nil {
			return same, err
		}
	}
	return len(record.Operations) == 0, nil
}

// isRefused reports whether a look-up is not open to this key at all.
func isRefused(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Status == http.StatusForbidden || e.Status == http.StatusNotFound)
}
