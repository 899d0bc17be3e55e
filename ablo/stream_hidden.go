package ablo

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
)

func (l *streamLink) Narrow() bool { return l.scope.Narrow() || l.scope.Wanted != nil }

func (l *streamLink) MayHide() bool {
	granted := l.granted.Load()
	if granted == nil {
		return false // the socket has the caller's own key
	}
	if l.scope.Wanted != nil {
		return len(mint.Lacking(*granted, l.scope.Wanted)) > 0
	}
	return len(l.scope.Groups) == 0
}

// Ablo is not known to say which models have a subject, so only the log can show what a socket left out.
func (l *streamLink) CheckHidden(ctx context.Context, after, through int64, sent map[int64]bool) (err error) {
	l.CatchUp(ctx, after, func(change Change, failure error) bool {
		if failure != nil {
			err = unlessRefused(failure)
			return false
		}
		if change.Position <= through && !sent[change.Position] {
			err = l.refuseIfExpected(ctx, change)
		}
		return err == nil && change.Position < through
	})
	if errors.Is(err, ErrReplyTooLarge) {
		return fmt.Errorf("ablo: cannot check for rows hidden from the stream's participant: name its Groups in WithParticipant: %w", err)
	}
	return err
}

// refuseIfExpected judges a change that the log has and the socket left out.
func (l *streamLink) refuseIfExpected(ctx context.Context, change Change) error {
	if strings.HasPrefix(string(change.Op), "group_") || change.Op == "visible" {
		return nil // these are addressed to one participant
	}
	if l.scope.Wanted != nil && !slices.ContainsFunc(mint.Lacking(*l.granted.Load(), l.scope.Wanted), change.mentions) {
		return nil
	}
	selected, err := l.Selects(ctx, change)
	if err != nil || !selected {
		return err
	}
	return &refusal.Error{Code: CodeCapabilityScopeDenied, Message: hiddenRow(change.Model, change.RowID) + ", or read the log with Watch"}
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
