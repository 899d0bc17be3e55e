package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/bench/oapi"
	"github.com/surewrite/surewrite/internal/bench/ogen"
	"github.com/surewrite/surewrite/postwind"
)

// The clients, in the order of the tables' columns.
const (
	ours = iota
	oapiCodegen
	ogenClient
	stripeGo
	openaiGo
	byHand
	floor
)

var (
	clientNames = []string{"surewrite", "oapi-codegen", "ogen", "stripe-go", "openai-go", "by hand", "floor"}
	sdkPeers    = []int{oapiCodegen, ogenClient, stripeGo, openaiGo}

	wantedID = rowID(wantedRow)
	change   = ablo.Fields{"status": "done", "count": 8}
)

// A client makes the timed calls, and decodes rows as T.
type client[T any] struct {
	get func(context.Context) (T, error)
	// list returns a function, so that copying rows out of a client's own page type is not timed.
	list   func(ctx context.Context, limit int) (func() []T, error)
	update func(context.Context) (lastSyncID int64, err error)
	create func(context.Context) (postwind.List, error)
}

func newClients[T any](e endpoint) ([]client[T], error) {
	own, errOwn := newOurs[T](e)
	stock, errStock := newOapi[T](e)
	generated, errGenerated := newOgen[T](e)
	return []client[T]{
		ours: own, oapiCodegen: stock, ogenClient: generated,
		stripeGo: overPath[T](stripePath(e)), openaiGo: overPath[T](openaiPath(e)),
		byHand: overPath[T](plainPath(e, decodeBody)), floor: overPath[T](plainPath(e, drainBody)),
	}, errors.Join(errOwn, errStock, errGenerated)
}

func newModel[T any](e endpoint) (*ablo.Model[T], error) {
	opts := []ablo.Option{ablo.WithAPIKey(apiKey), ablo.WithBaseURL(e.origin)}
	if e.http != nil {
		opts = append(opts, ablo.WithHTTPClient(e.http))
	}
	c, err := ablo.NewClient(opts...)
	return ablo.NewModel[T](c, modelName), err
}

func newOurs[T any](e endpoint) (client[T], error) {
	model, errAblo := newModel[T](e)
	opts := []postwind.Option{postwind.WithAPIKey(apiKey), postwind.WithBaseURL(e.origin)}
	if e.http != nil {
		opts = append(opts, postwind.WithHTTPClient(e.http))
	}
	mail, errPostwind := postwind.NewClient(opts...)
	return client[T]{
		get: func(ctx context.Context) (T, error) {
			row, err := model.Get(ctx, wantedID)
			return row.Data, err
		},
		list: func(ctx context.Context, limit int) (func() []T, error) {
			page, err := model.List(ctx, ablo.Query{PageSize: limit})
			return func() []T {
				return times(len(page.Rows), func(i int) T { return page.Rows[i].Data })
			}, err
		},
		update: func(ctx context.Context) (int64, error) {
			receipt, err := model.Update(ctx, wantedID, change)
			return receipt.LastSyncID, err
		},
		create: func(ctx context.Context) (postwind.List, error) {
			return mail.Lists.Create(ctx, projectID, postwind.NewList{Name: listName})
		},
	}, errors.Join(errAblo, errPostwind)
}

func decodeRow[T any](raw []byte) (row T, err error) {
	err = json.Unmarshal(raw, &row)
	return row, err
}

func decodeRows[T any](raw []byte) (func() []T, error) {
	rows, err := decodeRow[[]T](raw)
	return func() []T { return rows }, err
}

func authorize(req *http.Request) { req.Header.Set("Authorization", "Bearer "+apiKey) }

// newOapi takes any reply for a success, since the canned servers send nothing else.
func newOapi[T any](e endpoint) (client[T], error) {
	opts := []oapi.ClientOption{oapi.WithRequestEditorFn(func(_ context.Context, req *http.Request) error {
		authorize(req)
		return nil
	})}
	if e.http != nil {
		opts = append(opts, oapi.WithHTTPClient(e.http))
	}
	c, err := oapi.NewClientWithResponses(e.base(), opts...)
	return client[T]{
		get: func(ctx context.Context) (row T, err error) {
			reply, err := c.GetRowWithResponse(ctx, modelName, wantedID)
			if err != nil {
				return row, err
			}
			return decodeRow[T](reply.JSON200.Data)
		},
		list: func(ctx context.Context, limit int) (func() []T, error) {
			reply, err := c.ListRowsWithResponse(ctx, modelName, &oapi.ListRowsParams{Limit: limit})
			if err != nil {
				return nil, err
			}
			return decodeRows[T](reply.JSON200.Data)
		},
		update: func(ctx context.Context) (int64, error) {
			params := &oapi.UpdateRowParams{IdempotencyKey: uuid.NewString()}
			reply, err := c.UpdateRowWithResponse(ctx, modelName, wantedID, params, oapi.Write{Data: change})
			if err != nil {
				return 0, err
			}
			return reply.JSON200.LastSyncId, nil
		},
		create: func(ctx context.Context) (postwind.List, error) {
			params := &oapi.CreateListParams{IdempotencyKey: uuid.NewString()}
			reply, err := c.CreateListWithResponse(ctx, projectID, params, oapi.NewList{Name: listName})
			if err != nil {
				return postwind.List{}, err
			}
			return postwind.List{ID: reply.JSON201.Id, Name: reply.JSON201.Name}, nil
		},
	}, err
}

// authorizing adds the key for less than ogen's own security source would cost.
type authorizing struct{ next *http.Client }

func (a authorizing) Do(req *http.Request) (*http.Response, error) {
	authorize(req)
	return a.next.Do(req)
}

func newOgen[T any](e endpoint) (client[T], error) {
	c, err := ogen.NewClient(e.base(), ogen.WithClient(authorizing{e.orDefault()}))
	return client[T]{
		get: func(ctx context.Context) (row T, err error) {
			reply, err := c.GetRow(ctx, ogen.GetRowParams{Model: modelName, ID: wantedID})
			if err != nil {
				return row, err
			}
			return decodeRow[T](reply.Data)
		},
		list: func(ctx context.Context, limit int) (func() []T, error) {
			reply, err := c.ListRows(ctx, ogen.ListRowsParams{Model: modelName, Limit: limit})
			if err != nil {
				return nil, err
			}
			return decodeRows[T](reply.Data)
		},
		update: func(ctx context.Context) (int64, error) {
			data, err := json.Marshal(change)
			if err != nil {
				return 0, fmt.Errorf("encoding the change: %w", err)
			}
			params := ogen.UpdateRowParams{Model: modelName, ID: wantedID, IdempotencyKey: uuid.NewString()}
			reply, err := c.UpdateRow(ctx, &ogen.Write{Data: data}, params)
			if err != nil {
				return 0, err
			}
			return reply.LastSyncId, nil
		},
		create: func(ctx context.Context) (postwind.List, error) {
			params := ogen.CreateListParams{ID: projectID, IdempotencyKey: uuid.NewString()}
			reply, err := c.CreateList(ctx, &ogen.NewList{Name: listName}, params)
			if err != nil {
				return postwind.List{}, err
			}
			return postwind.List{ID: reply.ID, Name: reply.Name}, nil
		},
	}, err
}

func times[T any](n int, item func(int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}
