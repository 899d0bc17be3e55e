package ablo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo"
)

// callBench is a client on canned replies, and the size of the job.
type callBench struct {
	*testing.B
	size   int
	client *ablo.Client
	tasks  *ablo.Model[benchRow]
	loose  *ablo.Model[ablo.Fields]
	status int
	// replies maps the first path segment after /api/v1, behind the method, to a body.
	replies map[string]func(*http.Request) string
}

func (c *callBench) RoundTrip(req *http.Request) (*http.Response, error) {
	route, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/api/v1/"), "/")
	body := `{"object":"commit_receipt","success":true,"status":"confirmed","lastSyncId":9}`
	if reply := c.replies[req.Method+" "+route]; reply != nil {
		body = reply(req)
	}
	resp, err := benchReply(func(*http.Request) string { return body }).RoundTrip(req)
	if err == nil {
		resp.StatusCode = c.status
	}
	return resp, err
}

func (c *callBench) answer(route, body string) {
	c.replies[route] = func(*http.Request) string { return body }
}

func (c *callBench) answerRow(data string) {
	c.replies["GET models"] = func(req *http.Request) string {
		return `{"id":"` + strings.TrimPrefix(req.URL.Path, "/api/v1/models/tasks/") + `","stamp":7,"data":` + data + `}`
	}
}

func (c *callBench) measure(call func(context.Context) error) {
	c.ReportAllocs()
	for c.Loop() {
		if err := call(c.Context()); err != nil {
			c.Fatal(err)
		}
	}
}

// repeated joins n copies of an item, in which # stands for its number.
func repeated(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i))
	}
	return strings.Join(items, ",")
}

func wideFields(n int) ablo.Fields {
	row := ablo.Fields{}
	for i := range n {
		row["new"+strconv.Itoa(i)] = "Compare each total with the ledger."
	}
	return row
}

var benchTask = benchRow{Title: "Check the figures", Body: strings.Repeat("Compare each total with the ledger. ", 12), Labels: []string{"finance"}}

// BenchmarkCalls times each call at a usual size and at ten times it.
func BenchmarkCalls(b *testing.B) {
	for _, call := range []struct {
		name  string
		usual int
		run   func(*callBench)
	}{
		{"Create/fields", 20, benchCreate},
		{"Modify/fields", 20, benchModify},
		{"ModifyAdding/fields", 50, benchModifyAdding},
		{"ModifyNested/elements", 20, benchModifyNested},
		{"Commit/ops", 50, benchCommit},
		{"CommitHeldBack/ops", 50, benchHeldBack},
		{"Transact/rows", 50, func(c *callBench) { benchTransact(c, c.size) }},
		{"TransactOneRow/writes", 50, func(c *callBench) { benchTransact(c, 1) }},
		{"Claim/held", 100, benchClaim},
		{"Import/rows", 1000, benchImport},
		{"Watch/changes", 100, benchWatch},
		{"GetMany/ids", 50, benchGetMany},
		{"Error/conflicts", 5, benchError},
	} {
		for _, size := range []int{call.usual, 10 * call.usual} {
			b.Run(fmt.Sprint(call.name, "=", size), func(b *testing.B) {
				c := &callBench{B: b, size: size, status: http.StatusOK, replies: map[string]func(*http.Request) string{}}
				client, err := ablo.NewClient(ablo.WithAPIKey(benchKey), ablo.WithBaseURL(benchOrigin), ablo.WithHTTPClient(&http.Client{Transport: c}))
				if err != nil {
					b.Fatal(err)
				}
				c.client, c.tasks, c.loose = client, ablo.NewModel[benchRow](client, "tasks"), ablo.NewModel[ablo.Fields](client, "tasks")
				call.run(c)
			})
		}
	}
}

func benchCreate(c *callBench) {
	row := wideFields(c.size)
	c.measure(func(ctx context.Context) error {
		_, err := c.loose.Create(ctx, row)
		return err
	})
}

func (c *callBench) measureModify(stored string, change func(ablo.Fields)) {
	c.answerRow(stored)
	c.measure(func(ctx context.Context) error {
		_, err := c.loose.Modify(ctx, "t", func(row *ablo.Fields) error { change(*row); return nil })
		return err
	})
}

func benchModify(c *callBench) {
	c.measureModify("{"+repeated(c.size, `"old#":"Compare each total with the ledger."`)+"}", func(row ablo.Fields) { row["old0"] = "done" })
}

func benchModifyAdding(c *callBench) {
	added := wideFields(c.size)
	c.measureModify("{"+repeated(c.size, `"old#":#`)+"}", func(row ablo.Fields) { maps.Copy(row, added) })
}

func benchModifyNested(c *callBench) {
	c.measureModify(`{"steps":[`+repeated(c.size, `{"n":#,"note":"Compare each total."}`)+"]}", func(row ablo.Fields) {
		row["steps"].([]any)[0] = ablo.Fields{"n": -1}
	})
}

func benchCommit(c *callBench) {
	c.measure(func(ctx context.Context) error {
		ops := make([]ablo.Op, c.size)
		for i := range ops {
			ops[i] = c.tasks.CreateOp(benchTask)
		}
		_, err := c.client.Commit(ctx, ops)
		return err
	})
}

func benchHeldBack(c *callBench) {
	c.answer("POST commits", `{"status":"confirmed","notifications":[`+
		repeated(c.size, `{"target":{"model":"tasks","id":"#"},"readAt":7,"observedSyncId":8}`)+"]}")
	ops := make([]ablo.Op, c.size)
	for i := range ops {
		ops[i] = c.tasks.DeleteOp(strconv.Itoa(i)).ReadAt(7).OnStale(ablo.Notify)
	}
	c.measure(func(ctx context.Context) error {
		_, err := c.client.Commit(ctx, ops)
		return unless(err, ablo.ErrStale)
	})
}

// unless gives an error unless err is the one wanted.
func unless(err, want error) error {
	if errors.Is(err, want) {
		return nil
	}
	return errors.Join(fmt.Errorf("want %w", want), err)
}

func benchTransact(c *callBench, rows int) {
	c.answerRow(benchRowJSON(c.B, 0))
	c.measure(func(ctx context.Context) error {
		_, err := c.client.Transact(ctx, func(ctx context.Context, tx *ablo.Tx) error {
			for i := range c.size {
				if err := c.tasks.In(tx).Modify(ctx, strconv.Itoa(i%rows), func(row *benchRow) error { row.Count++; return nil }); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
}

func benchClaim(c *callBench) {
	c.answer("POST capabilities", `{"token":"rk_minted"}`)
	c.answer("DELETE claims", `{"object":"claim_release","released":true}`)
	c.replies["POST models"] = func(req *http.Request) string {
		return `{"id":"c` + strings.Split(req.URL.Path, "/")[5] + `","status":"active","fenceToken":4,"snapshot":{"data":{},"readAt":7}}`
	}
	for i := range c.size {
		held, err := c.tasks.Claim(c.Context(), strconv.Itoa(i))
		if err != nil {
			c.Fatal(err)
		}
		defer held.Release()
	}
	c.measure(func(ctx context.Context) error {
		claim, err := c.tasks.Claim(ctx, "t")
		if err != nil {
			return err
		}
		return claim.Release()
	})
}

func benchImport(c *callBench) {
	c.answer("GET commits", "null")
	c.measure(func(ctx context.Context) error {
		_, err := c.tasks.Import(ctx, "load", func(yield func(benchRow, error) bool) {
			for i := 0; i < c.size && yield(benchTask, nil); i++ {
			}
		})
		return err
	})
}

func benchWatch(c *callBench) {
	const pageSize = 100
	pages, row := map[string]string{}, benchRowJSON(c.B, 0)
	for after := 0; after <= c.size; after += pageSize - 1 { // each page begins with the last entry of the one before
		entries := make([]string, pageSize)
		for i := range entries {
			entries[i] = wireLogEntry(after+1+i, row)
		}
		pages[fmt.Sprint(after, ".0")] = fmt.Sprintf(`{"object":"list","data":[%s],"has_more":true,"next_cursor":"%d.0"}`, strings.Join(entries, ","), after+pageSize)
	}
	c.replies["GET logs"] = func(req *http.Request) string { return pages[req.URL.Query().Get("after")] }
	c.measure(func(ctx context.Context) error {
		seen := 0
		for _, err := range c.tasks.Watch(ctx, ablo.AfterCursor("1.0")) {
			if seen++; err != nil || seen == c.size {
				return err
			}
		}
		return errors.New("the watch ended")
	})
}

func benchGetMany(c *callBench) {
	const batchSize = 50
	ids, row := strings.Split(repeated(c.size, "#"), ","), benchRowJSON(c.B, 0)
	batches := map[string]string{} // by their first id
	for batch := range slices.Chunk(ids, batchSize) {
		results := make([]string, len(batch))
		for i, id := range batch {
			results[i] = `{"result":{"id":"` + id + `","stamp":7,"data":` + row + `}}`
		}
		batches[batch[0]] = `{"results":[` + strings.Join(results, ",") + "]}"
	}
	c.replies["POST reads"] = func(req *http.Request) string {
		sent, _ := io.ReadAll(req.Body)
		_, rest, _ := strings.Cut(string(sent), `"id":"`)
		first, _, _ := strings.Cut(rest, `"`)
		return batches[first]
	}
	c.measure(func(ctx context.Context) error {
		_, _, err := c.tasks.GetMany(ctx, ids)
		return err
	})
}

func benchError(c *callBench) {
	c.status = http.StatusConflict
	c.answer("DELETE models", `{"type":"AbloStaleContextError","code":"stale_context","message":"The row has changed.","conflicts":[`+
		repeated(c.size, `{"model":"tasks","id":"#","observedSyncId":8}`)+"]}")
	c.measure(func(ctx context.Context) error {
		_, err := c.tasks.Delete(ctx, "t")
		return unless(err, ablo.ErrStale)
	})
}
