package feed

import (
	"context"
	"errors"

	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Checkpoint is the newest change that the rows listed so far may reflect. It shows a restore between the start of a
// listing and the first answer of the watch that follows, which a list's stamp cannot. The zero value checks nothing.
type Checkpoint struct {
	log     Log
	head    string
	covered int64 // a page with a stamp up to here reflects nothing newer than head
}

// Checkpoint notes the end of the log. Call it before the first page is asked for.
func (l Log) Checkpoint(ctx context.Context) (Checkpoint, error) {
	head, err := l.Head(ctx, pipeline.Options{})
	position, _ := positionOf(head) // zero only makes Cover read the head again
	return Checkpoint{log: l, head: head, covered: position}, unlessUnreadable(err)
}

// Cover moves the checkpoint past a page with this stamp, if the log has grown, and verifies the one that it replaces.
func (c *Checkpoint) Cover(ctx context.Context, stamp int64) error {
	if c.head == "" || stamp <= c.covered {
		return nil
	}
	next, err := c.log.Checkpoint(ctx)
	if err != nil || next.head == c.head || next.head == "" {
		c.covered = stamp
		return err
	}
	// The old one is verified after the new one is taken, so that no restore can fall between them.
	if err := c.Verify(ctx); err != nil {
		return err
	}
	next.covered = max(next.covered, stamp)
	*c = next
	return nil
}

// Verify fails with [ErrRestored] if the log has lost the checkpoint. Once it has passed, it checks nothing more.
func (c *Checkpoint) Verify(ctx context.Context) error {
	if c.head == "" {
		return nil
	}
	for _, err := range c.log.All(ctx, Query{Start: AfterCursor(c.head)}) {
		if unlessUnreadable(err) != nil {
			return err
		}
		break
	}
	c.head = ""
	return nil
}

// unlessUnreadable drops an error that says that this key can never make the check. The feed may still work for it.
func unlessUnreadable(err error) error {
	if e := refusal.Of(err); e != nil && !e.Retryable() || errors.Is(err, pipeline.ErrReplyTooLarge) {
		return nil
	}
	return err
}
