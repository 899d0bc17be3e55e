package workloads

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
)

const (
	commitSize      = 500
	commitsInFlight = 8
	pageSize        = 100
	gatherTime      = 2 * time.Millisecond
)

// packed is the plain loop with the batching that a careful user would write by hand.
type packed struct {
	*baseline
	reads   gatherer
	creates gatherer
}

func newPacked(via http.RoundTripper, seed uint64) (client, error) {
	b, err := newPlainBaseline(via, seed)
	p := &packed{baseline: b}
	p.reads.size, p.reads.send = pageSize, p.list
	p.creates.size = commitSize
	p.creates.send = func(ctx context.Context, ids []string) (map[string]stamped, error) {
		return nil, p.commitAll(ctx, "create", setToOne(ids))
	}
	return p, err
}

// A gatherer puts the calls that arrive within gatherTime into one request.
type gatherer struct {
	size int
	send func(ctx context.Context, ids []string) (map[string]stamped, error)

	mu   sync.Mutex
	open *batch
}

type batch struct {
	ids    []string
	result func() (map[string]stamped, error)
}

func (g *gatherer) join(ctx context.Context, id string) (stamped, error) {
	g.mu.Lock()
	if g.open == nil || len(g.open.ids) == g.size {
		g.open = g.start(ctx)
	}
	b := g.open
	b.ids = append(b.ids, id)
	g.mu.Unlock()
	rows, err := b.result()
	return rows[id], err
}

func (g *gatherer) start(ctx context.Context) *batch {
	var (
		rows map[string]stamped
		err  error
		sent sync.WaitGroup
	)
	b := &batch{result: func() (map[string]stamped, error) {
		sent.Wait()
		return rows, err
	}}
	sent.Go(func() {
		time.Sleep(gatherTime)
		g.mu.Lock()
		if g.open == b {
			g.open = nil
		}
		g.mu.Unlock()
		rows, err = g.send(ctx, b.ids)
	})
	return b
}

func (p *packed) list(ctx context.Context, ids []string) (map[string]stamped, error) {
	where, err := json.Marshal([][]any{{"id", "IN", ids}})
	if err != nil {
		return nil, err
	}
	params := &api.ListModelRowsParams{Where: new(string(where)), Limit: new(api.Limit(pageSize))}
	page, err := p.send(ctx, func(ctx context.Context) (*http.Response, error) { return p.api.ListModelRows(ctx, model, params) })
	if err != nil {
		return nil, err
	}
	var rows []counter
	err = json.Unmarshal(page.Data, &rows)
	byID := map[string]stamped{}
	for _, row := range rows {
		byID[row.ID] = stamped{row, page.Stamp}
	}
	return byID, err
}

func (p *packed) commitAll(ctx context.Context, action string, rows []update) error {
	var operations []object
	for _, row := range rows {
		operations = append(operations, operation(action, row))
	}
	return p.commit(ctx, object{"operations": operations})
}

func (p *packed) get(ctx context.Context, id string) (counter, error) {
	row, err := p.reads.join(ctx, id)
	return row.counter, err
}

func (p *packed) create(ctx context.Context, id string) error {
	_, err := p.creates.join(ctx, id)
	return err
}

func (p *packed) addUp(ctx context.Context, ids []string, total string) error {
	return p.addUpWith(ctx, ids, total, p.reads.join)
}

func (p *packed) updateAll(ctx context.Context, updates []update, r *recorder) {
	p.writeAll(ctx, "update", updates, r)
}

func (p *packed) createAll(ctx context.Context, ids []string, r *recorder) {
	p.writeAll(ctx, "create", setToOne(ids), r)
}

func (p *packed) writeAll(ctx context.Context, action string, rows []update, r *recorder) {
	chunks := slices.Collect(slices.Chunk(rows, commitSize))
	together(commitsInFlight, func(sender int) {
		for i := sender; i < len(chunks) && ctx.Err() == nil; i += commitsInFlight {
			p.writeOrHalve(ctx, action, chunks[i], time.Now(), r)
		}
	})
}

// writeOrHalve sends both halves of a refused commit at once, until each refused row stands alone.
func (p *packed) writeOrHalve(ctx context.Context, action string, rows []update, began time.Time, r *recorder) {
	err := p.commitAll(ctx, action, rows)
	if errors.Is(err, errBadRow) && len(rows) > 1 {
		halves := [][]update{rows[:len(rows)/2], rows[len(rows)/2:]}
		together(2, func(i int) { p.writeOrHalve(ctx, action, halves[i], began, r) })
		return
	}
	for range rows {
		r.record(began, err)
	}
}
