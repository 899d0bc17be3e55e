package ablotest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// rivals runs a test in a bubble, with three participants of one simulator.
func rivals(t *testing.T, test func(t *testing.T, a, b, c wire), opts ...ablotest.Option) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, opts...)
		test(t, w.as("sk_a"), w.as("sk_b"), w.as("sk_c"))
	})
}

func (w wire) post(path, body string) reply { return w.send("POST", path, "", body) }
func (w wire) claim(body string) reply      { return w.post(task+"/claim", body) }
func (w wire) beat(id, body string) reply   { return w.post("/claims/"+id+"/heartbeat", body) }
func (w wire) release(id string) reply      { return w.send("DELETE", "/claims/"+id, "", "") }

// standing lists the ids of t1's holders, then of its waiters.
func (w wire) standing() string {
	var ids [2][]string
	for i, claims := range [][]ablotest.Claim{w.Holders("tasks", "t1"), w.Waiters("tasks", "t1")} {
		for _, c := range claims {
			ids[i] = append(ids[i], c.ID)
		}
	}
	return fmt.Sprint(ids[0], ids[1])
}

func expiresIn(d time.Duration) string {
	return fmt.Sprint("expiresAt=", float64(time.Now().Add(d).UnixMilli()))
}

func TestLineIsFirstComeFirstServed(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, c wire) {
		a.claim(`{"claimId":"A","reason":"r","snapshot":true}`).
			has(201, "status=active", "fenceToken=1", expiresIn(time.Minute), "claim.description=r", "snapshot.data.status=todo", "snapshot.readAt=1")
		b.claim(`{}`).has(409, "code=claim_conflict", "heldByClaim.claimId=A", "heldBy="+a.Holders("tasks", "t1")[0].Participant)
		b.post("/claims", `{"claimId":"B","queue":true,"ttl":5,"target":{"model":"TASKS","id":"t1"}}`).
			has(202, "position=0", "fenceToken=<nil>", expiresIn(time.Minute), "heldByClaimId=A")
		c.claim(`{"claimId":"C","queue":true}`).has(202, "position=1")
		b.claim(`{"claimId":"B","queue":true}`).has(202, "position=0")
		a.beat("A", `{"details":{"done":3}}`).has(200, "status=held", "queueDepth=2")
		c.post(task+"/claim/heartbeat", `{"claimId":"C"}`).has(200, "status=queued", "position=1")
		c.get(task).has(200, "claims.0.id=A", "claims.0.meta.progress.done=3")
		c.get("/claims?model=tasks&id=t1").has(200, "data.0.id=A", "data.2.id=C", "data.2.position=1")
		equal(t, len(c.get("/claims").at("data").([]any)), 1)
		c.get("/claims?actorKind=user").has(200, "data=[]")
		c.get("/claims/A").has(404, "code=claim_not_found")
		c.release("A").has(200, "released=false")

		a.send("DELETE", task+"/claim", "", "").has(200, "released=true")
		a.release("A").has(200, "released=false")
		a.get("/claims/A").has(200, "status=canceled")
		b.get("/claims/B").has(200, "status=active", "fenceToken=2")
		equal(t, a.standing(), "[B] [C]")
		c.release("C").has(200, "released=true")
		equal(t, len(a.AllWaiters()), 0)
		time.Sleep(5 * time.Minute)
		a.get("/claims/A").has(404)
	})
}

func TestReorder(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, c wire) {
		a.claim(`{"claimId":"A"}`)
		b.claim(`{"claimId":"B","queue":true}`)
		c.claim(`{"claimId":"C","queue":true}`)
		order := fmt.Sprintf(`{"order":[{"heldBy":%q,"claimId":"C"}]}`, a.Waiters("tasks", "t1")[1].Participant)
		a.mint(`"operations":["tasks.update"]`).post(task+"/claim/reorder", order).has(403)
		a.post(task+"/claim/reorder", order).has(200, "reordered=true")
		a.release("A")
		equal(t, a.standing(), "[C] [B]")
	})
}

func TestExpiryPromotesAtItsOwnInstant(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, c wire) {
		began := time.Now()
		a.claim(`{"claimId":"A","ttl":10}`)
		a.as("sk_d").claim(`{"claimId":"lapses","ttl":"10s","queue":true}`)
		b.claim(`{"claimId":"B","ttl":"11000ms","queue":true}`)
		c.claim(`{"claimId":"C","ttl":"0.5m","queue":true}`)
		time.Sleep(25 * time.Second)
		holder := a.AllHolders()[0]
		equal(t, fmt.Sprint(holder.ID, holder.Token, holder.GrantedAt.Sub(began), holder.ExpiresAt.Sub(began)), "C3 21s 51s")
		a.beat("A", "").has(409, "code=claim_lost", "reason=expired")
		b.get("/claims/B").has(200, "status=expired")
		equal(t, a.ExpireClaim("tasks", "t1"), true)
		c.beat("C", "").has(409, "reason=preempted")
		equal(t, a.ExpireClaim("tasks", "t1"), false)
	})
}

func TestHeartbeats(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, _ wire) {
		a.claim(`{"claimId":"A","ttl":"1h"}`).has(201, expiresIn(30*time.Second))
		a.beat("A", `{"ttl":1}`).has(200, expiresIn(30*time.Second))
		b.claim(`{"claimId":"B","ttl":5,"queue":true}`)
		b.post(tasks+"/t2/claim", `{"claimId":"B2","ttl":5}`)
		time.Sleep(4 * time.Second)
		b.beat("B", `{}`).has(200, expiresIn(5*time.Second))
		batch := b.post("/claims/heartbeat", `{"ttl":20}`).has(200, "results.0.claimId=B2", "results.0."+expiresIn(20*time.Second))
		equal(t, len(batch.at("results").([]any)), 1)
		time.Sleep(5 * time.Second)
		equal(t, a.standing(), "[A] []")
		equal(t, len(a.AllHolders()), 2)
	}, ablotest.WithMaxClaimTTL(30*time.Second))
}

func TestBadClaimsAreRefused(t *testing.T) {
	w := start(t)
	for _, body := range []string{
		`{"ttl":"1m30s"}`, `{"ttl":0}`, `{"ttl":-1}`, `{"ttl":"5"}`, `{"ttl":true}`, `{"ttl":"2147483648ms"}`, `{"ttl":1e999}`,
		`{"target":{"field":"a,b"}}`, `{"target":{"fields":[""]}}`,
	} {
		w.claim(body).has(400)
	}
	w.post("/claims", `{"target":{"model":"tasks"}}`).has(400, "code=malformed_claim")
	w.as("pk_x").claim("").has(403)
	equal(t, len(w.AllHolders()), 0)
}

func TestCallersOfOneKeyDoNotExcludeEachOther(t *testing.T) {
	w := start(t)
	w.claim(`{"claimId":"first"}`).has(201, "fenceToken=1")
	w.claim(`{"claimId":"first"}`).has(201, "fenceToken=1")
	w.as("sk_b").claim(`{"claimId":"B","queue":true}`)
	w.claim(`{"claimId":"second"}`).has(201, "fenceToken=2")
	w.patch("", `{"data":{"count":1}}`).has(200)
	equal(t, w.standing(), "[second] [B]")
}

func TestFieldClaims(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, c wire) {
		a.claim(`{"claimId":"A","target":{"field":"Status"}}`).has(201)
		b.claim(`{"target":{"fields":["count","status"]}}`).has(409)
		b.claim(`{"claimId":"B","target":{"fields":["count"]}}`).has(201)
		c.patch("", `{"data":{"note":"free"}}`).has(200)
		b.patch("", `{"data":{"status":"x"},"claim":"B"}`).has(409, "code=entity_claimed")
		b.send("DELETE", task, "", "").has(409)
		c.claim(`{"claimId":"C","queue":true}`).has(202)
		a.as("sk_d").claim(`{"claimId":"D","queue":true,"target":{"field":"note"}}`).has(202, "position=1")
		a.release("A")
		equal(t, a.standing(), "[B] [C D]")
		c.release("C")
		equal(t, a.standing(), "[B D] []")
	})
}

func TestWritesUnderClaims(t *testing.T) {
	rivals(t, func(t *testing.T, a, b, _ wire) {
		a.claim(`{"claimId":"A"}`)
		b.claim(`{"claimId":"B","queue":true}`)
		b.patch("", `{"data":{"count":9},"readAt":0}`).has(409, "code=entity_claimed", "claims.0.claimId=A")
		b.patch("", `{"data":{"count":9},"claim":"B"}`).has(409, "code=claim_lost")
		a.patch("k", `{"data":{"count":1},"claim":"A","fenceToken":1,"readAt":1}`).has(200)
		a.get("/commits/k").has(200, "claims.0.id=A", "claims.0.fenceToken=1")
		a.patch("", `{"data":{"count":2},"claim":"A","fenceToken":1,"readAt":1}`).has(409, "code=stale_context")
		a.send("PATCH", tasks+"/t2", "", `{"data":{"count":1},"fenceToken":1}`).has(409, "code=fence_token_stale")
		a.ExpireClaim("tasks", "t1")
		a.patch("", `{"data":{"count":9},"claim":"A","fenceToken":1}`).has(409, "code=claim_lost")
		b.patch("", `{"data":{"count":3},"claim":"B","fenceToken":2}`).has(200)
		b.release("B")
		a.patch("", `{"data":{"count":9},"fenceToken":1}`).has(409, "code=fence_token_stale")
		equal[any](t, a.Rows("tasks")[0]["count"], 3.0)
	})
}

func TestLeaseIsCheckedWhenASlowWriteApplies(t *testing.T) {
	rivals(t, func(_ *testing.T, a, _, _ wire) {
		a.claim(`{"claimId":"A","ttl":1}`)
		a.patch("", `{"data":{"count":1},"claim":"A"}`).has(409, "code=claim_lost")
	}, ablotest.WithSlowWrites(2*time.Second))
}

func TestOldServerEndsAClaimAtItsWrite(t *testing.T) {
	w := start(t, ablotest.WithWritesEndingClaims())
	w.claim(`{"claimId":"A","snapshot":true}`).has(201, "snapshot=<nil>")
	const write = `{"data":{"count":1},"claim":"A"}`
	w.patch("k", write).has(200)
	w.patch("k", write).has(200)
	w.patch("other", write).has(409, "code=claim_lost")
	w.release("A").has(200, "released=false")
}

func TestSlowPromotion(t *testing.T) {
	rivals(t, func(_ *testing.T, a, b, c wire) {
		a.claim(`{"claimId":"A"}`)
		b.claim(`{"claimId":"B","queue":true}`)
		a.release("A").has(200, "released=true")
		b.get("/claims/B").has(404, "code=claim_not_found")
		b.get("/claims/B").has(200, "status=expired")
		b.beat("B", "").has(409, "code=claim_lost")
		b.post("/claims/heartbeat", "").has(200, "results=[]")
		b.release("B").has(200, "released=false")
		c.claim("").has(409)
		time.Sleep(time.Second)
		b.get("/claims/B").has(200, "status=active", expiresIn(59*time.Second))
	}, ablotest.WithSlowPromotion(time.Second))
}

func TestOnlyAcquisitionsAreMetered(t *testing.T) {
	w := start(t, ablotest.WithQuota(1))
	equal(t, w.claim(`{"claimId":"A"}`).has(201).header.Get("X-Usage-Used"), "1")
	w.beat("A", "").has(200)
	w.release("A").has(200, "released=true")
	w.claim("").has(429, "code=quota_exceeded")
}

func TestClockSkewAndRate(t *testing.T) {
	rivals(t, func(t *testing.T, a, _, _ wire) {
		a.SkewClock(-time.Hour)
		time.Sleep(10 * time.Second)
		const ahead = 10*time.Second - time.Hour
		shown := time.Now().Add(ahead).UTC()
		equal(t, a.claim("").has(201, expiresIn(ahead+time.Minute)).header.Get("Date"), shown.Format(http.TimeFormat))
		equal(t, time.Until(a.AllHolders()[0].ExpiresAt), 30*time.Second)
		const iso = "2006-01-02T15:04:05.000Z"
		a.patch("", `{"data":{"count":1}}`).has(200, "createdAt="+shown.Format(iso))
		a.post("/capabilities", `{"participantKind":"agent","wideScope":true,"ttlSeconds":60}`).
			has(201, "expiresAt="+shown.Add(time.Minute).Format(iso))

		a.Inject(ablotest.Fault{Status: 502, Body: "{}"})
		equal(t, a.get(task).header.Values("Date"), []string{shown.Format(http.TimeFormat)})
		served := httptest.NewRecorder()
		a.ServeHTTP(served, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil))
		equal(t, served.Header().Values("Date"), []string{shown.Format(http.TimeFormat)})
	}, ablotest.WithClockRate(2))
}

func BenchmarkClaimAndRelease(b *testing.B) {
	for _, others := range []int{0, 20_000} {
		b.Run(fmt.Sprint(others, " other claims"), func(b *testing.B) {
			w := start(b)
			for i := range others {
				w.post(tasks+"/r"+strconv.Itoa(i)+"/claim", `{"ttl":600}`)
			}
			for b.Loop() {
				w.claim(`{"claimId":"A"}`).has(201)
				w.release("A")
			}
		})
	}
}
