package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/surewrite/surewrite/internal/bench/oapi"
)

// What every client asks for, and what it must find in the replies.
const (
	apiKey    = "sk_bench"
	modelName = "tasks"
	projectID = "proj_bench"
	listID    = "list_ff4ae39f6bb44fb8"
	listName  = "Product updates"
	stamp     = 4211
	wantedRow = 7
)

// A canned server answers with prepared bytes, so that it costs every client the same.
type canned struct {
	status int
	header http.Header // shared by all replies
	body   func(*http.Request) []byte
}

func abloServer(body func(*http.Request) []byte) canned {
	return canned{http.StatusOK, http.Header{
		"Content-Type":          {"application/json"},
		"Ablo-Protocol-Version": {"1"},
		"Ablo-Version":          {"2026-09-20"},
		"X-Request-Id":          {"req_6ae6783f-4fbd-491b-aeb8-8b73a48ed247"},
		"X-Usage-Limit":         {"1000000000"},
		"X-Usage-Used":          {"1"},
		"X-Usage-Remaining":     {"999999999"},
		"X-Usage-Reset":         {"2099-01-01T00:00:00.000Z"},
		"Ratelimit-Policy":      {`"secret";q=1000000000;w=60`},
		"Ratelimit":             {`"secret";r=999999999;t=60`},
	}, body}
}

func always(body []byte) func(*http.Request) []byte {
	return func(*http.Request) []byte { return body }
}

func readBody[T any](row T) []byte {
	return fmt.Appendf(nil, `{"object":"model","model":%q,"id":%q,"data":%s,"stamp":%d,"claims":[]}`, modelName, wantedID, encode(row), stamp)
}

// pageBody returns a function that ends a page of rows with a cursor, or with none for "".
func pageBody[T any](rows []T) func(cursor string) []byte {
	evidence := make([]oapi.Evidence, len(rows))
	for i := range evidence {
		evidence[i] = oapi.Evidence{Id: rowID(i), Stamp: stamp}
	}
	start := fmt.Appendf(nil, `{"object":"list","model":%q,"data":%s,"stamp":%d,"evidence":%s,`, modelName, encode(rows), stamp, encode(evidence))
	return func(cursor string) []byte {
		if cursor == "" {
			return slices.Concat(start, []byte(`"has_more":false,"next_cursor":null}`))
		}
		return slices.Concat(start, fmt.Appendf(nil, `"has_more":true,"next_cursor":%q}`, cursor))
	}
}

var receiptStart = fmt.Appendf(nil, `{"object":"commit_receipt","success":true,"status":"confirmed",`+
	`"statusAt":"2026-08-16T10:45:00.806Z","createdAt":"2026-08-16T10:45:00.806Z","lastSyncId":%d,`+
	`"authority":{"organizationId":"org_bench","projectId":"proj_bench","branchId":"br_bench","syncGroups":["org:org_bench"],`+
	`"operations":[],"participantKind":"system","participantId":"key_4bd38db59bc5414d","deliveryPartition":null},`+
	`"serverTxId":"tx_fef55fe0-e125-450a-a608-d5e20ffc2d12","ops":1,"clientTxId":"`, stamp)

func receiptBody(req *http.Request) []byte {
	return slices.Concat(receiptStart, []byte(req.Header.Get("Idempotency-Key")), []byte(`"}`))
}

func postwindServer() canned {
	return canned{http.StatusCreated, http.Header{
		"Content-Type": {"application/json"},
		"Location":     {"/api" + listsPath + "/" + listID},
	}, always(encode(oapi.List{Id: listID, Name: listName}))}
}

func encode(fixture any) []byte {
	encoded, err := json.Marshal(fixture)
	if err != nil {
		panic(err)
	}
	return encoded
}

func drain(body io.ReadCloser) error {
	if body == nil {
		return nil
	}
	defer body.Close()
	_, err := io.Copy(io.Discard, body)
	return err
}

// RoundTrip answers in memory.
func (c canned) RoundTrip(req *http.Request) (*http.Response, error) {
	body := c.body(req)
	// Hiding WriteTo makes every client copy the bytes, as it would from a socket.
	reader := struct{ io.Reader }{bytes.NewReader(body)}
	return &http.Response{
		StatusCode: c.status, Header: c.header, Body: io.NopCloser(reader), ContentLength: int64(len(body)), Request: req,
	}, drain(req.Body)
}

// ServeHTTP answers over a socket.
func (c canned) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body := c.body(req)
	if err := drain(req.Body); err != nil {
		return
	}
	for name, values := range c.header {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(c.status)
	_, _ = w.Write(body) // the client reports a reply that was cut short
}

// An endpoint is where a client sends its calls.
type endpoint struct {
	origin string
	http   *http.Client // nil for each client's default
}

func (e endpoint) base() string { return e.origin + "/api" }

func (e endpoint) orDefault() *http.Client { return cmp.Or(e.http, http.DefaultClient) }

// A route is the way from the clients to a server.
type route string

const (
	memory   route = "memory"
	loopback route = "loopback"
)

func (via route) open(c canned) (e endpoint, stop func()) {
	if via == memory {
		return endpoint{"https://bench.test", &http.Client{Transport: c}}, func() {}
	}
	server, _ := listen(c)
	return endpoint{server.URL, server.Client()}, server.Close
}

// listen serves HTTP/1.1 on a loopback port, and counts the connections it accepts.
func listen(c canned) (*httptest.Server, *atomic.Int64) {
	server, accepted := httptest.NewUnstartedServer(c), new(atomic.Int64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			accepted.Add(1)
		}
	}
	server.Start()
	return server, accepted
}
