package ablo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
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
	cursor   string // empty until FromNow is pinned
	position int64  // nothing at or below it is yielded
	// patient rides out outages, and heard says that the server has answered once.
	patient, heard bool
}

func (l Log) reader(start Start, filter LogFilter, opts []CallOption) *logReader {
	r := &logReader{client: l.client, options: collect(opts), pageSize: defaultPageSize}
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

// moveTo never goes back. Guess: a cursor is "<position>.<claim sequence>", as the vendor's client takes it.
func (r *logReader) moveTo(cursor string) {
	number, _, _ := strings.Cut(cursor, ".")
	position, err := strconv.ParseInt(number, 10, 64)
	switch {
	case cursor == "":
	case err != nil || r.cursor == "":
		r.cursor, r.position = cursor, max(r.position, position) // the server judges it
	case position >= r.position:
		r.cursor, r.position = cursor, position
	}
}

// pin turns "now" into a cursor: asking again without one could skip changes.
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
		r.moveTo(page.changes[len(page.changes)-1].Cursor)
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
		params := r.filter
		params.After = new(r.cursor)
		page, err := r.page(ctx, params)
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
				return fail(prefixed(err))
			}
			if r.moveTo(change.Cursor); !yield(change, nil) {
				return false
			}
		}
		r.moveTo(page.next)
	}
	return true
}

type logPage struct {
	changes []Change
	next    string
	more    bool
}

// page reads one page, a smaller one if its rows are too large, and for a patient reader in spite of outages.
func (r *logReader) page(ctx context.Context, params api.ListLogEntriesParams) (page logPage, err error) {
	waits := pipeline.Backoff{Min: minOutageWait, Max: maxOutageWait}
	for {
		params.Limit = new(r.pageSize)
		hopeless := r.options.Err != nil
		req := built(api.NewListLogEntriesRequest(r.client.pipe.Server(), &params))
		_, err = r.client.pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options.Options, Accept: func(reply pipeline.Reply) (err error) {
			page, err = decodeLogPage(reply.Body)
			// What is not JSON is a gateway's page, unless the base URL never led to Ablo.
			hopeless = err != nil && (!r.heard || json.Valid(reply.Body))
			return err
		}})
		cause := err
		if failed, ok := errors.AsType[sourceError](err); ok {
			// The expiry that led to the source is no refusal, and a source that never worked is set up wrongly.
			cause, hopeless = failed, !r.heard
		}
		switch {
		case err == nil:
			r.heard = true
			return page, nil
		case errors.Is(err, ErrReplyTooLarge) && r.pageSize > 1:
			r.pageSize /= 2
		case !r.patient || hopeless || ctx.Err() != nil || !isOutage(cause):
			return logPage{}, err
		default:
			wait := askedWait(cause) + waits.Next()
			r.client.pipe.LogOutage(ctx, wait, err)
			if ended := pipeline.Sleep(ctx, wait); ended != nil {
				return logPage{}, fmt.Errorf("%w; then: %w", err, ended)
			}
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
			_ = codec.Unmarshal(raw, &kind) // with no kind, err stands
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
			Cursor: strconv.FormatInt(entry.ID, 10) + "." + cmp.Or(claims, "0"),
		}
		if entry.Delta != nil {
			change.Data, change.Previous = plainData(entry.Delta.Data), plainData(entry.Delta.PreviousData)
		}
		page.changes = append(page.changes, change)
	}
	slices.SortStableFunc(page.changes, func(a, b Change) int { return cmp.Compare(a.Position, b.Position) })
	if page.next == "" && len(page.changes) > 0 {
		page.next = page.changes[len(page.changes)-1].Cursor
	}
	return page, nil
}
