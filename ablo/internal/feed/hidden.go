package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/surewrite/surewrite/ablo/internal/mint"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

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
