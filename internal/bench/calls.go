package main

import (
	"context"
	"fmt"
	"reflect"

	"github.com/surewrite/surewrite/postwind"
)

// compare races all clients at one call, whose results must pass check.
func compare[T, Result any](ctx context.Context, s settings, via route, server canned,
	call func(context.Context, client[T]) (Result, error), check func(Result) error,
) ([]cost, error) {
	e, stop := via.open(server)
	defer stop()
	clients, err := newClients[T](e)
	if err != nil {
		return nil, err
	}
	// One slot for all, so that no client's result stays on the heap in another's turn.
	var latest Result
	return race(ctx, s, times(len(clients), func(i int) contender {
		return contender{
			name: clientNames[i],
			call: func(ctx context.Context) (err error) {
				latest, err = call(ctx, clients[i])
				return err
			},
			check: func() error {
				if i == floor {
					return nil
				}
				return check(latest)
			},
		}
	}))
}

func equalTo[V any](want V) func(V) error {
	return func(got V) error {
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("decoded %.300s, want %.300s", encode(got), encode(want))
		}
		return nil
	}
}

// timed is a benchmark whose costs go into the tables, and are then held against its goals.
func timed(name string, measure func(context.Context, settings) ([]cost, error), judge func(*report, []cost)) benchmark {
	return benchmark{name, func(ctx context.Context, s settings, r *report) error {
		costs, err := measure(ctx, s)
		if err != nil {
			return err
		}
		r.costs(costs)
		judge(r, costs)
		return nil
	}}
}

const bestPeer = "the best SDK peer"

func nearFloor(r *report, costs []cost) {
	over := 100 * (costs[ours].nanos/costs[floor].nanos - 1)
	r.goal("within 15% of the floor", fmt.Sprintf("%+.1f%%", over), over <= 15)
}

func reads[T any](via route, shape string, newRow func(int) T) []benchmark {
	all := []benchmark{timed(fmt.Sprintf("get/%s/%s", shape, via), func(ctx context.Context, s settings) ([]cost, error) {
		row := newRow(wantedRow)
		return compare(ctx, s, via, abloServer(always(readBody(row))),
			func(ctx context.Context, c client[T]) (T, error) { return c.get(ctx) }, equalTo(row))
	}, func(r *report, costs []cost) {
		switch {
		case via == memory:
			r.faster(costs, 2.5, bestPeer, sdkPeers...)
		case shape == "small" || shape == "task":
			nearFloor(r, costs)
		}
	})}
	for _, size := range []int{100, 1000} {
		all = append(all, timed(fmt.Sprintf("list%d/%s/%s", size, shape, via), func(ctx context.Context, s settings) ([]cost, error) {
			rows := times(size, newRow)
			return compare(ctx, s, via, abloServer(always(pageBody(rows)(""))),
				func(ctx context.Context, c client[T]) (func() []T, error) { return c.list(ctx, size) },
				func(got func() []T) error { return equalTo(rows)(got()) })
		}, func(r *report, costs []cost) {
			r.faster(costs, map[route]float64{memory: 4, loopback: 2.5}[via], bestPeer, sdkPeers...)
		}))
	}
	return all
}

func writes(via route) []benchmark {
	judge := nearFloor
	if via == memory {
		judge = func(r *report, costs []cost) {
			r.faster(costs, 2, "oapi-codegen, stripe-go and openai-go", oapiCodegen, stripeGo, openaiGo)
			r.faster(costs, 1.3, "ogen", ogenClient)
		}
	}
	return []benchmark{
		timed("update/"+string(via), func(ctx context.Context, s settings) ([]cost, error) {
			return compare(ctx, s, via, abloServer(receiptBody),
				func(ctx context.Context, c client[task]) (int64, error) { return c.update(ctx) }, equalTo[int64](stamp))
		}, judge),
		timed("create/"+string(via), func(ctx context.Context, s settings) ([]cost, error) {
			return compare(ctx, s, via, postwindServer(),
				func(ctx context.Context, c client[task]) (postwind.List, error) { return c.create(ctx) },
				equalTo(postwind.List{ID: listID, Name: listName}))
		}, judge),
	}
}
