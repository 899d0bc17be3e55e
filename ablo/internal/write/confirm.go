package write

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/read"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// A queued write is confirmed by its commit record, and only a record that says
// "confirmed" is proof. Each write asks when lagEstimate says that its answer is due.
// While many are waiting, one list of the participant's confirmed commits answers
// them all, and a write that the list does not show falls back on its own record.
// Where records are of no use, the pipeline sends the write again for its receipt.

const (
	// listFrom is how many small writes must be waiting for a list to save requests.
	listFrom = 3
	// largeWrite is the size of request from which a record is too large to list.
	largeWrite = 8 << 10
	// largestList is the most records that one request asks for, and listPages the most requests for one list.
	largestList, listPages = 100, 10
	// distrustTime is how long the list is left alone once it has failed, or has twice lacked a confirmed write.
	distrustTime = 30 * time.Second
	// longestSilence is how long a write may rely on what other writes have found out.
	longestSilence = 5 * time.Second
	// firstResend is how long a write may have no record before it is sent again.
	firstResend = 2 * time.Second
)

// confirmations are the queued writes of one participant that calls are waiting for.
type confirmations struct {
	mu      sync.Mutex
	waiting list.List // of *confirmation, oldest first
	small   map[string]*confirmation
	// newestConfirmed is when the newest write that has been confirmed was sent.
	newestConfirmed time.Time
	// lastConfirmedAt is when any write was last found to be confirmed.
	lastConfirmedAt time.Time

	listing       bool
	listedAt      time.Time
	listMisses    int
	distrustUntil time.Time
}

// confirmation follows one write. Only its call's goroutine uses the fields below listed.
type confirmation struct {
	key    string
	sentAt time.Time
	place  *list.Element
	// listed gets the write's record from a list, and wake says that the lag has been learned anew.
	listed chan *api.CommitRecord
	wake   chan struct{}

	w       *Write
	all     *confirmations
	receipt *Receipt
	// byResend is set if only the write itself can tell its progress.
	byResend bool
	// These are ages of the write: at its first and its latest turn to ask, and when it was last known to be queued.
	firstAsked, asked, missed time.Duration
	unseenFor                 time.Duration
}

// awaitConfirmation starts to follow a write that was first sent at sentAt. Call end however the write ends.
func (w *Write) awaitConfirmation(receipt *Receipt, sentAt time.Time, size int) *confirmation {
	all := pipeline.Attached[confirmations](w.pipe)
	c := &confirmation{key: w.Key, sentAt: sentAt, w: w, all: all, receipt: receipt, listed: make(chan *api.CommitRecord, 1), wake: make(chan struct{}, 1)}
	all.mu.Lock()
	defer all.mu.Unlock()
	c.place = all.waiting.PushBack(c)
	if all.small == nil {
		all.small = map[string]*confirmation{}
	}
	if size < largeWrite {
		all.small[c.key] = c
	}
	return c
}

// end stops following the write, and learns from its confirmation.
func (c *confirmation) end() {
	confirmed := c.receipt.Status == api.CommitStatusConfirmed
	afresh := confirmed && c.w.client.lag().learn(c.firstAsked, c.missed, time.Since(c.sentAt), c.receipt.StatusAt.Sub(c.receipt.CreatedAt))
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.all.waiting.Remove(c.place)
	if c.all.small[c.key] == c {
		delete(c.all.small, c.key)
	}
	if confirmed {
		c.all.lastConfirmedAt = time.Now()
	}
	if confirmed && c.sentAt.After(c.all.newestConfirmed) {
		c.all.newestConfirmed = c.sentAt
	}
	for place := c.all.waiting.Front(); afresh && place != nil; place = place.Next() {
		offer(place.Value.(*confirmation).wake, struct{}{})
	}
}

func offer[V any](to chan V, value V) {
	select {
	case to <- value:
	default:
	}
}

// follow reports whether the write is confirmed. It gives up at until, or when the write is to be sent again.
func (c *confirmation) follow(ctx context.Context, pipe *pipeline.Pipeline, until time.Time) bool {
	r := read.Reader{Pipe: pipe, Options: pipeline.Options{RequestID: c.w.Asked.RequestID}}
	c.missed, c.unseenFor = c.asked, max(2*c.unseenFor, firstResend)
	for seenAt := time.Now(); ; {
		record := c.sleep(ctx, until)
		if record == nil {
			if c.byResend || ctx.Err() != nil || !time.Now().Before(until) {
				return false
			}
			if c.all.takeList() {
				c.all.list(withoutValues{ctx}, pipe, c.receipt.Authority.ParticipantID)
			}
			if len(c.listed) > 0 || !c.mustAsk() {
				continue
			}
			var err error
			if record, err = FindRecord(ctx, r, c.key); record == nil {
				if c.byResend = isFinal(err); c.byResend || time.Since(seenAt) >= c.unseenFor {
					return false
				}
				continue
			}
			c.all.noteOwnRecord(c, record)
		}
		if c.byResend = !TookKey(record) || !c.receipt.isRecordedAs(record, c.key); c.byResend {
			return false
		}
		if record.Status == api.CommitStatusConfirmed {
			c.receipt.Status, c.receipt.StatusAt, c.receipt.LastSyncID = record.Status, record.StatusAt, record.LastSyncID
			return true
		}
		c.missed, seenAt = c.asked, time.Now()
	}
}

// sleep waits for the write's next turn to ask. It returns early with a record that a list has brought.
func (c *confirmation) sleep(ctx context.Context, until time.Time) *api.CommitRecord {
	for len(c.listed) == 0 {
		wait := min(time.Until(c.sentAt.Add(c.w.client.lag().nextPoll(c.asked))), time.Until(until))
		if wait > 0 {
			select {
			case record := <-c.listed:
				return record
			case <-c.wake:
				continue
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
		c.asked = time.Since(c.sentAt)
		c.firstAsked = cmp.Or(c.firstAsked, c.asked)
		return nil
	}
	return <-c.listed
}

// mustAsk reports whether the write should read its own record now. Writes are confirmed in about
// the order of their sending, so while all are late, the oldest finds out for the others.
func (c *confirmation) mustAsk() bool {
	_, longest := c.w.client.lag().span()
	late := c.asked > longest+longestPollGap || longest == 0
	all := c.all
	all.mu.Lock()
	defer all.mu.Unlock()
	listed := all.usesList() && all.small[c.key] == c
	switch {
	case listed && all.listing:
		return false
	case c.asked-max(c.missed, longest) > longestSilence:
		return true
	case listed:
		return late && (all.waiting.Front() == c.place || all.newestConfirmed.Sub(c.sentAt) > longestPollGap)
	}
	// Once confirmations come again, asking one after another would take a poll's gap for each write.
	return !late || all.waiting.Front() == c.place || all.lastConfirmedAt.After(c.sentAt.Add(c.missed))
}

func (all *confirmations) usesList() bool {
	return len(all.small) >= listFrom && time.Now().After(all.distrustUntil)
}

// takeList reports whether the caller is to read the list now.
func (all *confirmations) takeList() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.listing || !all.usesList() || time.Since(all.listedAt) < all.listGap() {
		return false
	}
	all.listing, all.listedAt = true, time.Now()
	return true
}

// listGap is the time between two lists: a fifth of the lag, so that they add little to a write's time or to its requests.
func (all *confirmations) listGap() time.Duration {
	_, longest := all.waiting.Front().Value.(*confirmation).w.client.lag().span()
	return min(cmp.Or(longest/5, longestPollGap/2), longestPollGap)
}

// list hands out the participant's confirmed records. Ablo publishes no order for
// them, so it reads on only while a page brings a write that is waited for at its end.
func (all *confirmations) list(ctx context.Context, pipe *pipeline.Pipeline, actor string) {
	var err error
	defer func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.listing = false; err != nil && ctx.Err() == nil && !errors.Is(err, pipeline.ErrRateLimited) {
			all.distrustUntil = time.Now().Add(distrustTime)
		}
	}()
	params := api.ListCommitsParams{ActorID: &actor, Status: new(api.CommitStatusConfirmed)}
	for range listPages {
		all.mu.Lock()
		params.Limit = new(int64(min(2*len(all.small)+10, largestList)))
		all.mu.Unlock()
		var page api.CommitPage
		req := pipeline.Built(api.NewListCommitsRequest(pipe.Server(), &params))
		page, _, err = pipeline.Fetch(ctx, pipe, req, &pipeline.Options{}, func(p *api.CommitPage) bool { return p.Data != nil })
		if !all.handOut(page.Data) || page.NextCursor == "" {
			return
		}
		params.Cursor = &page.NextCursor
	}
}

// handOut gives each confirmed record to the write that waits for it, and reports whether one did in the last quarter of records.
func (all *confirmations) handOut(records []api.CommitRecord) (nearEnd bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for i, record := range records {
		if c := all.small[record.ID]; c != nil && record.Status == api.CommitStatusConfirmed {
			offer(c.listed, &record)
			all.listMisses, nearEnd = 0, 4*(i+1) > 3*len(records)
		}
	}
	return nearEnd
}

// noteOwnRecord counts against the list a write that had to learn of its confirmation by itself.
func (all *confirmations) noteOwnRecord(c *confirmation, record *api.CommitRecord) {
	all.mu.Lock()
	defer all.mu.Unlock()
	confirmedAt := c.sentAt.Add(record.StatusAt.Sub(record.CreatedAt))
	if record.Status != api.CommitStatusConfirmed || !all.usesList() || all.small[c.key] != c || confirmedAt.After(all.listedAt) {
		return
	}
	if all.listMisses++; all.listMisses >= 2 {
		all.listMisses, all.distrustUntil = 0, time.Now().Add(distrustTime)
	}
}

// isRecordedAs reports whether record is of this very write, and not of another caller's under the same key.
func (r *Receipt) isRecordedAs(record *api.CommitRecord, key string) bool {
	ours, theirs := r.Authority, record.Authority
	return record.ID == key && record.Receipt.ClientTxID == key && record.CorrelationID == r.CorrelationID &&
		record.Actor == api.Participant{ID: ours.ParticipantID, Kind: ours.ParticipantKind} &&
		theirs.ParticipantID == ours.ParticipantID && theirs.ParticipantKind == ours.ParticipantKind &&
		theirs.OrganizationID == ours.OrganizationID && theirs.ProjectID == ours.ProjectID && theirs.BranchID == ours.BranchID
}
