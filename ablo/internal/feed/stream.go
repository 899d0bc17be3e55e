package feed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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

// Stream prepares a stream of one model and the given sync groups. An empty model, or nil groups, means all.
func (l Log) Stream(model string, groups []string) *Stream {
	s := &Stream{log: l, model: model, scope: l.source.Participant}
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

// Locate turns start into a position and the last change up to there, or refuses a client that may not stream.
func (s *Stream) Locate(ctx context.Context, start Start) (position int64, last Change, err error) {
	if err := cmp.Or(s.err, start.err); err != nil {
		return 0, last, refusal.Invalid(err)
	}
	r := s.log.reader(Query{Start: start, waitsOutOutages: true})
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
	r := s.log.reader(Query{Start: AfterPosition(through), waitsOutOutages: true})
	r.lastSeen, r.answered = want, true
	_, err := r.recheck(ctx)
	return unlessRefused(err)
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

// Selects reports whether a change is of the stream's model, if it has one.
func (s *Stream) Selects(ctx context.Context, change Change) (bool, error) {
	if s.model == "" {
		return true, nil
	}
	return change.OfModel(ctx, s.log.source.Names, s.model)
}

// CatchUp yields the log's changes after a position, and waits out outages.
func (s *Stream) CatchUp(ctx context.Context, after int64, yield func(Change, error) bool) {
	s.log.reader(Query{Start: AfterPosition(after), waitsOutOutages: true}).catchUp(ctx, func(change Change, err error) bool {
		if err == nil {
			s.logged = fingerprintOf(change)
		}
		return yield(change, err)
	})
}

// Narrow reports whether the socket is meant to carry less than the log.
func (s *Stream) Narrow() bool { return s.scope.Narrow() || s.scope.Wanted != nil }

// MayHide reports whether the socket may lack changes that the caller expects.
func (s *Stream) MayHide() bool {
	granted := s.granted.Load()
	if granted == nil {
		return false // the socket has the caller's own key
	}
	if s.scope.Wanted != nil {
		return len(mint.Lacking(*granted, s.scope.Wanted)) > 0
	}
	return len(s.scope.Groups) == 0
}

// CheckHidden fails if the log has an expected change above after and up to through, at a position that is not in sent.
// Ablo is not known to say which models have a subject, so only the log can show what a socket left out.
func (s *Stream) CheckHidden(ctx context.Context, after, through int64, sent map[int64]bool) (err error) {
	s.CatchUp(ctx, after, func(change Change, failure error) bool {
		if failure != nil {
			err = unlessRefused(failure)
			return false
		}
		if change.Position <= through && !sent[change.Position] {
			err = s.refuseIfExpected(ctx, change)
		}
		return err == nil && change.Position < through
	})
	if errors.Is(err, pipeline.ErrReplyTooLarge) {
		return fmt.Errorf("ablo: cannot check for rows hidden from the stream's participant: name its Groups in WithParticipant: %w", err)
	}
	return err
}

// refuseIfExpected judges a change that the log has and the socket left out.
func (s *Stream) refuseIfExpected(ctx context.Context, change Change) error {
	if strings.HasPrefix(string(change.Op), "group_") || change.Op == "visible" {
		return nil // these are addressed to one participant
	}
	if s.scope.Wanted != nil && !slices.ContainsFunc(mint.Lacking(*s.granted.Load(), s.scope.Wanted), change.mentions) {
		return nil
	}
	selected, err := s.Selects(ctx, change)
	if err != nil || !selected {
		return err
	}
	return &refusal.Error{Code: refusal.CodeCapabilityScopeDenied, Message: mint.HiddenRow(change.Model, change.RowID) + ", or read the log with Watch"}
}

// mentions reports whether the row holds a group's id, as a row whose subject is that group must.
func (c Change) mentions(group string) bool {
	_, id, _ := strings.Cut(group, ":")
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(id) // a string always encodes
	text := bytes.TrimSpace(quoted.Bytes())
	return c.RowID == id || bytes.Contains(c.Data, text) || bytes.Contains(c.Previous, text)
}
