package ablotest_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

var (
	connected   = ablotest.WithConnectedDatabase(0)
	typedSchema = ablotest.WithSchema(ablotest.Model{Key: "tasks", Typename: "Task", Fields: map[string]ablotest.Field{
		"status": {Type: "string", Default: "new"},
		"count":  {Type: "number", Optional: true},
		"due":    {Type: "date", Optional: true},
		"email":  {Type: "string", Optional: true, Unique: true},
	}})
)

func TestQueuedWritesLagByAVaryingSeededTime(t *testing.T) {
	measure := func(seed uint64) (lags []time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			w := start(t, ablotest.WithConnectedDatabase(time.Second), ablotest.WithSeed(seed))
			for i := 1; i <= 40; i++ {
				key, began := fmt.Sprint(i), time.Now()
				w.patch(key, `{"data":{"count":`+key+`}}`).has(200, "status=queued", "lastSyncId=0")
				w.patch("", fmt.Sprintf(`{"data":{"count":0},"readAt":%d}`, i)).has(409, "code=stale_context")
				for w.get("/commits/"+key).at("status") == "queued" {
					w.get(task).has(200, fmt.Sprint("data.count=", i-1))
					time.Sleep(100 * time.Millisecond)
				}
				w.get(task).has(200, "data.count="+key)
				lags = append(lags, time.Since(began))
			}
		})
		return lags
	}
	lags := measure(1)
	least, most := slices.Min(lags), slices.Max(lags)
	if least < 500*time.Millisecond || least > 700*time.Millisecond || most < 1300*time.Millisecond || most > 1500*time.Millisecond {
		t.Errorf("the lags run from %v to %v", least, most)
	}
	equal(t, measure(1), lags)
	equal(t, slices.Equal(measure(2), lags), false)
}

func TestAChosenLagIsExactAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lag := 5 * time.Second
		w := start(t, ablotest.WithDatabaseLag(func() time.Duration { return lag }))
		w.patch("slow", `{"data":{"count":1}}`).has(200, "status=queued")
		lag = 0
		w.patch("behind", `{"data":{"count":2}}`).has(200, "status=queued")
		time.Sleep(5*time.Second - time.Millisecond)
		equal(t, len(w.get("/commits?status=queued").at("data").([]any)), 2)
		time.Sleep(time.Millisecond)
		w.get(task).has(200, "data.count=2")
		w.patch("quick", `{"data":{"count":3}}`).has(200, "status=confirmed")
	})
}

func TestCommitsAreConfirmedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithConnectedDatabase(time.Second))
		for i := 1; i <= 20; i++ {
			w.patch("", fmt.Sprintf(`{"data":{"count":%d}}`, i)).has(200)
		}
		for range 30 {
			time.Sleep(50 * time.Millisecond)
			confirmed := len(w.get("/commits?status=confirmed").at("data").([]any))
			equal(t, len(w.get("/commits?status=queued").at("data").([]any)), 20-confirmed)
			w.get(task).has(200, fmt.Sprint("data.count=", confirmed))
		}
		w.get(task).has(200, "data.count=20")
	})
}

func TestQueuedCommitsArePagedByActor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithConnectedDatabase(time.Second))
		w.patch("old", setDone)
		time.Sleep(time.Minute)
		for _, key := range []string{"a", "b", "c"} {
			w.patch(key, setDone)
			w.as("sk_other").patch("other-"+key, setDone)
		}
		query := fmt.Sprint("/commits?status=queued&limit=2&actorId=", w.get("/commits/a").at("actor.id"))
		page := w.get(query)
		equal(t, page.column("data", "id"), "[c b]")
		equal(t, w.get(fmt.Sprint(query, "&cursor=", page.at("nextCursor"))).has(200, "nextCursor=<nil>").column("data", "id"), "[a]")
	})
}

func TestAMissingRowFailsTheWholeCommit(t *testing.T) {
	for operation, want := range map[string]struct {
		status int
		code   string
	}{
		`"action":"update","data":{"n":1}`:                 {404, "mutate_update_entity_not_found"},
		`"action":"archive"`:                               {404, "mutate_update_entity_not_found"},
		`"action":"unarchive"`:                             {404, "mutate_update_entity_not_found"},
		`"action":"delete"`:                                {404, "entity_not_found"},
		`"action":"update","data":{"n":1},"where":{"n":0}`: {409, "precondition_failed"},
	} {
		w := start(t, connected)
		r := w.commit("k", `{"operations":[`+createAny+`,{"model":"tasks","id":"gone",`+operation+`}]}`).has(want.status, "code="+want.code, "missingIds=<nil>")
		if want.status == 404 {
			r.has(404, "message=No row matches tasks/gone.")
		}
		equal(t, len(w.LastChanges(9)), 1)
	}
}

func TestNullInWhereMatchesNothingOnADatabase(t *testing.T) {
	const body = `{"operations":[{"action":"update","model":"tasks","id":"t1","data":{"owner":"me"},"where":{"owner":null}}]}`
	start(t).commit("", body).has(200)
	start(t, connected).commit("", body).has(409, "code=precondition_failed")
}

func TestArchivesInTheLogAndUnderGuards(t *testing.T) {
	const archive, guarded = `{"operations":[{"action":"archive","model":"tasks","id":"t1"}]}`, `{"data":{"count":1},"readAt":1}`
	hosted := start(t)
	hosted.commit("", archive).has(200)
	hosted.patch("", guarded).has(409, "code=stale_context")

	w := start(t, connected)
	w.commit("", archive).has(200)
	w.get("/logs?after=1").has(200, "data.0.op=update", "data.0.delta.actionType=U", "data.0.delta.data.status=todo")
	w.patch("", guarded).has(200)
	start(t, connected, typedSchema).commit("", archive).has(400, "param=archivedAt")
}

func TestStaleConflictsGiveTheTypename(t *testing.T) {
	start(t, typedSchema).patch("", `{"data":{"count":1},"readAt":0}`).has(409, "conflicts.0.model=Task")
}

func TestADatabaseTakesNoEdits(t *testing.T) {
	w := start(t, connected, ablotest.WithSchema(ablotest.Model{Key: "tasks", Fields: map[string]ablotest.Field{"status": {}, "count": {Merge: "counter"}}}))
	w.get(task+"/counter/count").has(400, "code=commit_operation_unsupported")
	w.patch("", `{"data":{"count":{"$increment":{"id":"e","epoch":"epoch_1","baseVersion":0,"operation":1}}}}`).has(400, "code=commit_operation_unsupported")
}

func TestValuesAsADatabaseReturnsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, connected, typedSchema)
		time.Sleep(time.Hour)
		w.patch("", `{"data":{"count":19.99,"due":"2027-01-02T03:00:00.123456+01:00"}}`).has(200, "status=confirmed")
		want := object{
			"id": "t1", "status": "todo", "count": "19.99", "due": "2027-01-02T02:00:00.123Z", "email": nil,
			"organizationId": "org_ablotest", "createdAt": "2000-01-01T00:00:00.000Z", "createdBy": nil,
		}
		equal[any](t, w.get(task).at("data"), want)
		equal[any](t, w.get(tasks).at("data.0"), want)
		equal[any](t, w.get("/logs?after=1").at("data.0.delta.data"), want)
		equal(t, w.Rows("tasks"), []object{{"id": "t1", "status": "todo", "count": 19.99, "due": "2027-01-02T03:00:00.123456+01:00"}})

		const updateWhere = `{"operations":[{"action":"update","model":"tasks","id":"t1","data":{"count":"5"},"where":%s}]}`
		w.commit("", fmt.Sprintf(updateWhere, `{"due":"2027-01-02T02:00:00.123Z"}`)).has(409, "code=precondition_failed")
		w.commit("", fmt.Sprintf(updateWhere, `{"due":"2027-01-02T02:00:00.123456Z","count":"19.990"}`)).has(200)
		equal[any](t, w.Rows("tasks")[0]["count"], 5.0)

		w.patch("", `{"data":{"count":"many"}}`).has(400, "param=count")
		w.patch("", `{"data":{"due":"0000-01-01T00:00:00Z"}}`).has(400, "param=due")
		w.patch("", `{"data":{"due":"9999-12-31T23:59:59.999999999Z"}}`).has(200)
		w.get(task).has(200, "data.due=+010000-01-01T00:00:00.000Z")
	})
}

func TestARowReadFromADatabaseSeedsAnotherServer(t *testing.T) {
	sim := ablotest.New(typedSchema)
	equal(t, sim.SeedJSON("tasks", []byte(`{"id":"a","status":"7","count":"19.99","organizationId":"o","createdBy":null}`)), nil)
	equal(t, sim.Rows("tasks"), []object{{"id": "a", "status": "7", "count": 19.99}})
}

func TestADatabaseKeepsKeysAndRecordsForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, connected)
		w.patch("applied", setDone).has(200)
		w.send("DELETE", tasks+"/gone", "rejected", "").has(404)
		time.Sleep(365 * 24 * time.Hour)
		w.patch("applied", setDone).has(409, "code=idempotency_key_expired")
		w.get("/commits/applied").has(200, "status=confirmed")
		w.get("/commits/rejected").has(200, "status=rejected", "receipt.error.code=entity_not_found")
	})
}
