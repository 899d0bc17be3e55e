package ablotest_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

const setDone = `{"data":{"status":"done"}}`

func TestGuards(t *testing.T) {
	for body, status := range map[string]int{
		`{"data":{"status":"x"},"readAt":1}`:                                                       409,
		`{"data":{"status":"x"},"readAt":1,"onStale":"overwrite"}`:                                 409,
		`{"data":{"status":"x"},"readAt":2}`:                                                       200,
		`{"data":{"count":1},"readAt":1}`:                                                          200,
		`{"data":{"count":1},"readAt":0}`:                                                          409,
		`{"data":{"count":1},"reads":[{"model":"tasks","id":"t1","readAt":1}]}`:                    409,
		`{"data":{"count":1},"reads":[{"model":"tasks","id":"t1","readAt":1,"fields":["count"]}]}`: 200,
		`{"data":{"count":1},"reads":[{"model":"tasks","id":"t2","readAt":0}]}`:                    200,
		`{"data":{"count":1},"reads":[{"group":"tasks:t1","readAt":1}]}`:                           409,
	} {
		t.Run(body, func(t *testing.T) {
			w := start(t)
			w.patch("", setDone)
			if r := w.patch("k", body).has(status); status == 409 {
				r.has(409, "code=stale_context", "conflicts=[map[id:t1 model:tasks observedSyncId:2]]")
			}
			equal(t, w.Applied("k") == 1, status == 200)
		})
	}
}

func TestDeletedRowIsStale(t *testing.T) {
	w := start(t)
	w.send("DELETE", task, "", `{"readAt":1}`).has(200)
	w.patch("", `{"data":{"count":1},"readAt":1}`).has(409, "code=stale_context")
}

func TestStaleModesOf055(t *testing.T) {
	w := start(t, ablotest.WithGeneration(ablotest.V055))
	w.patch("", setDone)
	w.patch("held", `{"data":{"status":"x"},"readAt":1,"onStale":"notify"}`).
		has(200, "notifications.0.currentValues=map[status:done]", "notifications.0.observedSyncId=2")
	w.get(task).has(200, "data.status=done")
	w.patch("k", `{"data":{"status":"x"},"reads":[{"model":"tasks","id":"t1","readAt":1,"onStale":"overwrite"}]}`).has(200)
	w.get(task).has(200, "data.status=x")
	w.get("/commits/k").has(200, "readSet.0.watermark=1", "reads=<nil>")
}

func TestIdempotency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t)
		equal(t, w.get("/commits/k").has(200).body, nil)
		w.patch("k", `{"data":{"count":1},"readAt":0}`).has(409, "code=stale_context")
		w.get("/commits/k").has(200, "status=rejected", "receipt.error.code=stale_context")
		first := w.patch("k", setDone).has(200)
		time.Sleep(24*time.Hour - time.Second)
		equal(t, w.patch("k", setDone).body, first.body)
		w.patch("", `{"data":{"count":1},"idempotencyKey":"k"}`).has(409, "code=idempotency_conflict")
		w.send("PATCH", tasks+"/t2", "k", setDone).has(409, "code=idempotency_conflict")
		w.get("/commits/k").has(200, "status=confirmed", "attempts.1.kind=replay", "reads=[]", "operations.0.data.retention=redacted")
		equal(t, w.Applied("k"), 1)
		w.as("sk_other").patch("k", setDone).has(200, "lastSyncId=3")
		time.Sleep(time.Second)
		w.patch("k", setDone).has(200, "lastSyncId=4")
		equal(t, w.Applied("k"), 3)
		time.Sleep(90 * 24 * time.Hour)
		equal(t, w.get("/commits/k").body, nil)
	})
}

func TestExpiredAndPinnedKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithPermanentKeys())
		w.patch("old", setDone).has(200)
		time.Sleep(24 * time.Hour)
		w.patch("old", setDone).has(409, "code=idempotency_key_expired")
		w.ExpireKey("a")
		w.patch("a", setDone).has(409, "code=idempotency_key_expired")
		w.PinKey("b")
		w.patch("b", setDone).has(409, "code=source_transport_pinned")
	})
}

func TestRepeatOfARunningWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithSlowWrites(5*time.Second), ablotest.WithInFlightWait(3*time.Second))
		began := time.Now()
		var first sync.WaitGroup
		first.Go(func() { w.patch("k", setDone).has(200) })
		synctest.Wait()
		w.patch("k", setDone).has(409, "code=idempotency_conflict")
		w.get(task).has(200, "data.status=todo")
		equal(t, time.Since(began), 3*time.Second)
		w.patch("k", setDone).has(200, "lastSyncId=2")
		first.Wait()
		equal(t, time.Since(began), 5*time.Second)
		equal(t, w.Applied("k"), 1)
	})
}

func TestQueuedWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithConfirmationLag(time.Second))
		queued := w.patch("k", setDone).has(200, "status=queued", "lastSyncId=0")
		w.get(task).has(200, "data.status=todo", "stamp=1")
		w.get("/commits/k").has(200, "status=queued")
		w.patch("", `{"data":{"status":"x"},"readAt":1}`).has(409)
		equal(t, w.Rows("tasks")[0]["status"], "done")
		time.Sleep(time.Second)
		w.patch("k", setDone).has(200, "status=confirmed", "lastSyncId=2", "correlationId="+queued.at("correlationId").(string))
		w.get(task).has(200, "data.status=done", "stamp=2")
	})
}
