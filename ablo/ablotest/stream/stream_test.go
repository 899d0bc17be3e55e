package stream_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
)

const everything = "kind=agent&syncGroups=org:org_ablotest"

// rig is a simulator with a stream, and the way to reach it.
type rig struct {
	*testing.T
	*stream.Server
	sim    *ablotest.Server
	client *http.Client
	base   string
}

func newRig(t *testing.T, sim *ablotest.Server, opts ...stream.Option) rig {
	live := stream.New(sim, opts...)
	return rig{t, live, sim, &http.Client{Transport: live}, ablotest.BaseURL}
}

func inBubble(t *testing.T, test func(rig), opts ...stream.Option) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, ablotest.New(), opts...)) })
}

func (r rig) call(key, method, path, body string) (reply map[string]any) {
	r.Helper()
	req, _ := http.NewRequestWithContext(r.Context(), method, r.base+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := r.client.Do(req)
	if err != nil {
		r.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil || resp.StatusCode > 299 {
		r.Fatalf("%s %s: %d %v %v", method, path, resp.StatusCode, reply, err)
	}
	return reply
}

// mint returns a key that lives for 100 seconds. members are added to the request.
func (r rig) mint(members string) string {
	return r.call(ablotest.APIKey, "POST", "/api/v1/capabilities", `{"participantKind":"agent","wideScope":true,"ttlSeconds":100`+members+`}`)["token"].(string)
}

func (r rig) seed(ids ...string) {
	for _, id := range ids {
		r.sim.Seed("tasks", map[string]any{"id": id})
	}
}

// dial returns the socket, or else the status and code of the refusal.
func (r rig) dial(query string, protocols ...string) (*websocket.Conn, string) {
	conn, resp, err := websocket.Dial(r.Context(), r.base+"/api/sync/ws?cursor=&"+query, &websocket.DialOptions{HTTPClient: r.client, Subprotocols: protocols}) //nolint:bodyclose // Dial closes it
	switch {
	case err == nil:
		r.Cleanup(func() { _ = conn.CloseNow() })
		conn.SetReadLimit(-1)
		return conn, ""
	case resp == nil:
		return nil, "lost"
	}
	var envelope struct{ Code string }
	_ = json.NewDecoder(resp.Body).Decode(&envelope)
	return nil, fmt.Sprint(resp.StatusCode, " ", envelope.Code)
}

type peer struct {
	*testing.T
	*websocket.Conn
}

func (r rig) open(token, query string) peer {
	r.Helper()
	conn, refusal := r.dial(query, "ablo.bearer."+token, "ablo.sync.v1")
	if conn == nil {
		r.Fatal(refusal)
	}
	equal(r.T, conn.Subprotocol(), "ablo.sync.v1")
	p := peer{r.T, conn}
	p.next("presence_session")
	return p
}

type frame struct {
	Type    string
	Payload struct {
		ID, CurrentSyncID          int
		ActionType, ModelID        string
		Data, BootstrapHint        map[string]any
		Deltas                     []struct{ ID int }
		SyncGroups                 []string
		Success, RequiresBootstrap bool
		Error                      struct{ Code string }
	}
}

func (f frame) ids() (ids []int) {
	if f.Payload.ID > 0 {
		return []int{f.Payload.ID}
	}
	for _, d := range f.Payload.Deltas {
		ids = append(ids, d.ID)
	}
	return ids
}

func (p peer) send(text string) {
	p.Helper()
	if err := p.Write(p.Context(), websocket.MessageText, []byte(text)); err != nil {
		p.Fatal(err)
	}
}

func (p peer) next(kind string) (f frame) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), 20*time.Second)
	defer cancel()
	if err := wsjson.Read(ctx, p.Conn, &f); err != nil || f.Type != kind {
		p.Fatalf("got %+v, %v; want a %s", f, err, kind)
	}
	return f
}

func (p peer) sync(after int) frame {
	p.Helper()
	p.send(fmt.Sprintf(`{"type":"sync_request","payload":{"cursor":null,"lastSyncId":%d}}`, after))
	return p.next("sync_response")
}

// end waits for the socket to close, and says how it did.
func (p peer) end() string {
	_, data, err := p.Read(p.Context())
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return fmt.Sprint(int(closed.Code), " ", closed.Reason)
	}
	if err != nil {
		return "cut"
	}
	return string(data)
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCatchUpComesInPagesUntilTooFarBehind(t *testing.T) {
	inBubble(t, func(r rig) {
		r.seed("a", "b", "c", "d")
		p := r.open(r.mint(""), everything)
		far := p.sync(0).Payload
		equal(r.T, []any{far.RequiresBootstrap, far.BootstrapHint, far.Deltas}, "[true map[reason:too_far_behind totalDeltaCount:4] []]")
		for after, want := range map[int]string{1: "[[2 3] 4]", 3: "[[4] 4]", 4: "[[] 4]", 99: "[[] 4]"} {
			f := p.sync(after)
			equal(r.T, []any{f.ids(), f.Payload.CurrentSyncID}, want)
		}
	}, stream.WithPageSize(2), stream.WithMaxBehind(3))
}

func TestPushesComeInBothShapesOnceConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, ablotest.New(ablotest.WithConfirmationLag(time.Second)))
		p, start := r.open(r.mint(""), everything), time.Now()
		r.seed("a")
		one := p.next("delta").Payload
		equal(t, []any{one.ID, one.ActionType, one.ModelID, one.Data, one.SyncGroups}, "[1 I a map[id:a] [org:org_ablotest tasks:a]]")
		r.call(ablotest.APIKey, "POST", "/api/v1/commits", `{"operations":[{"action":"create","model":"tasks"},{"action":"delete","model":"tasks","id":"a"}]}`)
		equal(t, p.next("delta").Payload.Deltas, "[{2} {3}]")
		equal(t, time.Since(start), "1s")
	})
}

func TestLostPushesAndUnreadableFramesLeaveTheSocketHealthy(t *testing.T) {
	inBubble(t, func(r rig) {
		p := r.open(r.mint(""), everything)
		r.LosePushes(1)
		r.seed("a")
		for _, text := range []string{`{`, `{"type":"novel"}`, `{"type":"sync_request","payload":7}`, `{"type":"ack","payload":{"lastSyncId":0}}`, `{"type":"ping"}`} {
			p.send(text)
		}
		p.next("pong")
		equal(r.T, p.sync(0).ids(), "[1]")
		r.LosePushes(0)
		r.seed("b")
		equal(r.T, p.next("delta").ids(), "[2]")
	})
}

func TestGroupsAndGrantsNarrowWhatIsSent(t *testing.T) {
	inBubble(t, func(r rig) {
		r.seed("a", "b")
		wide, narrow := r.mint(""), r.mint(`,"syncGroups":["tasks:a"]`)
		equal(r.T, r.open(wide, "kind=agent").sync(0).ids(), "[]")
		equal(r.T, r.open(wide, "kind=agent&syncGroups=tasks:b").sync(0).ids(), "[2]")
		equal(r.T, r.open(r.mint(`,"operations":["notes.read"]`), everything).sync(0).ids(), "[]")
		p := r.open(narrow, everything+"&syncGroups=tasks:a&syncGroups=tasks:b")
		equal(r.T, p.sync(0).ids(), "[1]")
		r.seed("b", "a")
		equal(r.T, p.next("delta").ids(), "[4]")
		for _, step := range [][2]string{
			{`["default","tasks:b"]`, "[false [tasks:a] capability_scope_denied]"},
			{`["Tasks"]`, "[false [tasks:a] malformed_subscription]"},
			{`[` + strings.Repeat(`"default",`, 5000) + `"default"]`, "[false [tasks:a] malformed_subscription]"},
			{`["default"]`, "[true [default] ]"},
		} {
			p.send(`{"type":"update_subscription","payload":{"syncGroups":` + step[0] + `}}`)
			ack := p.next("subscription_ack").Payload
			equal(r.T, []any{ack.Success, ack.SyncGroups, ack.Error.Code}, step[1])
		}
		equal(r.T, p.sync(0).ids(), "[]")
	})
}

func TestABranchStreamsItsOwnLog(t *testing.T) {
	inBubble(t, func(r rig) {
		r.seed("a", "b")
		const hosted = `{"slug":"dev","kind":"test","storage":"hosted","expires_at":"2000-01-01T01:00:00Z"}`
		id := r.call(ablotest.ManagementKey, "POST", "/api/v1/branches", hosted)["id"].(string)
		key := r.call(ablotest.ManagementKey, "POST", "/api/v1/branches/"+id+"/credentials", "")["api_key"].(string)
		token := r.call(key, "POST", "/api/v1/capabilities", `{"participantKind":"agent","participantId":"w","wideScope":true,"ttlSeconds":9}`)["token"].(string)
		who := r.call(token, "GET", "/api/auth/identity", "")
		equal(r.T, []any{who["participantKind"], who["participantId"], who["syncGroups"], who["branchId"]}, "[agent w [org:org_ablotest agent:w] "+id+"]")
		p := r.open(token, everything)
		r.call(key, "POST", "/api/v1/commits", `{"operations":[{"action":"create","model":"tasks","id":"z"}]}`)
		equal(r.T, p.next("delta").Payload.ModelID, "z")
		equal(r.T, p.sync(0).ids(), "[1]")
	})
}

func overBothTransports(t *testing.T, test func(rig)) {
	t.Run("pipe", func(t *testing.T) { inBubble(t, test) })
	t.Run("loopback", func(t *testing.T) {
		r := newRig(t, ablotest.New())
		server := httptest.NewServer(r.Server)
		defer server.Close()
		r.client, r.base = server.Client(), server.URL
		test(r)
	})
}

func TestUpgradeRefusals(t *testing.T) {
	overBothTransports(t, func(r rig) {
		token := r.mint("")
		refused := func(want, query string, protocols ...string) {
			r.Helper()
			_, got := r.dial(query, protocols...)
			equal(r.T, got, want)
		}
		offer := []string{"ablo.bearer." + token, "ablo.sync.v1"}
		refused("401 auth_no_credentials", everything, "ablo.sync.v1")
		refused("401 apikey_invalid", everything, "ablo.bearer."+ablotest.APIKey, "ablo.sync.v1")
		refused("401 apikey_invalid", "", offer...)
		refused("400 invalid_request", everything, offer[0])
		refused("503 delivery_partition_mismatch", everything+"&deliveryPartition=2-8", offer...)
		refused("414 invalid_request", everything+strings.Repeat("&syncGroups=tasks:a", 110), offer...)
		r.sim.Inject(ablotest.Fault{Route: "GET /api/sync/ws", Status: 429, Code: "connection_limit_exceeded", Times: 1})
		refused("429 connection_limit_exceeded", everything, offer...)
		r.ExpireTokens()
		refused("401 apikey_expired", everything, offer...)
		r.sim.Inject(ablotest.Fault{LoseReply: true})
		refused("lost", everything, offer...)
		r.sim.ClearFaults()
		r.client, r.base = &http.Client{Transport: r.sim}, ablotest.BaseURL
		refused("401 auth_no_credentials", everything, offer...)
		equal(r.T, r.Sockets(), "0")
		equal(r.T, strings.Contains(fmt.Sprint(r.sim.Requests()), token), "false")
	})
}

func TestWaysToEnd(t *testing.T) {
	overBothTransports(t, func(r rig) {
		for want, end := range map[string]func(peer){
			"cut":                     func(peer) { r.DropSockets(); equal(r.T, r.Sockets(), "0") },
			"4003 forbidden":          func(peer) { r.CloseSockets(4003, "forbidden") },
			"4001 credential_expired": func(peer) { r.ExpireTokens() },
			"1008 invalid_ack":        func(p peer) { p.send(`{"type":"ack","payload":{"lastSyncId":99}}`) },
			"4010 protocol_version_unsupported": func(p peer) {
				p.send(`{"type":"sync_request","payload":{"lastSyncId":0,"protocolVersion":9}}`)
			},
		} {
			p := r.open(r.mint(""), everything)
			r.seed("a")
			p.next("delta")
			end(p)
			equal(r.T, p.end(), want)
		}
	})
}

func TestADeltaHasTheTypenameAndEveryMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, ablotest.New(ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task"})))
		p := r.open(r.mint(""), everything)
		r.seed("a")
		push := p.end()
		for _, member := range []string{`"modelName":"Task"`, `"createdBy":"ablotest"`, `"onBehalfOf":null`, `"capabilityId":null`, `"confirmationState":null`} {
			if !strings.Contains(push, member) {
				t.Errorf("%s lacks %s", push, member)
			}
		}
	})
}

func TestKeepAliveNoticesExpiry(t *testing.T) {
	inBubble(t, func(r rig) {
		start := time.Now()
		equal(r.T, r.open(r.mint(""), everything).end(), "4001 credential_expired")
		equal(r.T, time.Since(start), "2m0s")
	})
}

func TestAStalledPeerHoldsUpNoWriteAndIsDropped(t *testing.T) {
	inBubble(t, func(r rig) {
		slow, start := r.open(r.mint(""), everything), time.Now()
		r.open(r.mint(""), everything) // never reads
		r.seed(slices.Repeat([]string{"a"}, 1000)...)
		equal(r.T, time.Since(start), "0s")
		for last := 0; last < 1000; {
			for _, id := range slow.next("delta").ids() {
				if last++; id != last {
					r.Fatalf("got change %d, want %d", id, last)
				}
			}
		}
		slow.CloseRead(r.Context()) // answers pings
		time.Sleep(29 * time.Second)
		equal(r.T, r.Sockets(), "2")
		time.Sleep(12 * time.Second)
		equal(r.T, r.Sockets(), "1")
	})
}

func TestTheLastSocketTakesItsParticipantsClaims(t *testing.T) {
	inBubble(t, func(r rig) {
		mine, theirs := r.mint(`,"participantId":"me"`), r.mint(`,"participantId":"them"`)
		for _, claim := range [][2]string{{mine, "a"}, {theirs, "a"}, {theirs, "b"}, {mine, "b"}} {
			r.call(claim[0], "POST", "/api/v1/models/tasks/"+claim[1]+"/claim", `{"queue":true}`)
		}
		first, second := r.open(mine, everything), r.open(r.mint(`,"participantId":"me"`), everything)
		closing := func(p peer) []any {
			_ = p.Close(websocket.StatusNormalClosure, "")
			synctest.Wait()
			return []any{r.sim.Holders("tasks", "a")[0].Participant, len(r.sim.AllWaiters()), r.Sockets()}
		}
		equal(r.T, closing(first), "[agent:me 2 1]")
		equal(r.T, closing(second), "[agent:them 0 0]")
	})
}
