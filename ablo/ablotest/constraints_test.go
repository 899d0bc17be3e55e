package ablotest_test

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

func TestEmptyUpdatesAreDropped(t *testing.T) {
	for _, storage := range []ablotest.Option{nil, connected} {
		w := start(t, storage)
		for _, data := range []string{`{}`, `null`} {
			w.patch("k", `{"data":`+data+`,"readAt":0,"claim":"lost"}`).has(200, "status=confirmed", "lastSyncId=0")
		}
		equal(t, w.get("/commits/k").body, nil)
		w.patch("k", setDone).has(200, "lastSyncId=2")
		w.patch("k", `{}`).has(200, "lastSyncId=0")
		w.commit("", `{"operations":[{"action":"update","model":"tasks","id":"gone","claimId":"lost"},`+createAny+`]}`).has(200, "lastSyncId=3")
	}
}

func TestOnlyARowsLastUpdateIsKept(t *testing.T) {
	w := start(t, typedSchema)
	w.commit("", `{"operations":[
		{"action":"update","model":"tasks","id":"t1","data":{"status":"lost"}},
		{"action":"create","model":"tasks","id":"t2","data":{"status":"kept"}},
		{"action":"update","model":"tasks","id":"t2","data":{"count":2}},
		{"action":"update","model":"Task","id":"t1","data":{"count":1}},
		{"action":"update","model":"tasks","id":"t1","data":{}}]}`).has(200)
	equal(t, w.Rows("tasks"), []object{{"id": "t1", "status": "todo", "count": 1.0}, {"id": "t2", "status": "kept", "count": 2.0}})
}

func TestNULIsRefused(t *testing.T) {
	w := start(t)
	for body, status := range map[string]int{
		`{"data":{"a":"\u0000"}}`:         400,
		`{"data":{"a":"\\\u0000"}}`:       400,
		`{"data":{"a":[{"b\u0000":1}]}}`:  400,
		`{"data":{"\u0000":1}}`:           400,
		`{"id":"\u0000","data":{"a":""}}`: 400,
		`{"data":{"a":"\\u0000"}}`:        200,
	} {
		w.send("POST", tasks, "", body).has(status)
	}
}

func TestUniqueFields(t *testing.T) {
	w := start(t, ablotest.WithConnectedDatabase(time.Hour), typedSchema)
	create := func(id, email string) string {
		return `{"action":"create","model":"tasks","id":"` + id + `","data":{"email":` + email + `}}`
	}
	commit := func(operations string) reply { return w.commit("", `{"operations":[`+operations+`]}`) }

	commit(create("a", `"x"`)).has(200, "status=queued")
	commit(create("b", `"\u0078"`)).has(409, "code=entity_already_exists")
	w.patch("", `{"data":{"email":"x"}}`).has(409, "code=unique_violation")
	w.send("PATCH", tasks+"/a", "", `{"data":{"email":"x"}}`).has(200)
	commit(create("b", `"y"`)+","+create("c", `"y"`)).has(409, "code=entity_already_exists")
	commit(create("b", `"y"`) + "," + create("c", "null") + "," + create("d", "null")).has(200)
	commit(`{"action":"delete","model":"tasks","id":"a"},` + create("e", `"x"`)).has(200)
	w.send("PATCH", tasks+"/b", "", `{"data":{"email":"z"}}`).has(200)
	commit(create("f", `"y"`)).has(200)

	w.Restore(2)
	commit(create("g", `"x"`)).has(409)
	commit(create("g", `"z"`)).has(200)
}

func TestADefaultIsFilledAndNotReported(t *testing.T) {
	w := start(t, typedSchema)
	w.send("POST", tasks, "", `{"id":"a"}`).has(200)
	w.get(tasks+"/a").has(200, "data.status=new")
	w.send("POST", tasks, "", `{"id":"b","data":{"status":""}}`).has(200)
	w.get(tasks+"/b").has(200, "data.status=")
	w.get("/schema").has(200, "models.0.fields.status=map[isIndexed:false isOptional:false type:string]")
}

func TestAUUIDColumnRefusesOtherIDs(t *testing.T) {
	w := start(t, ablotest.WithSchema(ablotest.Model{Key: "tasks", UUID: true}))
	w.send("POST", tasks, "", `{"id":"check-1"}`).has(400, "code=invalid_id")
	w.get(tasks+"/check-1").has(400, "code=invalid_id")
	w.send("POST", tasks, "", `{"id":"0b5e1c52-6a0f-4a6e-9d57-3f1f1b0c2a11"}`).has(200)
	w.send("POST", tasks, "", `{}`).has(200)
}
