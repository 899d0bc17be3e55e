package realtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo/api"
	"github.com/surewrite/surewrite/internal/pipeline"
	"github.com/surewrite/surewrite/internal/relay"
)

const (
	pingEvery, pongWithin = 30 * time.Second, 10 * time.Second
	// answerWithin bounds an upgrade, a write and the wait for a reply.
	answerWithin = 30 * time.Second
	closeWithin  = time.Second
	// greetingWithin bounds the wait for presence_session, which servers before 0.62 never send.
	greetingWithin = 2 * time.Second
	// maxURLLength is what gateways are known to let through.
	maxURLLength = 2000
)

// socket is one connection. Its goroutines never wait for the consumer: they
// keep only the reply to the current request, and the highest position pushed.
type socket struct {
	conn    *websocket.Conn
	token   string
	ctx     context.Context // ends with the reason why the socket is of no more use
	fail    context.CancelCauseFunc
	abort   context.CancelFunc // drops the connection
	workers *relay.Group

	groups               []string // to subscribe to before the first request; nil if the URL carries them
	greeted              atomic.Bool
	greeting, subscribed chan struct{}
	mayBeRestored        atomic.Bool // the log may have been restored since it was last checked

	asking   atomic.Bool
	replies  chan *syncReply
	gotFrame atomic.Bool  // a frame came since the last ping
	pushed   atomic.Int64 // the highest position pushed since it was last taken
	signal   chan struct{}
}

func (s *stream) dial(ctx context.Context, token string) (*socket, error) {
	scope, err := s.feed.Scope(ctx)
	if err != nil {
		return nil, err
	}
	pipe := s.log.Pipe()
	upgrader := pipe.Upgrader()
	client := *upgrader.Client
	refusal := &refusalKeeper{next: client.Transport}
	client.Transport = refusal
	address, groups := socketAddress(pipe.Server(), scope, s.groups)
	dialing, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	conn, resp, err := websocket.Dial(dialing, address, &websocket.DialOptions{ //nolint:bodyclose // the library owns it
		HTTPClient:   &client,
		HTTPHeader:   upgrader.Header,
		Subprotocols: []string{"ablo.bearer." + token, "ablo.sync.v1"},
	})
	if err != nil {
		return nil, upgradeError(resp, refusal.body, err, token)
	}
	conn.SetReadLimit(upgrader.MaxReplyBytes)

	k := &socket{conn: conn, token: token, replies: make(chan *syncReply, 1), signal: make(chan struct{}, 1)}
	k.groups, k.greeting, k.subscribed = groups, make(chan struct{}, 1), make(chan struct{}, 1)
	// The workers use the connection of the caller's transport. If that panics, the socket ends and close repeats the panic.
	workers, working := relay.WithContext(ctx)
	k.ctx, k.fail = context.WithCancelCause(working)
	reading, abort := context.WithCancel(ctx)
	k.workers, k.abort = workers, abort
	k.workers.Go(func() error { k.fail(k.read(reading, upgrader.MaxReplyBytes)); return nil })
	k.workers.Go(func() error { k.keepAlive(); return nil })
	return k, nil
}

// prepare waits for the server's greeting, and then until the groups are in force.
func (k *socket) prepare() error {
	k.await(k.greeting, greetingWithin)
	if k.groups != nil {
		k.send(subscriptionFrame(k.groups))
		if !k.await(k.subscribed, answerWithin) {
			k.fail(errSilent)
		}
	}
	return context.Cause(k.ctx)
}

// await reports whether a signal came within d, while the socket lived.
func (k *socket) await(signal <-chan struct{}, d time.Duration) bool {
	select {
	case <-signal:
		return true
	case <-time.After(d):
	case <-k.ctx.Done():
	}
	return false
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// socketAddress returns the URL, and the groups that need a subscription frame. Chosen groups
// always do: the server drops a forbidden one from the URL in silence, but refuses it in a frame.
func socketAddress(server string, scope api.Authority, groups []string) (address string, subscribe []string) {
	query := url.Values{"cursor": {""}, "syncGroups": scope.SyncGroups}
	if groups != nil {
		query["syncGroups"] = groups
	}
	if kind := scope.ParticipantKind; kind == api.ParticipantKindAgent || kind == api.ParticipantKindSystem {
		query.Set("kind", string(kind))
	}
	if partition := scope.DeliveryPartition; partition != nil {
		query.Set("deliveryPartition", fmt.Sprintf("%d-%d", partition.Index, partition.Count))
	}
	route := server + "sync/ws?"
	if len(route+query.Encode()) > maxURLLength {
		groups = query["syncGroups"]
		query.Del("syncGroups")
	}
	return route + query.Encode(), groups
}

// wasCut reports whether the connection has dropped. The library returns a message that a drop cut short as if it were whole.
func (k *socket) wasCut(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, closeWithin)
	defer cancel()
	_, _, err := k.conn.Reader(ctx)
	return errors.Is(err, io.EOF) && ctx.Err() == nil
}

func (k *socket) read(ctx context.Context, limit int64) error {
	var highest int64 // of the positions pushed
	for {
		_, message, err := k.conn.Read(ctx)
		if errors.Is(err, websocket.ErrMessageTooBig) {
			return tooLargeError{limit}
		}
		if err != nil {
			return socketError(err, k.token)
		}
		k.gotFrame.Store(true)
		f, err := decodeFrame(message)
		if err != nil && k.wasCut(ctx) {
			return prefixed(io.ErrUnexpectedEOF)
		}
		switch {
		case err != nil:
			return finalError{withoutToken(fmt.Errorf("unreadable frame: %w", err), k.token)}
		case f.refusal != nil:
			return subscriptionError(*f.refusal, k.token)
		case f.greeting:
			k.greeted.Store(true)
			raise(k.greeting)
		case f.subscribed:
			raise(k.subscribed)
		// Guess: the first reply after a request is its answer. Replies carry no id.
		case f.reply != nil && k.asking.Load():
			k.asking.Store(false)
			k.replies <- f.reply // there is room: the last one was taken before this one was asked for
		case f.reply != nil, f.pushed == anyPosition:
			k.notify(anyPosition)
		case f.pushed > 0 && f.pushed <= highest: // a push out of order, or a position used again
			k.mayBeRestored.Store(true)
			k.notify(anyPosition)
		case f.pushed > 0:
			highest = f.pushed
			k.notify(f.pushed)
		}
	}
}

// tooLargeError is a frame above the limit, after which the library closes the socket.
type tooLargeError struct{ limit int64 }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("a frame is above the limit of %d bytes (see WithMaxReplyBytes)", e.limit)
}

func (k *socket) notify(position int64) {
	k.pushed.Store(max(k.pushed.Load(), position)) // a race with ask, which zeroes it, costs one needless request
	raise(k.signal)
}

func (k *socket) keepAlive() {
	for wait := pingEvery; k.idle(wait); wait = pingEvery - pongWithin {
		k.gotFrame.Store(false)
		k.send([]byte(pingFrame))
		alive := k.idle(pongWithin)
		// During a request the pong may be stuck behind a large reply, and ask has its own time limit.
		if alive && !k.asking.Load() && !k.gotFrame.Load() {
			k.fail(errSilent)
		}
	}
}

// idle waits for d, and reports whether the socket still lives.
func (k *socket) idle(d time.Duration) bool { return pipeline.Sleep(k.ctx, d) == nil }

// send writes a frame. If that fails, the read loop gets a moment to end the socket first, since it may have the server's close code.
func (k *socket) send(message []byte) {
	if k.ctx.Err() != nil {
		return // a write under an ended context would drop the connection before its close frame
	}
	ctx, cancel := context.WithTimeout(k.ctx, answerWithin)
	defer cancel()
	if err := k.conn.Write(ctx, websocket.MessageText, message); err != nil {
		k.idle(closeWithin)
		k.fail(withoutToken(err, k.token)) // does nothing if the socket has ended
	}
}

// ask returns the changes after a position. After a failure the socket must not be asked again.
func (k *socket) ask(after int64) (*syncReply, error) {
	k.pushed.Store(0) // the reply covers what was pushed so far
	k.asking.Store(true)
	k.send(syncRequestFrame(after))
	select {
	case reply := <-k.replies:
		return reply, nil
	case <-time.After(answerWithin):
		k.fail(errSilent)
	case <-k.ctx.Done():
	}
	select {
	case reply := <-k.replies: // it came just before the end
		return reply, nil
	default:
		return nil, context.Cause(k.ctx)
	}
}

// awaitPush returns after a push above position, after d, or when the socket ends.
func (k *socket) awaitPush(position int64, d time.Duration) {
	deadline := time.Now().Add(d)
	for k.pushed.Load() <= position && k.ctx.Err() == nil && time.Now().Before(deadline) {
		k.await(k.signal, time.Until(deadline))
	}
}

// close returns once the connection and its goroutines are gone.
func (k *socket) close() {
	k.fail(errLeft)
	code := websocket.StatusNormalClosure
	if errors.Is(context.Cause(k.ctx), errSilent) {
		code = closeSilent
	}
	abortTimer := time.AfterFunc(closeWithin, k.abort)
	if relay.IsPanic(context.Cause(k.ctx)) {
		_ = k.conn.CloseNow() // sending a close frame could panic too, and leave the connection open
	} else {
		_ = k.conn.Close(code, "") // the close frame is only a courtesy
	}
	abortTimer.Stop()
	k.abort()
	_ = k.workers.Wait() // they report errors through k.fail
}
