package ablotest

import "github.com/surewrite/surewrite/internal/peek"

// noteCall tells a watcher who made the call and what it was about, whether or not it was refused.
func noteCall(c *call) {
	seen := peek.RequestOf(c.Context())
	if seen == nil {
		return
	}
	seen.Route = c.Pattern
	if c.caller != nil {
		seen.Caller = c.caller.String()
		if c.caller.branch != nil {
			seen.Branch = c.caller.branch.id
		}
	}
	model, id := c.PathValue("model"), c.PathValue("id")
	if model != "" && id != "" {
		seen.Rows = []peek.RowName{{Model: model, ID: id}}
	}
	if c.Pattern == commitRoute {
		seen.Key = id
	}
}

// noteWrite tells a watcher the key and rows of a write, and the record that answers it, if any.
func noteWrite(c *call, key string, work *commit, replayed *record) {
	seen := peek.RequestOf(c.Context())
	if seen == nil {
		return
	}
	seen.Key, seen.Queued = key, work.lag > 0
	if replayed != nil {
		work = replayed.commit // it has the ids that the server chose
		seen.Replayed, seen.Queued = true, replayed.status() == "queued"
	}
	seen.Missing = work.missingIDs
	for _, op := range work.operations {
		if op.ID != "" {
			seen.Rows = append(seen.Rows, peek.RowName{Model: op.Model, ID: op.ID})
		}
	}
}

// noteClaim tells a watcher the row of a claim, which the path need not name.
func noteClaim(c *call, l *line) {
	if seen := peek.RequestOf(c.Context()); seen != nil {
		seen.Rows = []peek.RowName{{Model: l.Table.model.Key, ID: l.ID}}
	}
}
