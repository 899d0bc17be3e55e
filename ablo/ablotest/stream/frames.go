package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/google/uuid"

	"github.com/surewrite/surewrite/ablo/ablotest/internal/tap"
)

const (
	maxGroups, maxLegacyGroups = 5000, 200
	maxPushBatch               = 100
)

var groupName = regexp.MustCompile(`(?s)^(default|[a-z][a-z0-9_]*:.+)$`)

type object = map[string]any

type request struct {
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
}

type frame struct {
	Type    string `json:"type"`
	Payload any    `json:"payload,omitempty"`
}

// speak sends every data frame: pushes as the log grows, and answers in the order asked.
func (k *socket) speak(requests <-chan request) {
	if !k.server.tap.Legacy() && !k.send("presence_session", object{"presenceSessionId": uuid.NewString(), "resumed": false}) {
		return
	}
	for {
		page, ok := k.read(k.pushed, maxPushBatch)
		if !ok {
			return
		}
		k.pushed = page.Through
		if !k.push(page.Deltas) {
			return
		}
		var more <-chan time.Time
		if page.Through < page.Head {
			now := make(chan time.Time) // timers that are due at once can crash the race detector in synctest
			close(now)
			more = now
		} else if !page.Due.IsZero() {
			more = time.After(time.Until(page.Due))
		}
		select {
		case r := <-requests:
			if !k.answer(r) {
				return
			}
		case <-page.Grown:
		case <-more:
		case <-k.life.Done():
			return
		}
	}
}

// read cuts the socket if the log was restored. Guess: no connection outlives a restore.
func (k *socket) read(after int64, limit int) (page tap.Page, ok bool) {
	page = k.session.Read(after, limit, k.groups)
	if page.Restores != k.restores {
		k.drop()
		return page, false
	}
	return page, true
}

func (k *socket) noteDelivered(deltas []tap.Delta) {
	if len(deltas) > 0 {
		k.delivered = max(k.delivered, deltas[len(deltas)-1].Position())
	}
}

// send writes a frame. It and its callers report false once the connection has failed.
func (k *socket) send(kind string, payload any) bool {
	return wsjson.Write(context.Background(), k.conn, frame{kind, payload}) == nil // run unblocks this by closing the connection
}

// Guess: pushes are in order, start when the socket opens, and are batched when several are ready.
func (k *socket) push(deltas []tap.Delta) bool {
	if len(deltas) == 0 || k.server.losesPush() {
		return true
	}
	k.noteDelivered(deltas)
	if len(deltas) == 1 {
		return k.send("delta", deltas[0])
	}
	return k.send("delta", object{"deltas": deltas})
}

// Guess: an unknown type gets no answer.
func (k *socket) answer(r request) bool {
	switch r.Type {
	case "ping":
		return k.send("pong", nil)
	case "ack":
		return k.checkAck(r.Payload)
	case "sync_request":
		return k.catchUp(r.Payload)
	case "update_subscription":
		return k.subscribe(r.Payload)
	}
	return true
}

// Guess: an ack is refused if it is above every change sent on this socket, and otherwise changes nothing.
func (k *socket) checkAck(payload json.RawMessage) bool {
	var ack struct {
		LastSyncID int64 `json:"lastSyncId"`
	}
	if k.server.tap.Legacy() || json.Unmarshal(payload, &ack) != nil || ack.LastSyncID <= k.delivered {
		return true
	}
	k.close(websocket.StatusPolicyViolation, "invalid_ack")
	return false
}

// Guess: lastSyncId alone decides what is sent, and changes of every group count as being behind.
func (k *socket) catchUp(payload json.RawMessage) bool {
	asked := struct {
		LastSyncID      int64 `json:"lastSyncId"`
		ProtocolVersion int   `json:"protocolVersion"`
	}{ProtocolVersion: 1}
	if json.Unmarshal(payload, &asked) != nil {
		return true
	}
	if asked.ProtocolVersion != 1 {
		k.close(statusWrongVersion, "protocol_version_unsupported")
		return false
	}
	page, ok := k.read(asked.LastSyncID, k.server.pageSize)
	if !ok {
		return false
	}
	reply := object{"currentSyncId": page.Head, "deltas": page.Deltas}
	if page.Dropped || page.Behind > k.server.maxBehind {
		reply["deltas"], reply["requiresBootstrap"] = []tap.Delta{}, true
		reply["bootstrapHint"] = object{"reason": "too_far_behind", "totalDeltaCount": page.Behind}
	} else {
		k.noteDelivered(page.Deltas)
	}
	return k.send("sync_response", reply)
}

func (k *socket) subscribe(payload json.RawMessage) bool {
	refusal := k.replaceGroups(payload)
	inForce := slices.AppendSeq([]string{}, maps.Keys(k.groups))
	slices.Sort(inForce)
	reply := object{"success": refusal == nil, "syncGroups": inForce}
	if refusal != nil {
		reply["error"] = refusal
	}
	return k.send("subscription_ack", reply)
}

// replaceGroups takes the whole set or returns an error. Guess: the code for a group that is not allowed.
func (k *socket) replaceGroups(payload json.RawMessage) object {
	var asked struct {
		SyncGroups []string `json:"syncGroups"`
	}
	limit := maxGroups
	if k.server.tap.Legacy() {
		limit = maxLegacyGroups
	}
	if json.Unmarshal(payload, &asked) != nil || asked.SyncGroups == nil || len(asked.SyncGroups) > limit {
		return object{"code": "malformed_subscription", "message": fmt.Sprintf("syncGroups is not a list of up to %d groups.", limit)}
	}
	groups := map[string]bool{}
	for _, group := range asked.SyncGroups {
		if !groupName.MatchString(group) {
			return object{"code": "malformed_subscription", "message": "A group is not a kind, a colon and an id: " + group}
		}
		if !k.session.Allows(group) {
			return object{"code": "capability_scope_denied", "message": "The key does not grant the group " + group}
		}
		groups[group] = true
	}
	k.groups = groups
	return nil
}
