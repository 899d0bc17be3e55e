package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Stream does over HTTP what one stream of package realtime needs beside its socket.
type Stream struct {
	log         Log
	model       string // is empty for all models
	err         error  // says why this client may not stream
	scope       mint.Scope
	participant pipeline.Credential
	granted     atomic.Pointer[api.Authority] // is set once participant has a key
	logged      fingerprint                   // of the latest change that came from the log, and not from a socket
}

// Stream prepares a stream of the given sync groups, or of all if groups is nil.
func (l Log) Stream(groups []string) *Stream {
	s := &Stream{log: l, scope: l.source.Participant}
	s.scope.Wanted = groups
	s.participant = mint.Participant(l.source.Minter, s.scope, "stream with an rk_ key, or use Watch", func(scope api.Authority) { s.granted.Store(&scope) })
	if outside := mint.Lacking(api.Authority{SyncGroups: s.scope.Groups}, groups); len(s.scope.Groups) > 0 && len(outside) > 0 {
		s.err = fmt.Errorf("the groups %.200q are not among those of the client's WithParticipant", outside)
	}
	if l.source.ExclusiveKey {
		s.err = errors.New("a client with WithExclusiveKey holds claims under its own key, and closing a socket " +
			"could release them: stream with another key, or use Watch")
	}
	return s
}

// Only limits the stream to the rows of one model.
func (s *Stream) Only(model string) {
	s.model, s.err = model, cmp.Or(s.err, pipeline.CheckSegment("model name", model))
}

// Locate turns start into a position and the last change up to there, or refuses a client that may not stream.
func (s *Stream) Locate(ctx context.Context, start Start) (position int64, last Change, err error) {
	if err := cmp.Or(s.err, start.err); err != nil {
		return 0, last, refusal.Invalid(err)
	}
	r := s.reader(start)
	if err := r.resolveNow(ctx); err != nil {
		return 0, last, err
	}
	if number, _, _ := strings.Cut(r.cursor, "."); r.position <= 0 && number != "0" {
		return 0, last, refusal.Invalid(fmt.Errorf("the cursor %.100q names no log position: give the Cursor of a change", r.cursor))
	}
	if s.model != "" {
		err = r.checkModel(ctx, s.model)
	}
	if err != nil || r.position == 0 {
		return r.position, last, err
	}
	// Read the entry at the start, so that CheckHistory has something to compare after a restore.
	r.pageSize = 2
	_, err = r.nextPage(ctx)
	if !errors.Is(err, pipeline.ErrReplyTooLarge) && unlessRefused(err) != nil {
		return 0, last, err
	}
	s.logged = r.lastSeen
	return r.position, Change{Position: r.lastSeen.Position}, nil
}

// CheckHistory fails with ErrRestored unless the log still holds last, and nothing after it up to through.
// A last with no Op stands for what Locate found at its position.
func (s *Stream) CheckHistory(ctx context.Context, last Change, through int64) error {
	want := s.logged // it has the log's own data to compare
	switch {
	case want.Position == last.Position:
	case last.Op == "":
		want = fingerprint{Position: last.Position}
	default:
		want = pushedFingerprint(last.Position, last.Op, last.RowID, last.At)
	}
	if !want.known() && want.Position == through {
		return nil
	}
	r := s.reader(AfterPosition(through))
	r.lastSeen, r.answered, r.pageSize = want, true, 2 // the page has room for that change and for the next
	page, err := r.pageAfter(ctx, r.beforeLastSeen())
	if err == nil {
		err = r.checkHistory(ctx, page)
	}
	if errors.Is(err, pipeline.ErrReplyTooLarge) {
		return nil // skip the check: a large change that was already delivered must not stop the stream
	}
	return unlessRefused(err)
}

func (s *Stream) reader(start Start) *reader {
	r := s.log.reader(Query{Start: start})
	r.waitsOutOutages = true
	return r
}

// Token returns the key for a socket. It renews the key that equals expired, if it can.
func (s *Stream) Token(ctx context.Context, expired string) (string, error) {
	key, err := s.log.source.Minter.Config().Credential.Key(ctx, expired)
	if err == nil && (strings.HasPrefix(key, "sk_") || s.scope.Narrow()) {
		key, err = s.participant.Key(ctx, expired)
	}
	if err != nil {
		return "", refusal.Prefixed(err)
	}
	return key, nil
}

// Scope says who the latest token acts as.
func (s *Stream) Scope(ctx context.Context) (api.Authority, error) {
	if scope := s.granted.Load(); scope != nil {
		return *scope, nil
	}
	who, err := s.log.source.Identity(ctx)
	return api.Authority{
		ParticipantKind: who.ParticipantKind, ParticipantID: who.ParticipantID,
		SyncGroups: who.SyncGroups, DeliveryPartition: who.DeliveryPartition,
	}, err
}

// Selects reports whether a change is of the model that Only chose, if any.
func (s *Stream) Selects(ctx context.Context, change Change) (bool, error) {
	if s.model == "" {
		return true, nil
	}
	return change.OfModel(ctx, s.log.source.Names, s.model)
}

// CatchUp yields the log's changes after a position, and waits out outages.
func (s *Stream) CatchUp(ctx context.Context, after int64, yield func(Change, error) bool) {
	s.reader(AfterPosition(after)).catchUp(ctx, func(change Change, err error) bool {
		if err == nil {
			s.logged = fingerprintOf(change)
		}
		return yield(change, err)
	})
}
