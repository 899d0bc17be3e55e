package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/cursor"
	"github.com/surewrite/surewrite/ablo/internal/outage"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// logReader is a place in the log that moves as changes are yielded.
type logReader struct {
	client   *Client
	options  options
	filter   api.ListLogEntriesParams
	pageSize int64
	cursor   string      // for FromNow, empty until pin has asked the server
	position int64       // nothing at or below it is yielded
	start    cursor.Mark // the change that the start was taken at, if it is known
	last     cursor.Mark // the landmark: see checkHistory
	askedAt  time.Time   // when the latest page was asked for
	oriented bool        // the start has been checked against the log
	patient  bool        // outages are waited out, not returned
	heard    bool        // the server has answered at least once
}

func (l Log) reader(start Start, filter LogFilter, opts []CallOption) *logReader {
	r := &logReader{client: l.client, options: collect(opts), pageSize: defaultPageSize, start: start.mark}
	r.options.Refuse(start.err)
	r.options.Refuse(checkChoice("filter's Op", filter.Op, "a kind of change, such as ChangeCreate"))
	r.filter = api.ListLogEntriesParams{Model: optional(strings.ToLower(filter.Model)), Op: optional(filter.Op)}
	if !filter.Since.IsZero() {
		r.filter.Since = new(filter.Since.UTC().Format(time.RFC3339Nano))
	}
	if !start.now {
		r.moveTo(cmp.Or(start.cursor, firstCursor))
	}
	return r
}

// moveTo advances to a cursor, and ignores one that lies behind the reader.
// Guess: a cursor is "<position>.<claim sequence>", as the vendor's client takes it.
func (r *logReader) moveTo(to string) {
	to = cursor.Server(to)
	position, err := cursor.Position(to)
	switch {
	case to == "":
	case err != nil || r.cursor == "":
		r.cursor, r.position = to, max(r.position, position) // the server refuses a malformed one
	case position >= r.position:
		r.cursor, r.position = to, position
	}
}

// pin turns FromNow into a fixed cursor, since asking twice for "now" would skip the changes in between.
// It sends no filter, since an empty page must mean an empty log.
func (r *logReader) pin(ctx context.Context) error {
	if r.cursor != "" {
		return nil
	}
	page, err := r.page(ctx, api.ListLogEntriesParams{})
	if err != nil {
		return err
	}
	r.moveTo(firstCursor)
	if len(page.changes) > 0 {
		newest := page.changes[len(page.changes)-1]
		r.start = markOf(newest)
		r.moveTo(newest.Cursor)
	}
	r.moveTo(page.next)
	return nil
}

// catchUp yields the changes up to the end of the log, and reports whether the loop wants more.
func (r *logReader) catchUp(ctx context.Context, yield func(Change, error) bool) bool {
	fail := func(err error) bool { yield(Change{}, err); return false }
	if err := r.pin(ctx); err != nil {
		return fail(err)
	}
	pages := paging.Pages(ctx, r.cursor, func(ctx context.Context, _ string) (logPage, paging.Link, error) {
		page, err := r.nextPage(ctx)
		return page, paging.Link{Next: page.next, More: page.more}, err
	})
	for page, err := range pages {
		if err != nil {
			return fail(err)
		}
		for _, change := range page.changes {
			if change.Position <= r.position {
				continue
			}
			if err := pipeline.ContextError(ctx); err != nil {
				return fail(refusal.Prefixed(err))
			}
			r.last = markOf(change)
			r.moveTo(change.Cursor)
			if !yield(change, nil) {
				return false
			}
		}
		r.moveTo(page.next)
	}
	return true
}

// nextPage reads the next page, and fails with ErrLogRestored if the history already read has changed.
func (r *logReader) nextPage(ctx context.Context) (logPage, error) {
	check := r.checkHistory
	if !r.oriented {
		r.last, check = cursor.Mark{Position: r.position}, r.orient
	}
	from := r.beforeLandmark()
	page, err := r.pageAfter(ctx, from)
	if err != nil {
		return logPage{}, err
	}
	askedAt := r.askedAt // the check may ask for pages of its own
	if err := check(ctx, page); err != nil {
		return logPage{}, err
	}
	if !r.oriented {
		// This comes after the reader has its landmark, so that no restore can fall between the two checks.
		if err := r.checkStart(ctx); err != nil {
			return logPage{}, err
		}
	}
	r.oriented, r.askedAt = true, askedAt
	if reached, _ := cursor.Position(page.next); page.more && reached <= r.position && from != r.cursor {
		return r.pageAfter(ctx, r.cursor) // the page held only entries that were already seen
	}
	return page, nil
}

// beforeLandmark returns the cursor that makes the landmark a page's first entry.
func (r *logReader) beforeLandmark() string {
	if _, err := cursor.Position(r.cursor); err != nil || r.position == 0 {
		return r.cursor
	}
	_, claims, _ := strings.Cut(r.cursor, ".")
	return strconv.FormatInt(max(r.last.Position-1, 0), 10) + "." + cmp.Or(claims, "0")
}

func (r *logReader) pageAfter(ctx context.Context, after string) (logPage, error) {
	params := r.filter
	params.After = &after
	return r.page(ctx, params)
}

type logPage struct {
	changes []Change
	next    string
	more    bool
}

// page reads one page. It halves the limit while the reply is too large, and a patient reader waits out outages.
func (r *logReader) page(ctx context.Context, params api.ListLogEntriesParams) (page logPage, err error) {
	sized := params
	sized.Limit = cmp.Or(params.Limit, &r.pageSize)
	err = r.persist(ctx, func() (final bool, err error) {
		final = r.options.Err != nil
		r.askedAt = time.Now()
		req := built(api.NewListLogEntriesRequest(r.client.pipe.Server(), &sized))
		_, err = r.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options.Options, Accept: func(reply pipeline.Reply) (err error) {
			page, err = decodeLogPage(reply.Body)
			// Once Ablo has answered, a body that is not JSON is a gateway's error page, which may pass.
			final = err != nil && (!r.heard || json.Valid(reply.Body))
			return err
		}})
		return final, err
	})
	if errors.Is(err, ErrReplyTooLarge) && *sized.Limit > 1 {
		*sized.Limit /= 2
		return r.page(ctx, params)
	}
	r.heard = r.heard || err == nil
	return page, err
}

// persist runs request. A patient reader repeats it through outages, unless it calls its failure final.
func (r *logReader) persist(ctx context.Context, request func() (final bool, err error)) error {
	var waiter outage.Waiter
	for {
		final, err := request()
		asked, passing := judgeOutage(err, r.heard)
		if err == nil || final || !passing || !r.patient || ctx.Err() != nil {
			return err
		}
		if err := waiter.Wait(ctx, r.client.pipe, err, asked); err != nil {
			return err
		}
	}
}

func decodeLogPage(body []byte) (logPage, error) {
	var reply struct {
		api.LogPage
		Data    []json.RawMessage `json:"data"`
		HasMore *bool             `json:"has_more"`
	}
	if err := codec.Unmarshal(body, &reply); err != nil {
		return logPage{}, err
	}
	if reply.Data == nil || reply.HasMore == nil {
		return logPage{}, pipeline.ErrMalformed
	}
	page := logPage{next: reply.NextCursor, more: *reply.HasMore}
	_, claims, _ := strings.Cut(reply.NextCursor, ".")
	for _, raw := range reply.Data {
		var entry api.LogEntry
		err := codec.Unmarshal(raw, &entry)
		if err != nil { // an entry of another kind may have any shape
			var kind struct{ Object string }
			_ = codec.Unmarshal(raw, &kind) // if this fails too, err is returned below
			entry.Object = kind.Object
		}
		if entry.Object != "log_event" && entry.Object != "" {
			continue
		}
		if err != nil || entry.ID <= 0 || entry.Op == "" {
			return logPage{}, cmp.Or(err, pipeline.ErrMalformed)
		}
		change := Change{
			Position: entry.ID, Op: entry.Op, Model: entry.Model, RowID: entry.RecordID, At: entry.At, Actor: entry.Actor,
		}
		if entry.Delta != nil {
			change.Data, change.Previous = plainData(entry.Delta.Data), plainData(entry.Delta.PreviousData)
		}
		change.Cursor = cursor.Format(strconv.FormatInt(entry.ID, 10)+"."+cmp.Or(claims, "0"), markOf(change))
		page.changes = append(page.changes, change)
	}
	slices.SortStableFunc(page.changes, func(a, b Change) int { return cmp.Compare(a.Position, b.Position) })
	if page.next == "" && len(page.changes) > 0 {
		page.next = cursor.Server(page.changes[len(page.changes)-1].Cursor)
	}
	return page, nil
}
