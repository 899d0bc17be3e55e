package check

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/api"
)

// newName returns a key, slug or participant id that nobody else uses.
func newName() string { return "surewrite-check-" + strings.ToLower(rand.Text()[:20]) }

// idPrefix starts the id of each row that the command makes, so that people can tell them from their own.
const idPrefix = "c4ec4c4e-"

// newRowID returns a UUID, which fits both a text column and a uuid column.
func newRowID() string { return idPrefix + uuid.NewString()[len(idPrefix):] }

// session is what probes work with.
type session struct {
	client *ablo.Client
	rows   *ablo.Model[ablo.Fields]
	server string // the URL that package api's builders take
	shape  shape
	mode   mode

	sawQueued  atomic.Bool
	undo       []undoStep
	leftBehind error
}

type undoStep struct {
	what string
	run  func(context.Context) error
}

func (s *session) afterwards(what string, run func(context.Context) error) {
	s.undo = append(s.undo, undoStep{what, run})
}

// cleanUp removes what the last probe made. A scratch branch takes it all along when it goes.
func (s *session) cleanUp(ctx context.Context) {
	steps := s.undo
	s.undo = nil
	if s.mode == modeBranch {
		return
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	for _, step := range slices.Backward(steps) {
		if err := step.run(ctx); err != nil && !errors.Is(err, ablo.ErrNotFound) && !isDenied(err) {
			s.leftBehind = errors.Join(s.leftBehind, fmt.Errorf("%s may be left behind: %w", step.what, err))
		}
	}
}

// testRow is a row that this run created.
type testRow struct {
	id    string
	stamp int64
}

// create makes a row, which is deleted after the probe.
func (s *session) create(ctx context.Context, set ablo.Fields) (testRow, error) {
	if ctx.Err() != nil {
		return testRow{}, ctx.Err()
	}
	// A create that was cut short could land after the delete that cleans up.
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	id := newRowID()
	receipt, err := s.rows.Create(ctx, s.shape.row(id, set))
	if isRefusal(err) || isDenied(err) {
		if set == nil && !errors.Is(err, ablo.ErrStale) {
			return testRow{}, untestable("the model refused a made-up row (%s): try --model", describe(err))
		}
		return testRow{}, err
	}
	s.deleteAfterwards(id)
	return testRow{id, receipt.LastSyncID}, err
}

func (s *session) deleteAfterwards(id string) {
	s.afterwards("the row "+id, func(ctx context.Context) error {
		_, err := s.rows.Delete(ctx, id)
		if isDenied(err) {
			return errors.New("the key may not delete it")
		}
		return err
	})
}

var errNoSuchField = untestable("the model has no field of the kind needed: try --model")

// createEach makes one row for each value of a field, and returns their ids.
func (s *session) createEach(ctx context.Context, field string, values ...any) ([]string, error) {
	if field == "" {
		return nil, errNoSuchField
	}
	// A plain row goes first, so that a refusal below is about the value.
	first, err := s.create(ctx, nil)
	if err != nil {
		return nil, err
	}
	if _, err := s.rows.Update(ctx, first.id, ablo.Fields{field: values[0]}); err != nil {
		return nil, err
	}
	ids := []string{first.id}
	for _, value := range values[1:] {
		row, err := s.create(ctx, ablo.Fields{field: value})
		if err != nil {
			return nil, err
		}
		ids = append(ids, row.id)
	}
	return ids, nil
}

// createEditable is create for a probe that goes on to change so many different fields.
func (s *session) createEditable(ctx context.Context, fields int) (testRow, error) {
	if len(s.shape.free) < fields {
		return testRow{}, untestable("the model has too few plain fields: try --model")
	}
	return s.create(ctx, nil)
}

// createPair makes two rows that a probe can change.
func (s *session) createPair(ctx context.Context) (first, second testRow, err error) {
	if first, err = s.createEditable(ctx, 1); err != nil {
		return first, second, err
	}
	second, err = s.create(ctx, nil)
	return first, second, err
}

// patch sets one of the row's free fields to its nth value.
func (s *session) patch(row testRow, field, n int) ablo.Fields {
	name := s.shape.free[field]
	return ablo.Fields{name: s.shape.value(name, row.id, n)}
}

// update is patch as an operation of a commit.
func (s *session) update(row testRow, field, n int) api.CommitOperation {
	return s.operation(api.CommitActionUpdate, row.id, s.patch(row, field, n))
}

func (s *session) operation(action api.CommitAction, id string, data ablo.Fields) api.CommitOperation {
	return api.CommitOperation{Action: action, Model: s.shape.model.Key, ID: id, Data: json.RawMessage(encoded(data))}
}
