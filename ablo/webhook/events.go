package webhook

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// BatchFunc handles the changes of one delivery, which are in order and never
// empty. An error has all of them sent again. It may be called concurrently.
type BatchFunc func(ctx context.Context, changes []ablo.Change) error

// ChangeFunc handles one change.
type ChangeFunc func(ctx context.Context, change ablo.Change) error

// Each gives every change to each of the functions before it goes on to the
// next change, so that order holds across models. It stops at the first error.
func Each(handlers ...ChangeFunc) BatchFunc {
	return func(ctx context.Context, changes []ablo.Change) error {
		for _, change := range changes {
			for _, handle := range handlers {
				if err := handle(ctx, change); err != nil {
					return fmt.Errorf("webhook: handle change %d: %w", change.Position, err)
				}
			}
		}
		return nil
	}
}

// On gives handle the changes to one model, decoded by [ablo.Model.Event], and
// skips all others. A row that does not fit T goes to [OnMisfit], and without that
// fails the delivery. So does a schema that cannot be read when it is needed to match the model's name.
func On[T any](model *ablo.Model[T], handle func(context.Context, ablo.Event[T]) error, opts ...ModelOption) ChangeFunc {
	var settings modelSettings
	for _, opt := range opts {
		if opt != nil {
			opt(&settings)
		}
	}
	return func(ctx context.Context, change ablo.Change) error {
		event, ours, err := model.Event(ctx, change)
		if why, misfit := errors.AsType[*ablo.RowError](err); misfit {
			if settings.takeMisfit == nil {
				return fmt.Errorf("%w (to set such a change aside, pass OnMisfit to On)", err)
			}
			return settings.takeMisfit(ctx, change, why)
		}
		if err != nil || !ours {
			return err
		}
		return handle(ctx, event)
	}
}

// ModelOption changes a default of [On].
type ModelOption func(*modelSettings)

type modelSettings struct {
	takeMisfit func(context.Context, ablo.Change, *ablo.RowError) error
}

// OnMisfit gives take each change whose row does not fit the model's type. If
// take returns nil, the delivery goes on and Ablo counts the change as handled,
// so store or report it first. An error fails the delivery.
func OnMisfit(take func(ctx context.Context, change ablo.Change, why *ablo.RowError) error) ModelOption {
	return func(s *modelSettings) { s.takeMisfit = take }
}

// Key returns an idempotency key that is the same each time a change arrives,
// in any batch and through any feed. purpose names the write, so that two writes
// for one change get different keys. Positions repeat between branches and
// projects: if you receive from several, name the source in more.
func Key(change ablo.Change, purpose string, more ...string) string {
	// The position tells changes apart, so an empty part does no harm here.
	return pipeline.Key(append([]string{"change", strconv.FormatInt(change.Position, 10), change.RowID, purpose}, more...)...)
}
