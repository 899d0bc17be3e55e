package workloads

import (
	"context"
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
	increment(ctx context.Context, id string) error
	// set writes one row, and returns when the write is confirmed.
	set(ctx context.Context, id string, n int) error
	// setAll sets n to 1 in every row. It records each row as one call.
	setAll(ctx context.Context, ids []string, r *recorder)
	// addUp stores the sum of the rows in total, which is one of them, unless one has changed meanwhile.
	addUp(ctx context.Context, ids []string, total string) error
}

type contender struct {
	name    string
	connect func(via http.RoundTripper, seed uint64) (client, error)
}

var contenders = []contender{{"surewrite", newSurewrite}, {"vendor", newVendor}, {"plain", newPlain}}

// surewrite uses the public API with default settings, and Combine for increments. It finishes every call
// that it starts, since cancelling one could leave its outcome unknown.
type surewrite struct {
	client *ablo.Client
	rows   *ablo.Model[counter]
}

func newSurewrite(via http.RoundTripper, _ uint64) (client, error) {
	c, err := ablo.NewClient(ablo.WithAPIKey(ablotest.APIKey), ablo.WithBaseURL(ablotest.BaseURL), ablo.WithHTTPClient(&http.Client{Transport: via}))
	if err != nil {
		return nil, err
	}
	return surewrite{c, ablo.NewModel[counter](c, model)}, nil
}

func (s surewrite) get(ctx context.Context, id string) (counter, error) {
	row, err := s.rows.Get(context.WithoutCancel(ctx), id)
	return row.Data, err
}

func (s surewrite) increment(ctx context.Context, id string) error {
	_, err := s.rows.Modify(context.WithoutCancel(ctx), id, func(c *counter) error {
		c.N++
		return nil
	}, ablo.Combine())
	return err
}

func (s surewrite) set(ctx context.Context, id string, n int) error {
	_, err := s.rows.Update(context.WithoutCancel(ctx), id, ablo.Fields{"n": n})
	return err
}

func (s surewrite) setAll(ctx context.Context, ids []string, r *recorder) {
	type added struct {
		at      time.Time
		pending *ablo.Pending
	}
	writer := s.client.BulkWriter(context.WithoutCancel(ctx))
	queue := make(chan added, len(ids))
	go func() {
		defer close(queue)
		for _, id := range ids {
			at := time.Now()
			queue <- added{at, writer.Add(s.rows.UpdateOp(id, ablo.Fields{"n": 1}))}
		}
	}()
	for op := range queue {
		_, err := op.pending.Result()
		r.record(op.at, err)
	}
	if err := writer.Close(); err != nil {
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
