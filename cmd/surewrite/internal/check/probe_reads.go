package check

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/realtime"
)

// take returns the first n changes that keep accepts, or as many as there are. A nil keep accepts all.
func take(changes iter.Seq2[ablo.Change, error], n int, keep func(ablo.Change) bool) ([]ablo.Change, error) {
	var taken []ablo.Change
	for change, err := range changes {
		if err != nil {
			return nil, err
		}
		if keep == nil || keep(change) {
			taken = append(taken, change)
		}
		if len(taken) == n {
			break
		}
	}
	return taken, nil
}

func sameChange(a, b ablo.Change) bool {
	return a.Position == b.Position && a.Op == b.Op && a.RowID == b.RowID
}

// oldest returns the first n changes in the log.
func (s *session) oldest(ctx context.Context, n int) ([]ablo.Change, error) {
	changes, err := take(s.client.Log.All(ctx, ablo.FromBeginning(), ablo.LogFilter{}), n, nil)
	if err == nil && len(changes) < n {
		return nil, untestable("the log has too few changes")
	}
	return changes, err
}

// list returns a page of the model, which a project with no schema does not have.
func (s *session) list(ctx context.Context, q ablo.Query) (ablo.Page[ablo.Fields], error) {
	page, err := s.rows.List(ctx, q)
	if err != nil && s.shape.model.Hash == "" {
		return page, untestable("the schema has no model")
	}
	return page, err
}

func (s *session) identity(ctx context.Context) (string, error) {
	identity, err := s.client.Identity(ctx)
	if err == nil && !identity.ParticipantKind.Valid() {
		return "", broken("the key's participant is of no known kind")
	}
	return "the key has a participant of a known kind", err
}

func (s *session) listCursor(ctx context.Context) (string, error) {
	first, err := s.list(ctx, ablo.Query{PageSize: 1})
	if err != nil {
		return "", err
	}
	if len(first.Rows) == 0 || !first.HasMore {
		return "", untestable("the model has fewer than two rows")
	}
	second, err := s.list(ctx, ablo.Query{PageSize: 1, Cursor: first.NextCursor})
	switch {
	case err != nil:
		return "", err
	case len(second.Rows) == 0:
		return "", broken("the second page was empty")
	case second.Rows[0].ID == first.Rows[0].ID:
		return "", broken("the second page repeated the first")
	}
	return "the second page went on after the first", nil
}

func (s *session) listStamp(ctx context.Context) (string, error) {
	if _, err := s.oldest(ctx, 1); err != nil {
		return "", err
	}
	head, err := s.client.Log.Head(ctx)
	if err != nil {
		return "", err
	}
	digits, _, _ := strings.Cut(head, ".")
	position, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return "", broken("the log's cursor does not start with a position")
	}
	page, err := s.list(ctx, ablo.Query{PageSize: 1})
	if err == nil && page.Stamp < position {
		return "", broken("a list's stamp was %d behind the log", position-page.Stamp)
	}
	return "a list's stamp was not behind the log", err
}

func (s *session) logCursor(ctx context.Context) (string, error) {
	// The SDK starts just before the position asked for, which for the first change is the beginning.
	changes, err := s.oldest(ctx, 3)
	if err != nil {
		return "", err
	}
	next, err := take(s.client.Log.All(ctx, ablo.AfterPosition(changes[1].Position), ablo.LogFilter{}), 1, nil)
	if err == nil && !slices.EqualFunc(next, changes[2:], sameChange) {
		return "", broken("a cursor built from a position did not lead to the next change")
	}
	return "a cursor built from a position led to the next change", err
}

func (s *session) logFilter(ctx context.Context) (string, error) {
	const sample = 20
	model := s.shape.model
	ofModel := func(c ablo.Change) bool {
		return strings.EqualFold(c.Model, model.Key) || strings.EqualFold(c.Model, model.Typename)
	}
	all, err := take(s.client.Log.All(ctx, ablo.FromBeginning(), ablo.LogFilter{}), sample, nil)
	if err != nil {
		return "", err
	}
	want := slices.DeleteFunc(all, func(c ablo.Change) bool { return !ofModel(c) })
	if len(want) == 0 {
		return "", untestable("the log's oldest changes are not to this model")
	}
	got, err := take(s.client.Log.All(ctx, ablo.FromBeginning(), ablo.LogFilter{Model: model.Key}), len(want), nil)
	if err == nil && !slices.EqualFunc(got, want, sameChange) {
		return "", broken("the filtered log did not have just the model's changes")
	}
	return "the filtered log had just the model's changes", err
}

func (s *session) stream(ctx context.Context) (string, error) {
	row, err := s.createEditable(ctx, 1)
	if err != nil {
		return "", err
	}
	start := ablo.AfterPosition(row.stamp - 1)
	ofRow := func(c ablo.Change) bool { return c.RowID == row.id }
	changes := realtime.Changes(ctx, s.client, start)
	// The create comes as catch-up. The update is written while the socket is open, so it comes live.
	var streamed []ablo.Change
	for change, err := range changes {
		if err != nil && s.lacksStream(ctx, err) {
			return "", untestable("this address serves no stream")
		}
		if err != nil {
			return "", err
		}
		if !ofRow(change) {
			continue
		}
		streamed = append(streamed, change)
		if len(streamed) == 2 {
			break
		}
		if _, err := s.rows.Update(ctx, row.id, s.patch(row, 0, 1)); err != nil {
			return "", err
		}
	}
	logged, err := take(s.client.Log.All(ctx, start, ablo.LogFilter{}), 2, ofRow)
	if err == nil && !slices.EqualFunc(streamed, logged, sameChange) {
		return "", broken("the socket and the log disagree about a row's changes")
	}
	return "a past and a live change arrived as in the log", err
}

// lacksStream reports whether a socket was refused because the server has no such route. An upgrade
// has no Authorization header, so a server without the route may answer 401 before it looks for one.
func (s *session) lacksStream(ctx context.Context, socketErr error) bool {
	refusal, refused := errors.AsType[*ablo.Error](socketErr)
	if refused && refusal.Code == ablo.CodeAuthNoCredentials {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.server+"sync/ws", nil)
		if err != nil {
			return false
		}
		refusal, refused = errors.AsType[*ablo.Error](send(ctx, s.client.Doer(), req, &struct{}{}))
	}
	return refused && refusal.Status == http.StatusNotFound
}
