package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/paging"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// reader is a place in the log that moves as changes are yielded.
type reader struct {
	source          *Source
	options         pipeline.Options
	filter          api.ListLogEntriesParams
	pageSize        int64
	waitsOutOutages bool

	cursor   string      // is empty for a start at Now, until resolveNow has asked the server
	position int64       // nothing at or below it is yielded
	start    fingerprint // of the change that the start was taken at, if that is known
	lastSeen fingerprint // of the newest change read, which checkHistory expects in the next page
	askedAt  time.Time   // when the latest page was asked for
	started  bool        // the start has been checked against the log
	answered bool        // the server has answered at least once
	widened  bool        // large pages have been asked for

	landmarks landmarks
}

func (l Log) reader(q Query) *reader {
	r := &reader{source: l.source, options: q.Options, filter: q.Filter, waitsOutOutages: q.waitsOutOutages, pageSize: usualPageSize, start: q.Start.change}
	r.options.Refuse(q.Start.err)
	if !q.Start.now {
		r.moveTo(cmp.Or(q.Start.cursor, firstCursor))
	}
	return r
}

// moveTo advances to a cursor, and ignores one that lies behind the reader.
// Guess: a cursor is "<position>.<claim sequence>", as the vendor's client takes it.
func (r *reader) moveTo(to string) {
	to = serverCursor(to)
	position, err := positionOf(to)
	switch {
	case to == "":
	case err != nil || r.cursor == "":
		r.cursor, r.position = to, max(r.position, position) // the server refuses a malformed one
	case position >= r.position:
		r.cursor, r.position = to, position
	}
}

// resolveNow turns a start at Now into a fixed cursor, since asking twice for "now" would skip the changes in between.
// It sends no filter, since an empty page must mean an empty log.
func (r *reader) resolveNow(ctx context.Context) error {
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
		r.start = fingerprintOf(newest)
		r.moveTo(newest.Cursor)
	}
	r.moveTo(page.next)
	return nil
}

// catchUp yields the changes up to the end of the log, and reports whether the loop wants more.
func (r *reader) catchUp(ctx context.Context, yield func(Change, error) bool) bool {
	fail := func(err error) bool { yield(Change{}, err); return false }
	if err := r.resolveNow(ctx); err != nil {
		return fail(err)
	}
	r.landmarks.ahead, r.landmarks.due = nil, time.Now().Add(landmarkInterval)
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
			r.lastSeen = fingerprintOf(change)
			r.moveTo(change.Cursor)
			if !yield(change, nil) {
				return false
			}
			r.landmarks.pass(r.lastSeen)
		}
		r.moveTo(page.next)
		if page.more {
			r.widen()
			r.takeLandmark(ctx)
		}
	}
	return true
}

// nextPage reads the next page, and fails with ErrRestored if the history already read has changed.
func (r *reader) nextPage(ctx context.Context) (logPage, error) {
	check := r.checkHistory
	if !r.started {
		r.lastSeen, check = fingerprint{Position: r.position}, r.checkFirstPage
	}
	from := r.beforeLastSeen()
	page, err := r.pageAfter(ctx, from)
	if err != nil {
		return logPage{}, err
	}
	askedAt := r.askedAt // the check may ask for pages of its own
	if err := check(ctx, page); err != nil {
		return logPage{}, err
	}
	if !r.started {
		// This comes after the reader has set lastSeen, so that no restore can fall between the two checks.
		if err := r.checkStart(ctx); err != nil {
			return logPage{}, err
		}
	}
	r.started, r.askedAt = true, askedAt
	if reached, _ := positionOf(page.next); page.more && reached <= r.position && from != r.cursor {
		return r.pageAfter(ctx, r.cursor) // the page held only entries that were already seen
	}
	return page, nil
}

// beforeLastSeen returns the cursor that makes the last seen change a page's first entry.
func (r *reader) beforeLastSeen() string {
	if _, err := positionOf(r.cursor); err != nil || r.position == 0 {
		return r.cursor
	}
	_, claims, _ := strings.Cut(r.cursor, ".")
	return strconv.FormatInt(max(r.lastSeen.Position-1, 0), 10) + "." + cmp.Or(claims, "0")
}

func (r *reader) pageAfter(ctx context.Context, after string) (logPage, error) {
	params := r.filter
	params.After = &after
	return r.page(ctx, params)
}

type logPage struct {
	changes []Change
	next    string
	more    bool
}

// page reads one page. It lowers the limit if the server refuses it, and while the reply is too large.
func (r *reader) page(ctx context.Context, params api.ListLogEntriesParams) (page logPage, err error) {
	sized := params
	sized.Limit = cmp.Or(params.Limit, &r.pageSize)
	err = r.retry(ctx, func() (final bool, err error) {
		final = r.options.Err != nil
		r.askedAt = time.Now()
		req := pipeline.Built(api.NewListLogEntriesRequest(r.source.Pipe.Server(), &sized))
		_, err = r.source.Pipe.Send(ctx, pipeline.Call{Request: req, Options: r.options, Accept: func(reply pipeline.Reply) (err error) {
			page, err = decodeLogPage(reply.Body)
			// Once Ablo has answered, a body that is not JSON is a gateway's error page, which may pass.
			final = err != nil && (!r.answered || json.Valid(reply.Body))
			return err
		}})
		return final, err
	})
	if refusesPageSize(err, *sized.Limit) {
		*sized.Limit = usualPageSize
		return r.page(ctx, params)
	}
	if errors.Is(err, pipeline.ErrReplyTooLarge) && *sized.Limit > 1 {
		*sized.Limit /= 2
		return r.page(ctx, params)
	}
	r.answered = r.answered || err == nil
	return page, err
}

// retry runs request. A reader that waits out outages runs it again after a temporary failure, unless request says that the failure is final.
func (r *reader) retry(ctx context.Context, request func() (final bool, err error)) error {
	waits := OutageWaits()
	for {
		final, err := request()
		retryAfter, temporary := Outage(err, r.answered)
		if err == nil || final || !temporary || !r.waitsOutOutages || ctx.Err() != nil {
			return err
		}
		if err := WaitOut(ctx, r.source.Pipe, err, retryAfter+waits.Next()); err != nil {
			return err
		}
	}
}
