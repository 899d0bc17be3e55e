package realtime

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/internal/feed"
	"github.com/surewrite/surewrite/internal/codec"
)

// anyPosition stands for a push whose position is not known.
const anyPosition = math.MaxInt64

// frame is what a message means to the stream. It is empty for one that is skipped.
type frame struct {
	pushed               int64 // the highest position in a live push
	reply                *syncReply
	refusal              *frameFault
	greeting, subscribed bool
}

type frameFault struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	RequestID string `json:"request_id"`
}

type syncReply struct {
	deltas []delta // in order
	head   int64   // anyPosition if none was sent
	behind bool    // the socket no longer has the changes asked for, so the log must be read
}

type delta struct {
	ID       json.RawMessage `json:"id"`
	Action   string          `json:"actionType"`
	Model    string          `json:"modelName"`
	RowID    string          `json:"modelId"`
	Data     json.RawMessage `json:"data"`
	Previous json.RawMessage `json:"previousData"`
	At       time.Time       `json:"createdAt"`
	Actor    struct {
		Kind string `json:"kind"`
		ID   string `json:"id"`
	} `json:"actor"`
	position int64 // ID as a number
}

var ops = map[string]ablo.ChangeOp{
	"I": ablo.ChangeCreate, "U": ablo.ChangeUpdate, "D": ablo.ChangeDelete,
	"A": ablo.ChangeArchive, "V": ablo.ChangeUnarchive, "C": ablo.ChangeVisible,
	"G": ablo.ChangeGroupAdded, "S": ablo.ChangeGroupRemoved,
}

func decodeFrame(message []byte) (frame, error) {
	var envelope struct {
		Type    string          `json:"type"`
		Payload json.RawMessage `json:"payload"`
	}
	if err := codec.Unmarshal(message, &envelope); err != nil {
		return frame{}, err
	}
	switch envelope.Type {
	case "": // an old server pushes a bare delta
		return frame{pushed: highestPushed(message)}, nil
	case "presence_session":
		return frame{greeting: true}, nil
	case "delta":
		return frame{pushed: highestPushed(envelope.Payload)}, nil
	case "sync_response":
		reply, err := decodeReply(envelope.Payload)
		return frame{reply: reply}, err
	case "subscription_ack":
		var ack struct {
			Success bool       `json:"success"`
			Error   frameFault `json:"error"`
		}
		_ = json.Unmarshal(envelope.Payload, &ack) // an ack that cannot be read counts as a refusal
		if !ack.Success {
			return frame{refusal: &ack.Error}, nil
		}
		return frame{subscribed: true}, nil
	}
	return frame{}, nil
}

// highestPushed returns the highest position in a push, or anyPosition if it cannot be read.
func highestPushed(payload []byte) (highest int64) {
	type identified struct {
		ID json.RawMessage `json:"id"`
	}
	var push struct {
		ID     json.RawMessage `json:"id"`
		Deltas []identified    `json:"deltas"`
	}
	if err := codec.Unmarshal(payload, &push); err != nil {
		return anyPosition
	}
	if len(push.Deltas) == 0 {
		push.Deltas = []identified{{push.ID}}
	}
	for _, d := range push.Deltas {
		position, ok := readPosition(d.ID)
		if !ok {
			return anyPosition
		}
		highest = max(highest, position)
	}
	return highest
}

func decodeReply(payload []byte) (*syncReply, error) {
	var wire struct {
		Deltas []delta         `json:"deltas"`
		Head   json.RawMessage `json:"currentSyncId"`
		Behind bool            `json:"requiresBootstrap"`
	}
	if err := codec.Unmarshal(payload, &wire); err != nil {
		var flag struct{ RequiresBootstrap bool } // when it is set the deltas are not used, so they need not be readable
		if flagErr := json.Unmarshal(payload, &flag); flagErr != nil || !flag.RequiresBootstrap {
			return nil, err
		}
		wire.Behind = true
	}
	reply := &syncReply{head: anyPosition, behind: wire.Behind}
	if reply.behind {
		return reply, nil
	}
	if head, ok := readPosition(wire.Head); ok {
		reply.head = head
	}
	reply.deltas = wire.Deltas
	for i := range wire.Deltas {
		d := &wire.Deltas[i]
		position, ok := readPosition(d.ID)
		if !ok || position == 0 {
			return nil, errors.New("a change has no log position")
		}
		if d.Action == "" || d.Model == "" || d.RowID == "" {
			return nil, fmt.Errorf("change %d lacks its action, model or row id", position)
		}
		d.position = position
	}
	slices.SortStableFunc(reply.deltas, func(a, b delta) int { return cmp.Compare(a.position, b.position) })
	return reply, nil
}

// readPosition takes a number, or the decimal string that some servers send.
func readPosition(raw json.RawMessage) (int64, bool) {
	position, err := strconv.ParseInt(string(bytes.Trim(raw, "\" \t\r\n")), 10, 64)
	return position, err == nil && position >= 0
}

// change gives a delta a cursor, and the form that it has in the log.
func (d delta) change() feed.Change {
	change := feed.Change{
		Position: d.position, Op: cmp.Or(ops[d.Action], ablo.ChangeOp(d.Action)),
		Model: d.Model, RowID: d.RowID, At: d.At, Data: feed.PlainData(d.Data), Previous: feed.PlainData(d.Previous),
	}
	if d.Actor.ID != "" {
		change.Actor = d.Actor.Kind + ":" + d.Actor.ID
	}
	change.Cursor = feed.PushedCursor(change.Position, change.Op, change.RowID, change.At)
	return change
}

const pingFrame = `{"type":"ping"}`

func syncRequestFrame(after int64) []byte {
	return fmt.Appendf(nil, `{"type":"sync_request","payload":{"cursor":null,"lastSyncId":%d,"capabilities":["batchedDeltas"],"protocolVersion":1}}`, after)
}

func ackFrame(position int64) []byte {
	return fmt.Appendf(nil, `{"type":"ack","payload":{"lastSyncId":%d}}`, position)
}

func subscriptionFrame(groups []string) []byte {
	list, _ := json.Marshal(groups) // strings always encode
	return fmt.Appendf(nil, `{"type":"update_subscription","payload":{"syncGroups":%s}}`, list)
}
