package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/webhook"
)

func post(header http.Header, body string) *http.Request {
	req := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", strings.NewReader(body))
	req.Header = header
	return req
}

func TestAnswers(t *testing.T) {
	failure := errors.New("private detail")
	good := func(body string) *http.Request { return post(signed(body, 0), body) }
	get, chunked, badTime := good(oneEvent), good(oneEvent+" "), good(oneEvent)
	get.Method, chunked.ContentLength = http.MethodGet, -1
	badTime.Header.Set("Webhook-Timestamp", "noon")
	for name, c := range map[string]struct {
		req           *http.Request
		status, calls int
		err           error
	}{
		"at the limit":   {good(oneEvent), 204, 1, nil},
		"a little old":   {post(signed(oneEvent, 4*time.Minute), oneEvent), 204, 1, nil},
		"empty batch":    {good(`{"data":[]}`), 204, 0, nil},
		"function fails": {good(oneEvent), 500, 1, failure},
		"get":            {get, 405, 0, webhook.ErrMethod},
		"large":          {good(oneEvent + " "), 413, 0, webhook.ErrTooLarge},
		"large, chunked": {chunked, 413, 0, webhook.ErrTooLarge},
		"unsigned":       {post(http.Header{}, oneEvent), 401, 0, webhook.ErrHeaders},
		"bad timestamp":  {badTime, 401, 0, webhook.ErrHeaders},
		"old":            {post(signed(oneEvent, 6*time.Minute), oneEvent), 401, 0, webhook.ErrTimestamp},
		"early":          {post(signed(oneEvent, -6*time.Minute), oneEvent), 401, 0, webhook.ErrTimestamp},
		"changed":        {post(signed(oneEvent, 0), strings.Replace(oneEvent, "t1", "t2", 1)), 401, 0, webhook.ErrSignature},
		"body taken":     {post(signed(oneEvent, 0), ""), 401, 0, webhook.ErrSignature},
		"no batch":       {good(`{}`), 400, 0, webhook.ErrBody},
		"no position":    {good(`{"data":[{"type":"task.created"}]}`), 400, 0, webhook.ErrBody},
	} {
		t.Run(name, func(t *testing.T) {
			var calls int
			var reported error
			handler := must(webhook.NewHandler([]string{otherSecret, secret}, func(context.Context, []ablo.Change) error {
				calls++
				return c.err
			}, webhook.WithMaxBodyBytes(int64(len(oneEvent))), webhook.OnError(func(_ *http.Request, err error) { reported = err })))
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, c.req)
			if reply.Code != c.status || calls != c.calls || !errors.Is(reported, c.err) || strings.Contains(reply.Body.String(), failure.Error()) {
				t.Errorf("got %d %q after %d calls, and the error %v", reply.Code, reply.Body, calls, reported)
			}
		})
	}
}

func TestBadOptions(t *testing.T) {
	for i, opt := range []webhook.Option{webhook.WithMaxBodyBytes(0), webhook.OnError(nil)} {
		if _, err := webhook.NewHandler([]string{secret}, webhook.Each(), opt); err == nil {
			t.Errorf("option %d was accepted", i)
		}
	}
}

// BenchmarkHandler verifies batches of 100 events and decodes each row into a struct.
func BenchmarkHandler(b *testing.B) {
	events := make([]string, 100)
	for i := range events {
		events[i] = fmt.Sprintf(`{"id":"%d","type":"tasks.updated","model":"tasks","objectId":"t%[1]d","syncId":%[1]d,`+
			`"data":{"id":"t%[1]d","status":"todo","count":1},"createdAt":"2026-08-19T12:00:00.000Z"}`, i+1)
	}
	body, seen := `{"data":[`+strings.Join(events, ",")+`]}`, 0
	tasks := ablo.NewModel[Task](ablotest.New().Client(), "tasks")
	handler := must(webhook.NewHandler([]string{secret}, webhook.Each(webhook.On(tasks, func(_ context.Context, e ablo.Event[Task]) error {
		seen += e.After.Count
		return nil
	}))))
	header := signed(body, 0)
	b.ReportAllocs()
	for b.Loop() {
		handler.ServeHTTP(httptest.NewRecorder(), post(header, body))
	}
	if seen != b.N*len(events) {
		b.Fatalf("saw %d events in %d batches", seen, b.N)
	}
	b.ReportMetric(float64(seen)/b.Elapsed().Seconds(), "events/s")
}
