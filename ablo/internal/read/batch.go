package read

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/ablo/internal/gather"
	"github.com/surewrite/surewrite/ablo/internal/refusal"
	"github.com/surewrite/surewrite/ablo/internal/rowid"
	"github.com/surewrite/surewrite/ablo/internal/rowjson"
	"github.com/surewrite/surewrite/internal/pipeline"
)

const (
	readBatchSize       = 50
	readBatchesInFlight = 4
	// SinglesInFlight is how many reads of one call go out at once if they cannot share a request.
	SinglesInFlight = 8
	// unread is the stamp of a row that no answer has covered yet.
	unread = -1
	// longestLinger bounds how long a read waits for others under a rate limit.
	longestLinger = 25 * time.Millisecond
	// shortestLinger is about what goroutines that start together need to arrive.
	shortestLinger = 250 * time.Microsecond
	// blindReads may go singly before any answer has shown whether there is a rate limit.
	blindReads = 64
)

func readOf(model, id string) api.BatchedRead {
	return api.BatchedRead{Kind: api.BatchedReadKindRead, Model: model, ID: id}
}

// shareRead reads a row together with the key's other reads, if requests are
// scarce. With neither reply nor error, the caller must read by itself.
func (r Reader) shareRead(ctx context.Context, read api.BatchedRead, underWay int64) (*rawReply, error) {
	spacing, heard := r.Pipe.Spacing()
	// Twice the spacing leaves half of the allowance to other calls.
	linger := 2 * min(spacing, longestLinger/2)
	if !heard && underWay > blindReads {
		linger = shortestLinger
	}
	if linger < shortestLinger || !reflect.ValueOf(r.Options).IsZero() {
		return nil, nil
	}
	return r.join(ctx, &r.shared().Batches, linger, read)
}

// join reads a row in one of batches. With neither reply nor error, the caller must read by itself.
func (r Reader) join(ctx context.Context, batches *Batches, linger time.Duration, read api.BatchedRead) (*rawReply, error) {
	if r.shared().noRoute.Load() || rowid.Check(read.Model, read.ID) != nil {
		return nil, nil
	}
	route := gather.Route[api.BatchedRead, rawReply]{Pipe: r.Pipe, Size: readBatchSize, Linger: linger, Send: r.rowBatch}
	return batches.Ask(ctx, route, read)
}

// sendBatch makes reads in one request. On a server without that route it succeeds and never calls accept.
func (r Reader) sendBatch(ctx context.Context, reads []api.BatchedRead, accept func(pipeline.Reply) error) (pipeline.Result, error) {
	if r.shared().noRoute.Load() {
		return pipeline.Result{}, nil
	}
	req := pipeline.Built(api.NewReadModelBatchRequest(r.Pipe.Server(), api.ReadBatchRequest{Reads: reads}))
	result, err := r.Pipe.Send(ctx, pipeline.Call{Request: req, Options: r.Options, Accept: accept})
	if errors.Is(err, pipeline.ErrNotFound) {
		r.shared().noRoute.Store(true)
		return result, nil
	}
	return result, err
}

// batchAnswer decodes one answer of a batch straight into an R.
type batchAnswer[R any] struct {
	api.BatchedAnswer
	Result *R `json:"result"`
}

// answersRead and answersList report whether a result belongs to the read that it stands for.
func answersRead(r *rawReply, read api.BatchedRead) bool { return r.Stamp != nil && r.ID == read.ID }
func answersList(p *rawPage, _ api.BatchedRead) bool     { return p.Data != nil }

func decodeBatch[R any](body []byte, asked []api.BatchedRead, belongs func(*R, api.BatchedRead) bool) ([]batchAnswer[R], error) {
	var reply struct {
		Results []batchAnswer[R] `json:"results"`
	}
	if err := rowjson.Decode(body, &reply); err != nil {
		return nil, err
	}
	matches := slices.EqualFunc(reply.Results, asked, func(a batchAnswer[R], read api.BatchedRead) bool {
		return a.Result == nil || belongs(a.Result, read)
	})
	if !matches {
		return nil, pipeline.ErrMalformed
	}
	return reply.Results, nil
}

// tryBatch stands in for single reads. It leaves nil for each that must still be made
// alone, where it gets an error of its own. Only an outage that outlasted the retries,
// or a wait for the rate limit that ran out, is an error.
func tryBatch[R any](ctx context.Context, r Reader, reads []api.BatchedRead, belongs func(*R, api.BatchedRead) bool) ([]*R, error) {
	results := make([]*R, len(reads))
	if len(reads) == 1 {
		return results, nil
	}
	sent, err := r.sendBatch(ctx, reads, func(reply pipeline.Reply) error {
		answers, err := decodeBatch(reply.Body, reads, belongs)
		for i, answer := range answers {
			results[i] = answer.Result
		}
		return err
	})
	refused := refusal.Of(err)
	outage := refused != nil && refused.Retryable() || refused == nil && sent.Status != http.StatusOK
	neverSent := sent.Attempts == 0 && errors.Is(err, pipeline.ErrRateLimited)
	if err != nil && sent.Attempts > 1 && outage || neverSent {
		return nil, err
	}
	return results, nil
}

func (r Reader) rowBatch(ctx context.Context, reads []api.BatchedRead) ([]*rawReply, error) {
	return tryBatch(ctx, r, reads, answersRead)
}

// batchRows asks about rows in batches, and then calls finish for each, with nil if the batch had no answer for it.
func batchRows[R any](ctx context.Context, r Reader, rows []*Target,
	ask func(model, id string) api.BatchedRead, belongs func(*R, api.BatchedRead) bool, finish func(context.Context, *Target, *R) error,
) error {
	var (
		mu      sync.Mutex
		results = make(map[*Target]*R, len(rows))
	)
	err := InChunks(ctx, rows, readBatchSize, readBatchesInFlight, func(ctx context.Context, chunk []*Target) error {
		reads := make([]api.BatchedRead, len(chunk))
		for i, row := range chunk {
			reads[i] = ask(row.Model, row.ID)
		}
		answers, err := tryBatch(ctx, r, reads, belongs)
		mu.Lock()
		defer mu.Unlock()
		for i, answer := range answers {
			results[chunk[i]] = answer
		}
		return err
	})
	if err != nil {
		return err
	}
	return inParallel(ctx, rows, func(ctx context.Context, row *Target) error { return finish(ctx, row, results[row]) })
}

// Batches gathers reads that start at about the same time. Its zero value is ready to use.
type Batches struct {
	gather.Batches[api.BatchedRead, rawReply]
	underWay atomic.Int64
}

// keyReads is what the reads of one API key share.
type keyReads struct {
	Batches
	noRoute atomic.Bool // the server has shown that it lacks batch reads
}

func (r Reader) shared() *keyReads { return pipeline.Attached[keyReads](r.Pipe) }

// ObserveWith is Observe for a read that shares a request with others that begin while one of batches is under way.
func (r Reader) ObserveWith(ctx context.Context, batches *Batches, model, id string) (Row, error) {
	defer batches.underWay.Add(-1)
	if batches.underWay.Add(1) == 1 || r.Options.Capture != nil || r.Options.Err != nil {
		return r.Observe(ctx, model, id)
	}
	reply, err := r.join(ctx, batches, shortestLinger, readOf(model, id))
	if err != nil {
		return Row{}, err
	}
	return r.observeFrom(ctx, model, id, reply)
}

// Many reads rows of one model, 50 to a request. It returns one Row for each id, in order.
func (r Reader) Many(ctx context.Context, model string, ids []string) ([]Row, error) {
	rows := make([]Row, len(ids))
	for i, id := range ids {
		if err := rowid.Check(model, id); err != nil {
			return nil, refusal.Invalid(err)
		}
		rows[i] = Row{ID: id, Stamp: unread}
	}
	err := InChunks(ctx, rows, readBatchSize, readBatchesInFlight, func(ctx context.Context, batch []Row) error {
		return r.readBatch(ctx, model, batch)
	})
	var left []*Row
	for i := range rows {
		if rows[i].Stamp == unread {
			left = append(left, &rows[i])
		}
	}
	if err != nil {
		return nil, err
	}
	return rows, InChunks(ctx, left, 1, SinglesInFlight, func(ctx context.Context, one []*Row) error {
		row, err := r.alone(ctx, model, one[0].ID, nil)
		one[0].Data, one[0].Stamp = row.Data, row.Stamp
		if errors.Is(err, pipeline.ErrNotFound) {
			return nil
		}
		return err
	})
}

// readBatch leaves a read that failed unread: made alone, it gets retries and an error of its own.
func (r Reader) readBatch(ctx context.Context, model string, batch []Row) error {
	reads := make([]api.BatchedRead, len(batch))
	for i, row := range batch {
		reads[i] = readOf(model, row.ID)
	}
	var answers []batchAnswer[rawReply]
	_, err := r.sendBatch(ctx, reads, func(reply pipeline.Reply) (err error) {
		answers, err = decodeBatch(reply.Body, reads, answersRead)
		return err
	})
	for i, answer := range answers {
		if answer.Result != nil {
			batch[i] = answer.Result.row(batch[i].ID)
		} else if errors.Is(&refusal.Error{Code: answer.Error.Code}, pipeline.ErrNotFound) {
			batch[i].Stamp = 0
		}
	}
	return err
}
