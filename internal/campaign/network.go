package campaign

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
)

// Network serves an episode's simulators, and returns the client and base URL that reach them.
// The harness adds its own faults on top of the client's Transport. Once stop has returned, no
// more requests may reach the handler. A network that drops or delays requests must deliver each
// at most once, and within 100 ms of the moment when its caller gave up.
type Network func(handler http.Handler, seed uint64) (client *http.Client, baseURL string, stop func())

// InMemory is a faultless [Network] with no sockets, which works inside synctest.
func InMemory(handler http.Handler, _ uint64) (client *http.Client, baseURL string, stop func()) {
	m := &memory{handler: handler}
	return &http.Client{Transport: m}, "https://campaign.test", m.serving.Wait
}

type memory struct {
	handler http.Handler
	serving sync.WaitGroup
}

// RoundTrip lets the handler run on when its caller hangs up, as a server would.
func (m *memory) RoundTrip(req *http.Request) (*http.Response, error) {
	inbound, reply := req.Clone(context.Background()), make(chan *httptest.ResponseRecorder, 1)
	m.serving.Go(func() { reply <- serve(m.handler, inbound) })
	select {
	case recorder := <-reply:
		return recorder.Result(), nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func serve(handler http.Handler, req *http.Request) *httptest.ResponseRecorder {
	if req.Body == nil {
		req.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder
}
