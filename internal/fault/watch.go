package fault

import (
	"context"
	"hash/crc32"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/internal/peek"
)

const maxWatchedRefusal = 64 << 10

// Watch has ended called for each request, once it is answered or lost. Call it
// before the first request, and inject no fault with a LateEffect.
func (n *Network) Watch(ended func(peek.Request)) {
	n.watcher = ended
	handler := n.handler
	n.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(watchedWriter{w, peek.RequestOf(r.Context())}, r)
	})
}

// carry is [Network.deliver], and tells the watcher how the request ended.
func (n *Network) carry(caller context.Context, w http.ResponseWriter, r *http.Request, body []byte) bool {
	if n.watcher == nil {
		return n.deliver(caller, w, r, body)
	}
	seen := peek.Request{At: time.Now(), Method: r.Method, Path: r.URL.EscapedPath(), Key: r.Header.Get("Idempotency-Key")}
	seen.Checksum = crc32.Update(crc32.ChecksumIEEE([]byte(r.URL.RawQuery)), crc32.IEEETable, body)
	answered := n.deliver(caller, w, r.WithContext(peek.WithRequest(r.Context(), &seen)), body)
	seen.Lost = !answered
	n.watcher(seen)
	return answered
}

// watchedWriter notes the handler's own answer, which a fault may yet lose.
// It keeps no successful reply, since one may hold a new API key.
type watchedWriter struct {
	http.ResponseWriter
	seen *peek.Request
}

func (w watchedWriter) WriteHeader(status int) {
	w.seen.Status = status
	w.seen.Replayed = w.seen.Replayed || w.Header().Get("Idempotent-Replayed") == "true"
	w.ResponseWriter.WriteHeader(status)
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if w.seen.Status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	if w.seen.Status >= http.StatusBadRequest {
		room := maxWatchedRefusal - len(w.seen.Refusal)
		w.seen.Refusal = append(w.seen.Refusal, p[:min(len(p), room)]...)
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap lets [http.ResponseController] flush and hijack.
func (w watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
