package workloads

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const model = "counters"

type counter struct {
	ID string `json:"id"`
	N  int    `json:"n"`
}

// A client does each kind of call in its own way. Once ctx is done, it may give
// up between requests, but must still say whether its write was applied.
type client interface {
	get(ctx context.Context, id string) (counter, error)
	// create makes a row whose n is 1. Like every write here, it returns when the write is confirmed.
	create(ctx context.Context, id string) error
	increment(ctx context.Context, id string) error
	incrementInTransaction(ctx context.Context, id string) error
	// incrementCombined may share its write with other calls.
	incrementCombined(ctx context.Context, id string) error
	// createAll makes rows whose n is 1. It records each row as one call.
	createAll(ctx context.Context, ids []string, r *recorder)
	// updateAll records each update as one call.
	updateAll(ctx context.Context, updates []update, r *recorder)
	// addUp stores the sum of the rows in total, which is one of them, unless one has changed meanwhile.
	addUp(ctx context.Context, ids []string, total string) error
}

type contender struct {
	name    string
	connect func(via http.RoundTripper, seed uint64) (client, error)
}

var contenders = []contender{{"surewrite", newSurewrite}, {"packed", newPacked}, {"plain", newPlain}, {"vendor", newVendor}}

// surewrite uses the public API with default settings. It finishes every call
// that it starts, since cancelling one could leave its outcome unknown.
type surewrite struct {
	client *ablo.Client
	rows   *ablo.Model[counter]
}

func connect(via http.RoundTripper) (*ablo.Client, error) {
	return ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(ablotest.BaseURL), ablo.WithHTTPClient(&http.Client{Transport: via}))
}

// foreseen marks the failures that the work calls for, so that they count against the figures and do not fail the run.
func foreseen(err error) error {
	switch {
	case errors.Is(err, ablo.ErrStale):
		return errors.Join(err, errRefused)
	case errors.Is(err, ablo.ErrNotFound), errors.Is(err, ablo.ErrDuplicate):
		return errors.Join(err, errBadRow)
	}
	return err
}

func newSurewrite(via http.RoundTripper, _ uint64) (client, error) {
	c, err := connect(via)
	if err != nil {
		return nil, err
	}
	return surewrite{c, ablo.NewModel[counter](c, model)}, nil
}

func (s surewrite) get(ctx context.Context, id string) (counter, error) {
	row, err := s.rows.Get(context.WithoutCancel(ctx), id)
	return row.Data, err
}

func (s surewrite) create(ctx context.Context, id string) error {
	_, err := s.rows.Create(context.WithoutCancel(ctx), counter{id, 1})
	return err
}

func addOne(c *counter) error {
	c.N++
	return nil
}

func (s surewrite) increment(ctx context.Context, id string) error {
	_, err := s.rows.Modify(context.WithoutCancel(ctx), id, addOne)
	return foreseen(err)
}

func (s surewrite) incrementCombined(ctx context.Context, id string) error {
	_, err := s.rows.Modify(context.WithoutCancel(ctx), id, addOne, ablo.Combine())
	return foreseen(err)
}

func (s surewrite) incrementInTransaction(ctx context.Context, id string) error {
	_, err := s.client.Transact(context.WithoutCancel(ctx), func(ctx context.Context, tx *ablo.Tx) error {
		row, err := s.rows.In(tx).Get(ctx, id)
		if err != nil {
			return err
		}
		return s.rows.In(tx).Update(id, ablo.Fields{"n": row.Data.N + 1})
	})
	return foreseen(err)
}

func (s surewrite) createAll(ctx context.Context, ids []string, r *recorder) {
	rows := func(yield func(counter, error) bool) {
		for _, id := range ids {
			if !yield(counter{id, 1}, nil) {
				return
			}
		}
	}
	began, recorded := time.Now(), 0
	progress := ablo.OnImportProgress(func(p ablo.ImportProgress) {
		for ; recorded < p.Written; recorded++ {
			r.record(began, nil)
		}
	})
	if _, err := s.rows.Import(context.WithoutCancel(ctx), "rows", rows, progress); err != nil {
		r.record(began, err)
	}
}

func (s surewrite) updateAll(ctx context.Context, updates []update, r *recorder) {
	type added struct {
		at      time.Time
		pending *ablo.Pending
	}
	writer := s.client.BulkWriter(context.WithoutCancel(ctx))
	queue := make(chan added, len(updates))
	go func() {
		defer close(queue)
		for _, u := range updates {
			at := time.Now()
			queue <- added{at, writer.Add(s.rows.UpdateOp(u.id, u.set))}
		}
	}()
	for op := range queue {
		_, err := op.pending.Result()
		r.record(op.at, foreseen(err))
	}
	if err := writer.Close(); err != nil && r.failed == 0 {
		r.unexpected = err
	}
}

func (s surewrite) addUp(ctx context.Context, ids []string, total string) error {
	_, err := s.client.Transact(context.WithoutCancel(ctx), func(ctx context.Context, tx *ablo.Tx) error {
		rows, _, err := s.rows.In(tx).GetMany(ctx, ids)
		if err != nil {
			return err
		}
		sum := 0
		for _, row := range rows {
			sum += row.Data.N
		}
		return s.rows.In(tx).Update(total, ablo.Fields{"n": sum})
	})
	return err
}
