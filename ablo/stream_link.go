package ablo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/bridge"
	"github.com/surewrite/surewrite/ablo/internal/cursor"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

func init() {
	type streamable interface {
		streamLink(groups []string) *streamLink
	} // *Client and *Model[T]
	bridge.Register(func(source any, groups []string) bridge.Link[Start, Change] {
		return source.(streamable).streamLink(groups)
	})
}

// streamLink serves one stream of package realtime. [bridge.Link] describes its methods.
type streamLink struct {
	client      *Client
	model       string // empty for all
	err         error  // why this source may not stream
	scope       mint.Scope
	participant pipeline.Credential
	granted     atomic.Pointer[api.Authority] // set once participant has a key
	logged      cursor.Mark                   // the latest change that the stream took from the log, not from a socket
}

func (c *Client) streamLink(groups []string) *streamLink {
	l := &streamLink{client: c, scope: c.settings.participant}
	l.scope.Wanted = groups
	l.participant = mint.Participant(c.minter, l.scope, "stream with an rk_ key, or use Watch", func(scope api.Authority) { l.granted.Store(&scope) })
	if outside := mint.Lacking(api.Authority{SyncGroups: l.scope.Groups}, groups); len(l.scope.Groups) > 0 && len(outside) > 0 {
		l.err = fmt.Errorf("the groups %.200q are not among those of the client's WithParticipant", outside)
	}
	if c.settings.exclusiveKey {
		l.err = errors.New("a client with WithExclusiveKey holds claims under its own key, and closing a socket " +
			"could release them: stream with another key, or use Watch")
	}
	return l
}

func (m *Model[T]) streamLink(groups []string) *streamLink { return m.core.streamLink(groups) }

func (m *anyModel) streamLink(groups []string) *streamLink {
	l := m.client.streamLink(groups)
	l.model, l.err = m.name, cmp.Or(l.err, m.onModel(request{}).Err)
	return l
}

func (l *streamLink) Pipeline() *pipeline.Pipeline { return l.client.pipe }

func (l *streamLink) Locate(ctx context.Context, start Start) (position int64, last Change, err error) {
	if err := cmp.Or(l.err, start.err); err != nil {
		return 0, last, refusal.Invalid(err)
	}
	r := l.reader(start)
	if err := r.pin(ctx); err != nil {
		return 0, last, err
	}
	if number, _, _ := strings.Cut(r.cursor, "."); r.position <= 0 && number != "0" {
		return 0, last, refusal.Invalid(fmt.Errorf("the cursor %.100q names no log position: give the Cursor of a change", r.cursor))
	}
	if l.model != "" {
		err = r.checkModel(ctx, l.model)
	}
	if err != nil || r.position == 0 {
		return r.position, last, err
	}
	// Read the entry at the start, so that CheckHistory has something to compare after a restore.
	r.pageSize = 2
	_, err = r.nextPage(ctx)
	if !errors.Is(err, ErrReplyTooLarge) && unlessRefused(err) != nil {
		return 0, last, err
	}
	l.logged = r.last
	return r.position, Change{Position: r.last.Position}, nil
}

func (l *streamLink) CheckHistory(ctx context.Context, last Change, through int64) error {
	mark := l.logged // it has the log's own data to compare
	switch {
	case mark.Position == last.Position:
	case last.Op == "":
		mark = cursor.Mark{Position: last.Position}
	default:
		mark = cursor.Pushed(last.Position, last.Op, last.RowID, last.At)
	}
	if !mark.Known() && mark.Position == through {
		return nil
	}
	r := l.reader(AfterPosition(through))
	r.last, r.heard, r.pageSize = mark, true, 2 // room for the landmark and for one behind it
	page, err := r.pageAfter(ctx, r.beforeLandmark())
	if err == nil {
		err = r.checkHistory(ctx, page)
	}
	if errors.Is(err, ErrReplyTooLarge) {
		return nil // skip the check: a large change that was already delivered must not stop the stream
	}
	return unlessRefused(err)
}

func (l *streamLink) reader(start Start) *logReader {
	r := l.client.Log.reader(start, LogFilter{}, nil)
	r.patient = true
	return r
}

func (l *streamLink) Token(ctx context.Context, expired string) (string, error) {
	key, err := l.client.settings.Credential.Key(ctx, expired)
	if err == nil && (strings.HasPrefix(key, "sk_") || l.scope.Narrow()) {
		key, err = l.participant.Key(ctx, expired)
	}
	if err != nil {
		return "", refusal.Prefixed(err)
	}
	return key, nil
}

func (l *streamLink) Scope(ctx context.Context) (api.Authority, error) {
	if scope := l.granted.Load(); scope != nil {
		return *scope, nil
	}
	who, err := l.client.Identity(ctx)
	return api.Authority{
		ParticipantKind: who.ParticipantKind, ParticipantID: who.ParticipantID,
		SyncGroups: who.SyncGroups, DeliveryPartition: who.DeliveryPartition,
	}, err
}

func (l *streamLink) Selects(ctx context.Context, change Change) (bool, error) {
	if l.model == "" {
		return true, nil
	}
	return l.client.isOfModel(ctx, change, l.model)
}

func (l *streamLink) CatchUp(ctx context.Context, after int64, yield func(Change, error) bool) {
	l.reader(AfterPosition(after)).catchUp(ctx, func(change Change, err error) bool {
		if err == nil {
			l.logged = markOf(change)
		}
		return yield(change, err)
	})
}

func (*streamLink) Refusal(reply pipeline.Reply) error { return refusal.Decode(reply) }

func (*streamLink) Outage(err error, heard bool) (time.Duration, bool) {
	return judgeOutage(err, heard)
}

func (*streamLink) Normalize(c Change) Change {
	c.Cursor, c.Data, c.Previous = cursor.OfPush(c.Position, c.Op, c.RowID, c.At), plainData(c.Data), plainData(c.Previous)
	return c
}
