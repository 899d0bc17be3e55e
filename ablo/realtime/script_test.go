package realtime_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/surewrite/surewrite/ablo"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token    = "rk_test_0123456789abcdef"
	identity = `{"participantKind":"agent","participantId":"a","syncGroups":["org:o1","team:t&1"],"deliveryPartition":{"index":2,"count":8}}`
)

// pipes is a listener in memory, so that scripts run on synctest's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

// scripted returns a client whose nth upgrade meets the nth handler, and its
// log. The server's other routes may be added to mux.
func scripted(t *testing.T, mux *http.ServeMux, upgrades ...http.HandlerFunc) (*ablo.Client, *bytes.Buffer) {
	t.Helper()
	if mux == nil {
		mux = http.NewServeMux()
	}
	var made atomic.Int64
	mux.Handle("GET /api/auth/identity", answer(200, identity))
	mux.HandleFunc("GET /api/sync/ws", func(w http.ResponseWriter, r *http.Request) {
		if n := int(made.Add(1)); n <= len(upgrades) {
			upgrades[n-1](w, r)
		} else {
			w.WriteHeader(http.StatusTeapot)
		}
	})
	listener, server := make(pipes), &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		listener <- far
		return near, nil
	}}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		_ = server.Close()
		time.Sleep(time.Minute) // the scripts end
		if got := int(made.Load()); got != len(upgrades) {
			t.Errorf("%d upgrades, want %d", got, len(upgrades))
		}
	})
	log := new(bytes.Buffer)
	client, err := ablo.NewClient(ablo.WithAPIKey(token), ablo.WithBaseURL("http://localhost"),
		ablo.WithHTTPClient(&http.Client{Transport: transport}), ablo.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	if err != nil {
		t.Fatal(err)
	}
	return client, log
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// peer is the server's end of a socket.
type peer struct {
	*websocket.Conn
	t       *testing.T
	upgrade *http.Request
}

func socket(t *testing.T, script func(peer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"ablo.sync.v1"}})
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = conn.CloseNow() }()
		p := peer{conn, t, r}
		p.send(`{"type":"presence_session","payload":{"presenceSessionId":"p1","resumed":false}}`)
		script(p)
	}
}

func (p peer) send(frames ...string) {
	for _, frame := range frames {
		_ = p.Write(context.Background(), websocket.MessageText, []byte(frame)) // the client may have left
	}
}

func (p peer) expect(want string) {
	p.t.Helper()
	if _, got, err := p.Read(context.Background()); string(got) != want {
		p.t.Errorf("the client sent %s (%v), want %s", got, err, want)
	}
}

// resend answers the request by which a stream checks that its last change was not undone.
func (p peer) resend(position int) {
	p.expectRequest(position - 1)
	p.send(reply(position))
}

func (p peer) expectRequest(after int) {
	p.t.Helper()
	p.expect(fmt.Sprintf(`{"type":"sync_request","payload":{"cursor":null,"lastSyncId":%d,"capabilities":["batchedDeltas"],"protocolVersion":1}}`, after))
}

// drain returns the code with which the client closes.
func (p peer) drain() websocket.StatusCode {
	for {
		if _, _, err := p.Read(context.Background()); err != nil {
			return websocket.CloseStatus(err)
		}
	}
}

// serving answers the first request, which must be for after, with frames.
func serving(t *testing.T, after int, frames ...string) http.HandlerFunc {
	return socket(t, func(p peer) {
		p.expectRequest(after)
		p.send(frames...)
		p.drain()
	})
}

func closing(t *testing.T, code websocket.StatusCode, reason string) http.HandlerFunc {
	return socket(t, func(p peer) {
		p.expectRequest(0)
		_ = p.Close(code, reason)
	})
}

func delta(id int) string {
	return fmt.Sprintf(`{"id":%d,"actionType":"I","modelName":"Task","modelId":"t%[1]d","data":{}}`, id)
}

func reply(ids ...int) string {
	deltas := make([]string, len(ids))
	for i, id := range ids {
		deltas[i] = delta(id)
	}
	return `{"type":"sync_response","payload":{"deltas":[` + strings.Join(deltas, ",") + `]}}`
}

// positions takes n changes, or those before an error.
func positions(changes iter.Seq2[ablo.Change, error], n int) (got []int64, err error) {
	for change, err := range changes {
		if err != nil {
			return got, err
		}
		if got = append(got, change.Position); len(got) == n {
			break
		}
	}
	return got, nil
}

func wantPositions(t *testing.T, changes iter.Seq2[ablo.Change, error], want ...int64) {
	t.Helper()
	if got, err := positions(changes, len(want)); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
