package realtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/realtime"
)

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestUpgradeAndLiteralDelta(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil, socket(t, func(p peer) {
			got := p.upgrade.URL.RawQuery + " " + p.upgrade.Header.Get("Sec-WebSocket-Protocol") + p.upgrade.Header.Get("Authorization")
			if want := "cursor=&deliveryPartition=2-8&kind=agent&syncGroups=org%3Ao1&syncGroups=team%3At%261 ablo.bearer." + token + ",ablo.sync.v1"; got != want {
				t.Errorf("upgrade %s, want %s", got, want)
			}
			p.expectRequest(500)
			p.send(`{"type":"presence_session","payload":[1]}`, `{"type":"ping"}`,
				`{"type":"sync_response","payload":{"deltas":[{"id":"507","actionType":"U","modelName":"Invoice","modelId":"inv_1","new":1,
				"data":"{\"paid\":true}","previousData":null,"actor":{"kind":"agent","id":"billing"},"createdAt":"2026-08-19T12:00:00.000Z"}]}}`)
			if code := p.drain(); code != websocket.StatusNormalClosure {
				t.Errorf("closed with %v", code)
			}
		}))
		want := ablo.Change{
			Position: 507, Cursor: "507.0~P507.28c46ff2.1787140800000000.00000000", Op: ablo.ChangeUpdate, Model: "Invoice", RowID: "inv_1", Actor: "agent:billing",
			Data: json.RawMessage(`{"paid":true}`), At: time.Date(2026, 8, 19, 12, 0, 0, 0, time.UTC),
		}
		for got, err := range realtime.Changes(t.Context(), client, ablo.AfterCursor("500.3\n")) {
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v", got, err)
			}
			break
		}
	})
}

func TestPushIsOnlyASignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil, socket(t, func(p peer) {
			p.expectRequest(5)
			p.send(reply(9, 5, 7, 7))
			p.expect(`{"type":"ack","payload":{"lastSyncId":9}}`)
			p.expectRequest(9)
			p.send(reply())
			for _, push := range []string{`{"type":"delta","payload":` + delta(15) + `}`, `{"type":"delta","payload":{"deltas":[` + delta(17) + `]}}`, delta(20)} {
				p.send(push)
				p.expectRequest(9) // the push did not move the position
				p.send(reply())
			}
			synctest.Wait()
			p.send(delta(20)) // a position that is pushed twice may mean a restore
			p.expectRequest(9)
			p.send(reply(15, 17, 20))
			p.resend(9)
			p.drain()
		}))
		began := time.Now()
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.AfterPosition(5)), 7, 9, 15, 17, 20)
		if took := time.Since(began); took != 0 {
			t.Errorf("pushes were followed after %v", took)
		}
	})
}

func TestHeadIsAdoptedAndInvalidAckReconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil, socket(t, func(p peer) {
			p.expectRequest(0)
			p.send(`{"type":"sync_response","payload":{"currentSyncId":40,"deltas":[]}}`)
			p.expectRequest(40)
			p.send(reply(41))
			p.expect(`{"type":"ack","payload":{"lastSyncId":41}}`)
			_ = p.Close(1008, "invalid_ack")
		}), socket(t, func(p peer) {
			p.expectRequest(41)
			p.send(reply(42))
			p.resend(41)
			p.expectRequest(42)
			p.send(reply(43))
			p.drain()
		}))
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 41, 42, 43)
	})
}

func TestChangeMadeDuringTheCheckForARestoreComesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil, socket(t, func(p peer) { p.expectRequest(0); p.send(reply(1)) }), socket(t, func(p peer) {
			p.expectRequest(1)
			p.send(reply())
			p.expectRequest(0)
			p.send(reply(1, 2))
			checked := time.Now()
			p.expectRequest(1)
			if late := time.Since(checked); late != 0 {
				t.Errorf("asked %v late", late)
			}
			p.send(reply(2))
			p.drain()
		}))
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1, 2)
	})
}

func TestRequestsAreFewAndLostPushesFound(t *testing.T) {
	for name, c := range map[string]struct {
		pushEvery, span time.Duration
		most            int
	}{"quiet": {0, 20 * time.Second, 12}, "storm": {time.Millisecond, time.Second, 62}} {
		bubble(t, name, func(t *testing.T) {
			began := time.Now()
			client, _ := scripted(t, nil, socket(t, func(p peer) {
				go func() {
					for c.pushEvery > 0 && time.Since(began) < c.span {
						p.send(delta(1))
						time.Sleep(c.pushEvery)
					}
				}()
				requests := 0
				for p.expectRequest(0); time.Since(began) < c.span; p.expectRequest(0) {
					requests++
					p.send(reply())
				}
				if late := time.Since(began) - c.span; requests > c.most || late > 5*time.Second {
					t.Errorf("%d requests, and the next %v late", requests, late)
				}
				p.send(reply(1))
				p.drain()
			}))
			wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1)
		})
	}
}

func TestFinalFailures(t *testing.T) {
	status := func(status int, body string) func(*testing.T) http.HandlerFunc {
		return func(*testing.T) http.HandlerFunc { return answer(status, body) }
	}
	closed := func(code websocket.StatusCode, reason string) func(*testing.T) http.HandlerFunc {
		return func(t *testing.T) http.HandlerFunc { return closing(t, code, reason) }
	}
	sent := func(frame string) func(*testing.T) http.HandlerFunc {
		return func(t *testing.T) http.HandlerFunc { return serving(t, 0, frame) }
	}
	for want, upgrade := range map[string]func(*testing.T) http.HandlerFunc{
		"apikey_revoked:":               closed(4001, "apikey_revoked"),
		"apikey_expired:":               closed(4001, "credential_expired"),
		`4003 "no [redacted]"`:          closed(4003, "no "+token[:20]),
		"socket_refused:":               closed(1008, ""),
		"protocol_version_unsupported:": closed(4010, "protocol_version_unsupported"),
		"apikey_expired (HTTP 401)":     status(401, `{"code":"apikey_expired"}`),
		"(HTTP 403): bad [redacted]":    status(403, "bad "+token),
		"apikey_revoked (HTTP 503)":     status(503, `{"message":"`+strings.Repeat("long ", 300)+`","code":"apikey_revoked"}`),
		"(HTTP 426)":                    status(426, ""),
		"(HTTP 200)":                    status(200, "<html>"),
		"redirects are not followed":    status(307, ""),
		"unreadable frame":              sent(`<html>`),
		"change 2 lacks":                sent(`{"type":"sync_response","payload":{"deltas":[` + delta(1) + `,{"id":2}]}}`),
		"no log position":               sent(`{"type":"sync_response","payload":{"deltas":[{"id":1.5}]}}`),
	} {
		bubble(t, want, func(t *testing.T) {
			client, _ := scripted(t, nil, upgrade(t))
			got, err := positions(realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1)
			if len(got) > 0 || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, %v", got, err)
			}
			e, refused := errors.AsType[*ablo.Error](err)
			if refused == strings.Contains(err.Error(), "unreadable") || strings.Contains(fmt.Sprintf("%v %#v", err, e), token[:12]) {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestReconnectsWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, log := scripted(t, nil,
			answer(503, "echo "+token), answer(429, `{"code":"connection_limit_exceeded"}`), closing(t, 1000, token),
			socket(t, func(p peer) { p.expectRequest(0); p.send(reply(1)) }),
			serving(t, 1), // never answers
			socket(t, func(p peer) { p.expectRequest(1); p.send(reply(1, 2)); p.resend(1); p.drain() }))
		began := time.Now()
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1, 2)
		// 1+2+4, then 1 after a reply, 30 of silence, and 2.
		if took := time.Since(began).Seconds(); took < 38.5 || took > 42.5 {
			t.Errorf("took %v s", took)
		}
		if text := log.String(); strings.Count(text, "outage") != 5 || strings.Contains(text, token) {
			t.Errorf("log: %s", text)
		}
	})
}

func TestKeepAliveBehindASlowConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil, socket(t, func(p peer) {
			p.expectRequest(0)
			p.send(reply(1))
			for range 3 {
				p.send(delta(2), reply(3), reply(3))
				p.expect(`{"type":"ping"}`)
				p.send(`{"type":"pong"}`)
			}
			p.expect(`{"type":"ping"}`)
			if code := p.drain(); code != 4000 {
				t.Errorf("closed with %v", code)
			}
		}), socket(t, func(p peer) { p.expectRequest(1); p.send(reply(2)); p.resend(1); p.drain() }))
		var got []int64
		for change, err := range realtime.Changes(t.Context(), client, ablo.FromBeginning()) {
			if err != nil {
				t.Fatal(err)
			}
			if got = append(got, change.Position); len(got) == 2 {
				break
			}
			time.Sleep(140 * time.Second)
		}
		if fmt.Sprint(got) != "[1 2]" {
			t.Errorf("got %v", got)
		}
	})
}

func TestTooFarBehind(t *testing.T) {
	const behind = `{"type":"sync_response","payload":{"requiresBootstrap":true,"deltas":[{"id":99,"createdAt":0}]}}`
	log := func() *http.ServeMux {
		mux := http.NewServeMux()
		mux.Handle("GET /api/v1/logs", answer(200, `{"data":[{"id":4,"op":"create"},{"id":6,"op":"create"}],"has_more":false}`))
		return mux
	}
	bubble(t, "reads the log", func(t *testing.T) {
		client, _ := scripted(t, log(), socket(t, func(p peer) {
			p.expectRequest(4)
			p.send(behind)
			p.expectRequest(6) // and no ack, since the socket did not deliver it
			p.send(reply(8))
			p.drain()
		}))
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.AfterPosition(4)), 6, 8)
	})
	bubble(t, "for one frame", func(t *testing.T) {
		client, _ := scripted(t, log(), serving(t, 4, reply(5, 6, 7, 8, 9, 10)), serving(t, 6, reply(8)))
		client, _ = client.With(ablo.WithMaxReplyBytes(300))
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.AfterPosition(4)), 6, 8)
	})
	for code, frame := range map[string]string{
		realtime.CodeTooFarBehind:    behind,
		realtime.CodeUnknownPosition: `{"type":"sync_response","payload":{"currentSyncId":3}}`,
		"forbidden":                  `{"type":"subscription_ack","payload":{"success":false,"error":{"code":"forbidden"}}}`,
	} {
		bubble(t, code, func(t *testing.T) {
			client, _ := scripted(t, log(), socket(t, func(p peer) {
				if got := p.upgrade.URL.Query()["syncGroups"]; fmt.Sprint(got) != "[task:1]" {
					t.Errorf("groups %v", got)
				}
				p.expect(`{"type":"update_subscription","payload":{"syncGroups":["task:1"]}}`)
				if code != "forbidden" {
					p.send(`{"type":"subscription_ack","payload":{"success":true}}`)
					p.expectRequest(4)
				}
				p.send(frame)
				p.drain()
			}))
			_, err := positions(realtime.Changes(t.Context(), client, ablo.AfterPosition(4), realtime.Groups("task:1")), 1)
			if e, ok := errors.AsType[*ablo.Error](err); !ok || e.Code != code {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestRefusedBeforeConnecting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := scripted(t, nil)
		exclusive, _ := client.With(ablo.WithExclusiveKey())
		ctx, start := t.Context(), ablo.FromBeginning()
		ended, cancel := context.WithCancel(ctx)
		cancel()
		for want, changes := range map[string]func(func(ablo.Change, error) bool){
			"could release them": realtime.Changes(ctx, exclusive, start),
			"no log position":    realtime.Changes(ctx, client, ablo.AfterCursor("abc")),
			"no sync group":      realtime.Changes(ctx, client, start, realtime.Groups()),
			"limit is 5000":      realtime.Changes(ctx, client, start, realtime.Groups(make([]string, 5001)...)),
			`"Task:1" is not`:    realtime.Changes(ctx, client, start, realtime.Groups("Task:1")),
			`"task:1\n" is not`:  realtime.Changes(ctx, client, start, realtime.Groups("task:1\n")),
			"context canceled":   realtime.Changes(ended, client, start),
		} {
			if _, err := positions(changes, 1); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func TestTokensThatExpireAtOnceAreRenewedWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened := make(chan time.Time, 6)
		expiring := socket(t, func(p peer) {
			opened <- time.Now()
			p.expectRequest(0)
			p.send(reply())
			_ = p.Close(4001, "credential_expired")
		})
		client, _ := scripted(t, nil, expiring, expiring, expiring, expiring, expiring, expiring, serving(t, 0, reply(1)))
		issued := 0
		client, err := client.With(ablo.WithCredentialSource(func(context.Context) (string, time.Time, error) {
			issued++
			return fmt.Sprint(token, issued), time.Time{}, nil
		}))
		if err != nil {
			t.Fatal(err)
		}
		wantPositions(t, realtime.Changes(t.Context(), client, ablo.FromBeginning()), 1)
		close(opened)
		var gaps []time.Duration
		last := <-opened
		for at := range opened {
			gaps, last = append(gaps, at.Sub(last)), at
		}
		if len(gaps) != 5 || gaps[0] > 0 || gaps[1] < 800*time.Millisecond || gaps[4] < 6*time.Second {
			t.Errorf("the sockets were %v apart, want no wait and then waits that double from a second", gaps)
		}
	})
}
