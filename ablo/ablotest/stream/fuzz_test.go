package stream_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/coder/websocket"
)

// FuzzClientFrame wants a pong after any frame, or else a close with a code.
func FuzzClientFrame(f *testing.F) {
	f.Add(`{"type":"sync_request","payload":{"lastSyncId":-1,"protocolVersion":1}}`)
	f.Add(`{"type":"sync_request","payload":{"lastSyncId":9223372036854775807}}`)
	f.Add(`{"type":"update_subscription","payload":{"syncGroups":["default","a:b"]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		inBubble(t, func(r rig) {
			r.seed("a", "b")
			p := r.open(r.mint(""), everything)
			p.send(text)
			go func() { _ = p.Write(context.Background(), websocket.MessageText, []byte(`{"type":"ping"}`)) }()
			for got := (frame{}); got.Type != "pong"; {
				_, data, err := p.Read(r.Context())
				if websocket.CloseStatus(err) > 0 {
					return
				}
				if err != nil || json.Unmarshal(data, &got) != nil {
					r.Fatalf("got %q, %v", data, err)
				}
			}
		})
	})
}
