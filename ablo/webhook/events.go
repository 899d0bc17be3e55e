package webhook

import (
	"context"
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
// skips all others. A row that does not fit T fails the delivery, and so does a
// schema that cannot be read when it is needed to match the model's name.
func On[T any](model *ablo.Model[T], handle func(context.Context, ablo.Event[T]) error) ChangeFunc {
	return func(ctx context.Context, change ablo.Change) error {
		event, ours, err := model.Event(ctx, change)
		if err != nil || !ours {
			return err
		}
		return handle(ctx, event)
	}
}

// Key returns an idempotency key that is the same each time a change arrives,
// in any batch and through any feed. purpose names the write, so that two writes
// for one change get different keys. Positions repeat between branches and
// projects: if you receive from several, name the source in more.
func Key(change ablo.Change, purpose string, more ...string) string {
	// The position tells changes apart, so an empty part does no harm here.
	return pipeline.Key(append([]string{"change", strconv.FormatInt(change.Position, 10), change.RowID, purpose}, more...)...)
}
