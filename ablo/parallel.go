package ablo

import (
	"cmp"
	"context"
	"slices"

	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

// inChunks runs work on a few chunks at a time, up to the first failure.
func inChunks[E any](ctx context.Context, all []E, size, inFlight int, work func(context.Context, []E) error) error {
	group, ctx := relay.WithContext(ctx)
	group.SetLimit(inFlight)
	for chunk := range slices.Chunk(all, size) {
		if ended := pipeline.ContextError(ctx); ended != nil {
			return cmp.Or(group.Wait(), prefixed(ended))
		}
		group.Go(func() error { return work(ctx, chunk) })
	}
	return group.Wait()
}
