package ablo

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/write"
	"github.com/surewrite/surewrite/internal/paging"
)

// Commit applies up to 500 operations, on any models, atomically and in order.
// It is never split. [ReadAt] guards each operation that has no guard of its own.
//
// Several updates of one row are sent as one, in the place of the last. If that would change their
// meaning, as when only one has [Notify], the commit gives [ErrInvalid].
//
// On a connected database an operation whose row is missing fails the commit with
// [ErrNotFound]. Ablo's own storage skips it, as any storage does one that [Notify]
// holds back, and applies the rest. Commit then returns the receipt with
// [ErrPartlyApplied], or with [ErrNotFound] or [ErrStale] if nothing was applied;
// Receipt.Results tells which. For all or nothing on any storage, use [Client.Transact].
func (c *Client) Commit(ctx context.Context, ops []Op, opts ...WriteOption) (Receipt, error) {
	return receiptOf(c.writes.Commit(ctx, engineOps(ops), collect(opts)))
}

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
	return write.Record(ctx, read.Reader{Pipe: s.client.pipe, Options: collect(opts).Options}, key)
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
			page.Data[i] = write.WithReads(record)
		}
		return page.Data, paging.Link{Next: page.NextCursor, More: page.NextCursor != ""}, err
	})
	return paging.Items(pages, func(records []CommitRecord) []CommitRecord { return records })
}

// Settle finds out what became of the write under an idempotency key, without
// sending it again. Its error reads like the write's own: nil if it was
// applied, [ErrPartlyApplied], an ordinary error if it was not, and otherwise
// [ErrOutcomeUnknown]. A missing record leaves the outcome unknown, since the
// request may still be on its way; only [Resume] can settle that. So does a
// rejected one, unless it is that of a stale [Client.Commit] that creates no row.
//
// A write under a claim, or by another API key, is another participant's. Settle
// looks for it among 2,000 listed records, unless the client was made with
// [WithParticipant]. Such a record settles a key that the SDK made up. Under a key
// of your own it may be other work, so Settle returns it with an unknown outcome.
func (s Commits) Settle(ctx context.Context, key string, opts ...CallOption) (CommitRecord, error) {
	return s.client.writes.SettleWidely(ctx, read.Reader{Pipe: s.client.pipe, Options: collect(opts).Options}, key)
}
