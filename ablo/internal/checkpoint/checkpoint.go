// Package checkpoint notices a restore of the log between the start of a listing and the
// first answer of the watch that follows it. A list's stamp cannot, since it is only a position.
package checkpoint

import (
	"context"
	"errors"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/cursor"
)

// Checkpoint is the newest change that the rows listed so far may reflect. The zero value checks nothing.
type Checkpoint struct {
	log     ablo.Log
	head    string
	covered int64 // a page with a stamp up to here reflects nothing newer than head
}

// Take notes the end of the log. Call it before the first page is asked for.
func Take(ctx context.Context, log ablo.Log) (Checkpoint, error) {
	head, err := log.Head(ctx)
	position, _ := cursor.Position(head) // zero only makes Cover look again
	return Checkpoint{log: log, head: head, covered: position}, unlessUnreadable(err)
}

// Cover moves the checkpoint past a page with this stamp, if the log has grown, and verifies the one that it replaces.
func (c *Checkpoint) Cover(ctx context.Context, stamp int64) error {
	if c.head == "" || stamp <= c.covered {
		return nil
	}
	next, err := Take(ctx, c.log)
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

// Verify fails with [ablo.ErrLogRestored] if the log has lost the checkpoint. Once it has passed, it checks nothing more.
func (c *Checkpoint) Verify(ctx context.Context) error {
	if c.head == "" {
		return nil
	}
	for _, err := range c.log.All(ctx, ablo.AfterCursor(c.head), ablo.LogFilter{}) {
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
	if refusal, refused := errors.AsType[*ablo.Error](err); refused && !refusal.Retryable() || errors.Is(err, ablo.ErrReplyTooLarge) {
		return nil
	}
	return err
}
