package stream

import (
	"bufio"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

// ServeHTTP answers one request. For an upgrade it returns when the socket has ended.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != tap.Path {
		s.sim.ServeHTTP(w, r)
		return
	}
	verdict, token, err := s.admit(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = verdict.Body.Close() }()
	maps.Copy(w.Header(), verdict.Header)
	if verdict.StatusCode != http.StatusSwitchingProtocols {
		w.WriteHeader(verdict.StatusCode)
		_, _ = io.Copy(w, verdict.Body) // fails only when the caller has gone
		return
	}
	if k := s.accept(&hijacker{ResponseWriter: w, take: http.NewResponseController(w).Hijack}, r, token); k != nil {
		k.run()
	}
}

// RoundTrip answers one request without a network. After an upgrade the
// response's body is the connection.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != tap.Path {
		return s.sim.RoundTrip(r)
	}
	verdict, token, err := s.admit(r)
	if err != nil {
		return nil, err
	}
	verdict.Request = r
	if verdict.StatusCode != http.StatusSwitchingProtocols {
		return verdict, nil
	}
	near, far := net.Pipe()
	reply := httptest.NewRecorder()
	maps.Copy(reply.Header(), verdict.Header)
	k := s.accept(&hijacker{ResponseWriter: reply, take: func() (net.Conn, *bufio.ReadWriter, error) {
		return far, bufio.NewReadWriter(bufio.NewReader(far), bufio.NewWriter(far)), nil
	}}, r, token)
	resp := reply.Result()
	resp.Request = r
	if k != nil {
		resp.Body = near
		go k.run()
	}
	return resp, nil
}

// admit asks the simulator whether the socket may open, so that faults and limits apply. It copies
// the token from the subprotocol to Authorization. Guess: the caller's own Authorization is ignored.
func (s *Server) admit(r *http.Request) (verdict *http.Response, token string, err error) {
	asked := r.Clone(r.Context())
	asked.Host = tap.Host
	asked.Header.Del("Sec-WebSocket-Protocol")
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		offer = strings.TrimSpace(offer)
		if bearer, ok := strings.CutPrefix(offer, "ablo.bearer."); ok {
			token = bearer
		} else if offer == tap.Protocol {
			asked.Header.Set("Sec-WebSocket-Protocol", offer)
		}
	}
	asked.Header.Set("Authorization", "Bearer "+token)
	verdict, err = s.sim.RoundTrip(asked)
	if err == nil && verdict.StatusCode == http.StatusSwitchingProtocols {
		verdict.Header.Del("Content-Type")
	}
	return verdict, token, err
}

// accept completes the handshake, or answers why it cannot and returns nil.
func (s *Server) accept(w *hijacker, r *http.Request, token string) *socket {
	// Register the socket before the handshake, so that it misses no write made once the peer sees it open.
	k := s.newSocket(token, r.URL.Query()["syncGroups"])
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{tap.Protocol}})
	if err != nil {
		k.leave()
		return nil
	}
	conn.SetReadLimit(maxFrameBytes)
	k.conn, k.wire = conn, w.wire
	return k
}

// hijacker keeps the connection beneath a socket, so that it can be cut even during a close handshake.
type hijacker struct {
	http.ResponseWriter
	take func() (net.Conn, *bufio.ReadWriter, error)
	wire net.Conn
}

func (h *hijacker) Hijack() (wire net.Conn, buffers *bufio.ReadWriter, err error) {
	h.wire, buffers, err = h.take()
	return h.wire, buffers, err
}
