package ablo_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo"
)

// Each benchmark sets the client against hand-written net/http with
// encoding/json. Both get the same reply from memory, and decode the same row type.

const benchOrigin, benchKey = "https://ablo.test", "sk_bench"

// benchRow encodes to about 600 bytes.
type benchRow struct {
	ID        string   `json:"id"`
	Title     string   `json:"title"`
	Body      string   `json:"body"`
	Status    string   `json:"status"`
	Assignee  string   `json:"assignee"`
	Labels    []string `json:"labels"`
	Count     int      `json:"count"`
	Score     float64  `json:"score"`
	Urgent    bool     `json:"urgent"`
	CreatedAt string   `json:"createdAt"`
	UpdatedAt string   `json:"updatedAt"`
}

func benchRowJSON(b *testing.B, i int) string {
	encoded, err := json.Marshal(benchRow{
		ID: fmt.Sprintf("task_%06d", i), Title: "Check the figures in the quarterly report",
		Body: strings.Repeat("Compare each total with the ledger. ", 9), Status: "open", Assignee: "agent:reviewer",
		Labels: []string{"finance", "review", "q3"}, Count: i, Score: 0.75, Urgent: true,
		CreatedAt: "2026-08-15T09:30:00.000Z", UpdatedAt: "2026-08-16T10:45:00.000Z",
	})
	if err != nil {
		b.Fatal(err)
	}
	return string(encoded)
}

// benchReply answers every request with 200 and the body that it returns.
type benchReply func(*http.Request) string

func (reply benchReply) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return nil, err
		}
	}
	body := reply(req)
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)), Request: req,
	}, nil
}

// benchByHand is a call as one writes it with no SDK: no retries, timeout or checks on input.
func benchByHand(ctx context.Context, client *http.Client, method, path string, in, out any) error {
	var body io.Reader
	if in != nil {
		encoded, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, method, benchOrigin+"/api/v1/models/tasks"+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+benchKey)
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Idempotency-Key", uuid.NewString())
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	return json.NewDecoder(resp.Body).Decode(out)
}

// benchBoth times two ways to make one call. Each returns a number from the reply, which must be want.
func benchBoth(b *testing.B, reply benchReply, want int,
	ours func(context.Context, *ablo.Model[benchRow]) (int, error),
	byHand func(context.Context, *http.Client) (int, error),
) {
	plain := &http.Client{Transport: reply}
	client, err := ablo.NewClient(ablo.WithAPIKey(benchKey), ablo.WithBaseURL(benchOrigin), ablo.WithHTTPClient(plain))
	if err != nil {
		b.Fatal(err)
	}
	tasks := ablo.NewModel[benchRow](client, "tasks")
	measure := func(name string, call func(context.Context) (int, error)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got, err := call(b.Context()); err != nil || got != want {
					b.Fatalf("got %d, %v; want %d", got, err, want)
				}
			}
		})
	}
	measure("client=surewrite", func(ctx context.Context) (int, error) { return ours(ctx, tasks) })
	measure("client=byhand", func(ctx context.Context) (int, error) { return byHand(ctx, plain) })
}

func BenchmarkGet(b *testing.B) {
	const id, count = "task_000007", 7
	body := `{"object":"model","model":"tasks","id":"` + id + `","data":` + benchRowJSON(b, count) + `,"stamp":4211,"claims":[]}`
	benchBoth(b, func(*http.Request) string { return body }, count,
		func(ctx context.Context, tasks *ablo.Model[benchRow]) (int, error) {
			row, err := tasks.Get(ctx, id)
			return row.Data.Count, err
		},
		func(ctx context.Context, client *http.Client) (int, error) {
			var reply struct {
				Data  benchRow `json:"data"`
				Stamp int64    `json:"stamp"`
			}
			err := benchByHand(ctx, client, http.MethodGet, "/"+url.PathEscape(id), nil, &reply)
			return reply.Data.Count, err
		})
}

func BenchmarkUpdate(b *testing.B) {
	const id, position = "task_000007", 4212
	receipt := func(req *http.Request) string {
		return `{"object":"commit_receipt","success":true,"status":"confirmed","clientTxId":"` + req.Header.Get("Idempotency-Key") +
			`","serverTxId":"tx_4212","createdAt":"2026-08-16T10:45:00.000Z","statusAt":"2026-08-16T10:45:00.000Z","lastSyncId":4212,"ops":1}`
	}
	set := ablo.Fields{"status": "done", "count": 8}
	benchBoth(b, receipt, position,
		func(ctx context.Context, tasks *ablo.Model[benchRow]) (int, error) {
			receipt, err := tasks.Update(ctx, id, set)
			return int(receipt.LastSyncID), err
		},
		func(ctx context.Context, client *http.Client) (int, error) {
			var reply struct {
				Status     string `json:"status"`
				LastSyncID int    `json:"lastSyncId"`
			}
			err := benchByHand(ctx, client, http.MethodPatch, "/"+url.PathEscape(id), struct {
				Data ablo.Fields `json:"data"`
			}{set}, &reply)
			return reply.LastSyncID, err
		})
}

func BenchmarkList(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint("rows=", size), func(b *testing.B) {
			rows := make([]string, size)
			for i := range rows {
				rows[i] = benchRowJSON(b, i)
			}
			body := `{"object":"list","model":"tasks","data":[` + strings.Join(rows, ",") + `],"has_more":false,"next_cursor":null,"stamp":4211}`
			benchBoth(b, func(*http.Request) string { return body }, size,
				func(ctx context.Context, tasks *ablo.Model[benchRow]) (int, error) {
					page, err := tasks.List(ctx, ablo.Query{PageSize: size})
					return len(page.Rows), err
				},
				func(ctx context.Context, client *http.Client) (int, error) {
					var reply struct {
						Data       []benchRow `json:"data"`
						HasMore    bool       `json:"has_more"`
						NextCursor string     `json:"next_cursor"`
						Stamp      int64      `json:"stamp"`
					}
					err := benchByHand(ctx, client, http.MethodGet, "?limit="+strconv.Itoa(size), nil, &reply)
					return len(reply.Data), err
				})
		})
	}
}
