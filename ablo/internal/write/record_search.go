package write

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/turns"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// searchPages is the most pages that one search for a record reads.
const searchPages = 20

// SettleWidely is Settle, and where the client has no record under key, looks for another participant's.
func (c *Client) SettleWidely(ctx context.Context, r read.Reader, key string) (api.CommitRecord, error) {
	record, err := c.Settle(ctx, r, key)
	if unknown, ok := errors.AsType[*pipeline.UnknownOutcomeError](err); !ok || !errors.Is(unknown.Err, errNoRecord) {
		return record, err
	}
	if c.Scoped {
		err = fmt.Errorf("%w; a client made with WithParticipant does not search other participants' records, where writes under a claim are: ask its parent", errNoRecord)
		return record, &pipeline.UnknownOutcomeError{IdempotencyKey: key, Err: err}
	}
	if record, err = awaitListed(ctx, r, key); err == nil {
		// A shared write that fell short settles nothing, for its caller may have gone on under its own key.
		if err = c.recordedOutcome(ctx, record, record.ID); err == nil || record.ID == key {
			return record, err
		}
	}
	return record, &pipeline.UnknownOutcomeError{IdempotencyKey: key, Err: err}
}

// awaitListed finds any participant's record of the write under key, and waits while that is queued.
// The error is nil only if the record is confirmed and cannot be of other work.
func awaitListed(ctx context.Context, r read.Reader, key string) (api.CommitRecord, error) {
	record, err := searchList(ctx, r, key, nil)
	if err != nil {
		return record, err
	}
	if _, shared := turns.SharedKey(key); !shared && !pipeline.IsMadeUp(key) {
		return record, fmt.Errorf("ablo: the client has no commit under the key; %q has one that is %s, but that may be other work, since the SDK did not make the key up", record.Actor.ID, record.Status)
	}
	// A look may take many pages, so the looks are few.
	waits := pipeline.Backoff{Min: 500 * time.Millisecond, Max: 10 * time.Second}
	for giveUp := time.Now().Add(defaultConfirmWithin); record.Status != api.CommitStatusConfirmed; {
		if record.Status == api.CommitStatusRejected {
			return record, recordedRefusal(record)
		}
		if time.Now().After(giveUp) {
			return record, refusal.Prefixed(pipeline.ErrPending)
		}
		if err := pipeline.Sleep(ctx, waits.Next()); err != nil {
			return record, err
		}
		later, err := searchList(ctx, r, key, &record.Actor.ID)
		if err != nil {
			return record, err
		}
		record = later
	}
	return record, nil
}

// searchList returns a listed record of the write under key, a rejected one only if it
// finds no other. If it finds none, its error says what was searched.
// Guess: Ablo lists every participant's records, newest first. If not, fewer are found.
func searchList(ctx context.Context, r read.Reader, key string, actor *string) (api.CommitRecord, error) {
	sharedKey, shared := turns.SharedKey(key)
	params := api.ListCommitsParams{ActorID: actor, Limit: new(int64(largestList))}
	var rejected api.CommitRecord
	searched, more := 0, true
	for pages := 0; more && pages < searchPages; pages++ {
		req := pipeline.Built(api.NewListCommitsRequest(r.Pipe.Server(), &params))
		page, _, err := pipeline.Fetch(ctx, r.Pipe, req, &r.Options, func(p *api.CommitPage) bool { return p.Data != nil })
		if err != nil {
			return rejected, fmt.Errorf("%w; other participants' records, where writes under a claim are, could not be searched: %w", errNoRecord, err)
		}
		for _, record := range page.Data {
			switch {
			case record.ID == key && !TookKey(&record):
				rejected = WithReads(record)
			case record.ID == key, shared && record.ID == sharedKey && TookKey(&record) && !changedNothing(&record, sharedKey):
				return WithReads(record), nil
			}
		}
		searched += len(page.Data)
		params.Cursor, more = &page.NextCursor, page.NextCursor != ""
	}
	switch {
	case rejected.ID != "":
		return rejected, nil
	case more:
		return rejected, fmt.Errorf("%w; of other participants' records, only the first %d listed were searched", errNoRecord, searched)
	}
	return rejected, fmt.Errorf("%w; all %d records that Ablo lists to this API key were searched", errNoRecord, searched)
}
