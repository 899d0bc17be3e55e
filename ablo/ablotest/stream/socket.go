package stream

import (
	"context"
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

const (
	pingEvery = 30 * time.Second
	pongWait  = 10 * time.Second

	maxFrameBytes = 1 << 20 // Guess: the limit is not published.
	maxUnanswered = 64      // beyond this the server stops reading

	statusUnauthenticated websocket.StatusCode = 4001
	statusWrongVersion    websocket.StatusCode = 4010
)

// socket is one connection. It queues no changes: it keeps a position in the
// log, so a slow peer costs no memory and holds up no write.
type socket struct {
	server  *Server
	session tap.Session
	conn    *websocket.Conn
	wire    net.Conn

	life    context.Context
	drop    context.CancelFunc
	closing chan websocket.CloseError
	gone    chan struct{}

	// Only speak uses these once the socket runs.
	groups    map[string]bool
	pushed    int64
	delivered int64 // the highest position sent
	restores  int   // of the log when the socket opened
}

func (s *Server) newSocket(token string, groups []string) *socket {
	k := &socket{
		server: s, session: s.tap.Join(token), groups: map[string]bool{},
		closing: make(chan websocket.CloseError, 1), gone: make(chan struct{}),
	}
	k.life, k.drop = context.WithCancel(context.Background())
	now := k.session.Read(0, 0, nil)
	k.pushed, k.restores = now.Head, now.Restores
	for _, group := range groups {
		if groupName.MatchString(group) && k.session.Allows(group) {
			k.groups[group] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets[k] = true
	return k
}

// run serves the socket until it ends, and leaves no goroutine behind.
func (k *socket) run() {
	requests := make(chan request, maxUnanswered)
	var running sync.WaitGroup
	running.Go(func() { k.listen(requests) })
	running.Go(func() { k.speak(requests) })
	running.Go(k.supervise)
	<-k.life.Done()
	_ = k.wire.Close()
	running.Wait()
	_ = k.conn.CloseNow()
	k.leave()
}

func (k *socket) leave() {
	k.drop()
	k.session.Leave(k.conn != nil)
	k.server.mu.Lock()
	defer k.server.mu.Unlock()
	delete(k.server.sockets, k)
	close(k.gone)
}

// Guess: a frame that cannot be read is skipped.
func (k *socket) listen(requests chan<- request) {
	defer k.drop()
	for {
		kind, data, err := k.conn.Read(context.Background()) // run unblocks this by closing the connection
		if err != nil {
			return
		}
		var r request
		if kind != websocket.MessageText || json.Unmarshal(data, &r) != nil {
			continue
		}
		select {
		case requests <- r:
		case <-k.life.Done():
			return
		}
	}
}

// supervise keeps the socket alive, and closes it when asked.
func (k *socket) supervise() {
	defer k.drop()
	cycle := time.NewTicker(pingEvery)
	defer cycle.Stop()
	for {
		select {
		case <-k.life.Done():
			return
		case why := <-k.closing:
			_ = k.conn.Close(why.Code, why.Reason) // the socket ends whether or not the peer answers
			return
		case <-cycle.C:
			if k.checkToken() && !k.answersPing() {
				return
			}
		}
	}
}

func (k *socket) answersPing() bool {
	ctx, cancel := context.WithTimeout(k.life, pongWait)
	defer cancel()
	return k.conn.Ping(ctx) == nil
}

// checkToken reports whether the token still works, and otherwise starts to close.
func (k *socket) checkToken() bool {
	switch code := k.session.Ended(); code {
	case "":
		return true
	case "apikey_expired":
		k.close(statusUnauthenticated, "credential_expired")
	default:
		k.close(statusUnauthenticated, code)
	}
	return false
}

// close starts the close handshake. The first reason wins.
func (k *socket) close(code websocket.StatusCode, reason string) {
	select {
	case k.closing <- websocket.CloseError{Code: code, Reason: reason}:
	default:
	}
}
