package campaign

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// The parts of HTTP/2's framing (RFC 9113) that the faults need.
const (
	prefaceBytes     = 24
	frameHeaderBytes = 9

	frameHeaders      = 1
	frameReset        = 3
	frameGoAway       = 7
	frameContinuation = 9
	flagEndHeaders    = 4

	codeNoError       = 0
	codeProtocolError = 1
	codeRefusedStream = 7
)

// streamHeader tells a handler its request's stream id, which net/http keeps to itself.
const streamHeader = "x-stream-id"

// faultyListener ends TLS itself, so that it can add frames to what net/http's server sends.
type faultyListener struct {
	net.Listener
	tls *tls.Config // nil for HTTP/1.1
}

func (l faultyListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &faultyConn{Conn: raw, tcp: raw.(*net.TCPConn)}
	if l.tls != nil {
		conn.Conn = tls.Server(raw, l.tls)
		conn.frames = bufio.NewReader(conn.Conn)
	}
	return conn, nil
}

// faultyConn is the server's end of a connection.
type faultyConn struct {
	net.Conn
	tcp    *net.TCPConn
	silent atomic.Bool // half-open: nothing passes either way, and nothing says so

	frames  *bufio.Reader // nil for HTTP/1.1
	greeted bool
	unread  []byte

	writing sync.Mutex
	unsent  []byte // the start of a frame
	early   []byte // added frames that wait for the server's SETTINGS, which must come first
	opened  bool
}

type faultyConnKey struct{}

func withFaultyConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, faultyConnKey{}, conn)
}

func faultyConnOf(r *http.Request) (conn *faultyConn, stream uint32) {
	id, _ := strconv.ParseUint(r.Header.Get(streamHeader), 10, 31)
	return r.Context().Value(faultyConnKey{}).(*faultyConn), uint32(id)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.read(p); err != nil || !c.silent.Load() {
			return n, err
		}
	}
}

func (c *faultyConn) read(p []byte) (n int, err error) {
	if c.frames == nil {
		return c.Conn.Read(p)
	}
	if len(c.unread) == 0 {
		if c.unread, err = c.nextFrame(); err != nil {
			return 0, err
		}
	}
	n = copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// nextFrame reads the preface or one frame, and adds streamHeader to each request.
func (c *faultyConn) nextFrame() ([]byte, error) {
	size := prefaceBytes
	if c.greeted {
		head, err := c.frames.Peek(frameHeaderBytes)
		if err != nil {
			return nil, err
		}
		size = frameSize(head)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.frames, frame); err != nil {
		return nil, err
	}
	kind, flags, stream := frame[3], frame[4], binary.BigEndian.Uint32(frame[5:])
	if !c.greeted || kind != frameHeaders && kind != frameContinuation || flags&flagEndHeaders == 0 {
		c.greeted = true
		return frame, nil
	}
	// A literal field that is not indexed leaves HPACK's table as the client knows it.
	id := strconv.Itoa(int(stream))
	block := append(append(frame[frameHeaderBytes:], 0, byte(len(streamHeader))), streamHeader...)
	return newFrame(kind, flags, stream, append(append(block, byte(len(id))), id...)), nil
}

// Write sends only whole frames, so that an added one never lands inside another.
func (c *faultyConn) Write(p []byte) (int, error) {
	if c.frames == nil {
		return len(p), c.send(p)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	c.unsent = append(c.unsent, p...)
	whole := 0
	for rest := c.unsent; len(rest) >= frameHeaderBytes && len(rest) >= frameSize(rest); rest = c.unsent[whole:] {
		whole += frameSize(rest)
	}
	if whole == 0 {
		return len(p), nil
	}
	err := c.send(slices.Concat(c.unsent[:whole], c.early))
	c.unsent, c.early, c.opened = append(c.unsent[:0], c.unsent[whole:]...), nil, true
	return len(p), err
}

func (c *faultyConn) add(frame []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.opened {
		_ = c.send(frame)
	} else {
		c.early = append(c.early, frame...)
	}
}

func (c *faultyConn) send(p []byte) (err error) {
	if !c.silent.Load() {
		_, err = c.Conn.Write(p)
	}
	return err
}

// reset ends the connection with a TCP RST.
func (c *faultyConn) reset() {
	_ = c.tcp.SetLinger(0)
	_ = c.tcp.Close()
}

func (c *faultyConn) resetStream(stream, code uint32) {
	c.add(newFrame(frameReset, 0, stream, binary.BigEndian.AppendUint32(nil, code)))
}

func (c *faultyConn) goAway(lastStream uint32) {
	c.add(newFrame(frameGoAway, 0, 0, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, lastStream), codeNoError)))
}

func frameSize(head []byte) int { return frameHeaderBytes + int(binary.BigEndian.Uint32(head)>>8) }

func newFrame(kind, flags byte, stream uint32, payload []byte) []byte {
	head := append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))<<8|uint32(kind)), flags)
	return append(binary.BigEndian.AppendUint32(head, stream), payload...)
}
