package ablotest_test

import (
	"fmt"
	"testing"
)

// editor returns a function that edits a field of t1 within its present epoch.
func (w wire) editor(kind, field, marker string) func(id string, baseVersion int, operation string) reply {
	epoch := w.get(task + "/" + kind + "/" + field).has(200).at("base.epoch")
	return func(id string, baseVersion int, operation string) reply {
		return w.patch("", fmt.Sprintf(`{"data":{%q:{%q:{"id":%q,"epoch":%q,"baseVersion":%d,"operation":%s}}}}`,
			field, marker, id, epoch, baseVersion, operation))
	}
}

func TestCounter(t *testing.T) {
	w := start(t, taskSchema)
	increment := w.editor("counter", "count", "$increment")
	increment("a", 0, "2").has(200)
	w.patch("", `{"data":{"status":"done"}}`).has(200)
	increment("b", 0, "-5").has(200)
	increment("b", 0, "1").has(400, "code=invalid_input")
	increment("c", 0, "0.5").has(400)
	increment("c", 0, "-9007199254740991").has(400)
	increment("c", 3, "1").has(409, "code=stale_context")
	w.get(task).has(200, "data.count=-3")
	w.get(task+"/counter/count").has(200, "base.value=0", "edits.1.version=2", "edits.1.operation=-5")
	equal(t, w.get("/logs").column("data", "delta.operation.id"), "[<nil> a <nil> b]")
	for i := range 255 {
		increment(fmt.Sprint(i), 0, "1").has(200)
	}
	w.get(task+"/counter/count").has(200, "base.version=1", "base.value=2", "edits.255.version=257")
	increment("late", 0, "1").has(409)
	w.patch("", `{"data":{"count":7}}`).has(200)
	increment("replaced", 0, "1").has(409)
	w.get(task+"/counter/count").has(200, "base.value=7", "edits=[]")
	w.get(task + "/text/count").has(400)
	w.get(tasks + "/none/counter/count").has(404)
}

func TestConcurrentTextEdits(t *testing.T) {
	for _, c := range []struct{ first, second, want, accepted string }{
		{`["X"]`, `["Y"]`, "XYa🤖bcd", "[1 Y]"},
		{`[1,{"d":"🤖"},"🌍🌍"]`, `[5,"!"]`, "a🌍🌍bcd!", "[6 !]"},
		{`[1,{"d":2}]`, `[2,{"d":"bc"}]`, "ad", "[1 map[d:1]]"},
		{`[2,"X"]`, `[1,{"d":3}]`, "aXd", "[1 map[d:1] 1 map[d:2]]"},
		{`[{"d":5}]`, `[2,"Y",{"d":1}]`, "Y", "[Y]"},
		{`[{"d":5}]`, `[{"d":5}]`, "", "[]"},
	} {
		w := start(t, taskSchema)
		w.Seed("tasks", object{"id": "t1", "notes": "a🤖bcd"})
		edit := w.editor("text", "notes", "$text")
		edit("first", 0, c.first).has(200)
		for _, bad := range []string{`[6]`, `[{"d":"b"}]`, `[0]`, `[""]`, `[null]`, `[{"x":1}]`, `"a"`, `null`} {
			edit("bad", 0, bad).has(400, "code=invalid_input")
		}
		edit("second", 0, c.second).has(200)
		w.patch("", `{"data":{"notes":"plain"}}`).has(400)
		w.get(task).has(200, "data.notes="+c.want)
		w.get(task+"/text/notes").has(200, "base.value=a🤖bcd", "edits.1.operation="+c.accepted)
	}
}

func TestRefusedCommitLeavesNoEdit(t *testing.T) {
	w := start(t, taskSchema)
	edit := fmt.Sprintf(`{"action":"update","model":"tasks","id":"t1","data":{"count":{"$increment":{"id":"a","epoch":%q,"baseVersion":0,"operation":1}}}}`,
		w.get(task+"/counter/count").at("base.epoch"))
	w.commit("", `{"operations":[`+edit+`,{"action":"archive","model":"WorkItem","id":"t1"}]}`).has(400, "code=invalid_input")
	w.get(task+"/counter/count").has(200, "edits=[]")
	w.commit("", `{"operations":[`+edit+`]}`).has(200)
}
