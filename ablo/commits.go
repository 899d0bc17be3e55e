package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

type (
	// CommitRecord is what Ablo remembers of a commit, for 90 days: its Status,
	// Actor, Attempts, Operations (without their data), Reads and Receipt.
	CommitRecord = api.CommitRecord
	// CommitStatus says how far a commit has come.
	CommitStatus = api.CommitStatus
)

// The states of a commit.
const (
	CommitQueued    = api.CommitStatusQueued
	CommitConfirmed = api.CommitStatusConfirmed
	CommitRejected  = api.CommitStatusRejected
)

// Commits reads the records of past commits.
type Commits struct{ client *Client }

// CommitQuery selects commit records. Every field is optional.
type CommitQuery struct {
	ActorID string
	Status  CommitStatus
}

// Get returns the record under an idempotency key, or [ErrNotFound].
func (s Commits) Get(ctx context.Context, key string, opts ...CallOption) (CommitRecord, error) {
	return existingRecord(ctx, read.Reader{Pipe: s.client.pipe, Options: collect(opts).Options}, key)
}

func existingRecord(ctx context.Context, r read.Reader, key string) (CommitRecord, error) {
	record, err := readRecord(ctx, r, key)
	switch {
	case err != nil:
		return CommitRecord{}, err
	case record == nil:
		return CommitRecord{}, refusal.Own(CodeEntityNotFound, fmt.Sprintf("no commit is recorded under %q", key))
	}
	return withReads(*record), nil
}

// All ranges over the records of q. A client made with [WithParticipant] gets only its own.
func (s Commits) All(ctx context.Context, q CommitQuery, opts ...CallOption) iter.Seq2[CommitRecord, error] {
	o := collect(opts)
	o.Refuse(checkChoice("query's Status", q.Status, "queued, confirmed or rejected"))
	own := "" // Ablo may list every participant's records, which would show a tenant the row ids of others
	pages := paging.Pages(ctx, "", func(ctx context.Context, cursor string) ([]CommitRecord, paging.Link, error) {
		if s.client.settings.participant.Narrow() && own == "" {
			who, _, err := fetchIdentity(ctx, s.client.pipe, &o.Options)
			if err != nil {
				return nil, paging.Link{}, err
			}
			own, q.ActorID = who.ParticipantID, cmp.Or(q.ActorID, who.ParticipantID)
		}
		req := built(api.NewListCommitsRequest(s.client.pipe.Server(), &api.ListCommitsParams{
			Limit: new(int64(defaultPageSize)), Cursor: optional(cursor), ActorID: optional(q.ActorID), Status: optional(q.Status),
		}))
		page, _, err := fetch(ctx, s.client.pipe, req, &o.Options, func(p *api.CommitPage) bool { return p.Data != nil })
		page.Data = slices.DeleteFunc(page.Data, func(record CommitRecord) bool { return own != "" && record.Actor.ID != own })
		for i, record := range page.Data {
			page.Data[i] = withReads(record)
		}
		return page.Data, paging.Link{Next: page.NextCursor, More: page.NextCursor != ""}, err
	})
	return paging.Items(pages, func(records []CommitRecord) []CommitRecord { return records })
}

// withReads gives an older server's record the Reads of a newer one.
func withReads(record CommitRecord) CommitRecord {
	for _, read := range record.ReadSet {
		if t := read.Target; read.Lifetime == api.GuardLifetimeCommit {
			record.Reads = append(record.Reads, api.ReadGuard{
				Model: t.Model, ID: t.ID, Fields: t.Fields, Group: t.Group, ReadAt: read.Watermark, OnStale: read.OnStale,
			})
		}
	}
	return record
}

// Settle finds out what became of the write under an idempotency key, without
// sending it again. Its error reads like the write's own: nil if it was
// applied, [ErrPartlyApplied], an ordinary error if it was not, and otherwise
// [ErrOutcomeUnknown]. A missing record leaves the outcome unknown, since the
// request may still be on its way; only [Resume] can settle that. So does a
// rejected one, unless it is that of a stale [Client.Commit] that creates no row.
func (s Commits) Settle(ctx context.Context, key string, opts ...CallOption) (CommitRecord, error) {
	return s.client.settle(ctx, read.Reader{Pipe: s.client.pipe, Options: collect(opts).Options}, key)
}

func (c *Client) settle(ctx context.Context, r read.Reader, key string) (CommitRecord, error) {
	if sharedKey, shared := turns.SharedKey(key); shared {
		// Only a write that was applied settles anything: its caller may yet go on under the key itself.
		if record, err := c.settle(ctx, r, sharedKey); err == nil && !changedNothing(&record, sharedKey) {
			return record, nil
		}
	}
	waits := pipeline.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	for giveUp := time.Now().Add(defaultConfirmWithin); ; {
		record, err := existingRecord(ctx, r, key)
		if errors.Is(err, ErrNotFound) || record.Status == CommitRejected {
			if marker, _ := readMarker(ctx, r, key); marker != nil { // if the look-up fails, the outcome stays unknown
				return *marker.record, nil
			}
		}
		switch {
		case errors.Is(err, ErrNotFound):
			err = errors.New("ablo: no commit is recorded under the key, but its request may be on its way")
		case err != nil:
		case record.Status == CommitConfirmed:
			return record, c.recordedOutcome(ctx, record, key)
		case record.Status == CommitRejected:
			refused := cmp.Or(record.Receipt.Error, &api.RecordedError{})
			err = &refusal.Error{Code: refused.Code, Message: refused.Message, RequestID: refused.RequestID, EventID: refused.EventID, Param: refused.Field}
			if refused.Code == CodeStaleContext && hasOneRound(record, key) {
				return record, err
			}
		case time.Now().After(giveUp):
			err = refusal.Prefixed(pipeline.ErrPending)
		default:
			if err = pipeline.Sleep(ctx, waits.Next()); err == nil {
				continue
			}
		}
		return record, &UnknownOutcomeError{IdempotencyKey: key, Err: err}
	}
}

// hasOneRound reports whether every copy of a recorded write has the same guards. Modify,
// Transact and a write that creates a row go on under their key with new ones.
func hasOneRound(record CommitRecord, key string) bool {
	for _, op := range record.Operations {
		if tag, ok := tagOf(op, key); !ok || tag != "" || strings.EqualFold(string(op.Action), string(api.CommitActionCreate)) {
			return false
		}
	}
	return len(record.Operations) > 0
}

// recordedOutcome judges a successful commit's record as its receipt was judged.
func (c *Client) recordedOutcome(ctx context.Context, record CommitRecord, key string) error {
	if changedNothing(&record, key) {
		return nil
	}
	sent := api.CommitRequest{Reads: record.Reads}
	for _, op := range record.Operations {
		sent.Operations = append(sent.Operations, api.CommitOperation{Action: op.Action, Model: op.Model, ID: op.ID, ReadAt: op.ReadAt, OnStale: op.OnStale})
	}
	receipt := Receipt{CommitReceipt: api.CommitReceipt{MissingIDs: record.Receipt.MissingIDs, Notifications: record.Receipt.Notifications}}
	return receipt.account(ctx, c, sent, pipeline.Result{})
}
