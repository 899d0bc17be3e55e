package ablotest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

var taskSchema = ablotest.WithSchema(ablotest.Model{
	Key: "tasks", Typename: "WorkItem",
	Fields: map[string]ablotest.Field{
		"status": {Enum: []string{"todo", "done"}}, "count": {Merge: "counter"}, "notes": {Merge: "text"}, "due": {Type: "date", Optional: true},
	},
	Relations: map[string]ablotest.Relation{"parent": {Type: "belongsTo", Target: "tasks", ForeignKey: "parentId"}},
})

func TestDeclaredSchema(t *testing.T) {
	w := start(t, taskSchema, ablotest.WithTypenameReplies())
	schema := w.get("/schema").has(200, "active=true", "models.0.typename=WorkItem", "models.0.fields.status.type=enum",
		"models.0.fields.status.enumValues=[todo done]", "models.0.fields.count.merge=counter", "models.0.fields.notes.type=string",
		"models.0.fields.due.isOptional=true", "models.0.relations.parent.foreignKey=parentId")
	equal(t, schema.column("models", "key"), "[tasks]")
	w.commit("", `{"operations":[{"action":"archive","model":"WorkItem","id":"t1"}]}`).has(200, "missingIds=<nil>")
	w.get("/schema").has(200, fmt.Sprint("hash=", schema.at("hash")))
	w.get(task).has(200, "model=WorkItem")
	equal(t, w.get("/logs?model=workitem").column("data", "model"), "[WorkItem WorkItem]")
	w.send("POST", "/models/workitem/t1/claim", "", "").has(201)
	w.as("sk_other").commit("", `{"operations":[{"action":"delete","model":"tasks","id":"t1"}]}`).has(409, "code=entity_claimed")
	start(t, taskSchema, ablotest.WithGeneration(ablotest.V055)).get("/schema").has(200, "models.0.fields.count.merge=<nil>")
}

func TestFieldThatMergesIsRequired(t *testing.T) {
	schema := ablotest.WithSchema(ablotest.Model{Key: "tasks", Fields: map[string]ablotest.Field{"count": {Merge: "counter", Optional: true}}})
	w := wire{t, ablotest.New(schema), ablotest.APIKey}
	w.get("/schema").has(200, "models.0.fields.count.isOptional=false")
	w.commit("", `{"operations":[{"action":"create","model":"tasks","id":"t1","data":{}}]}`).has(400, "code=model_required_field_missing")
}

func TestSeenSchema(t *testing.T) {
	w := wire{t, ablotest.New(), ablotest.APIKey}
	w.get(task).has(200)
	w.get("/schema").has(200, "active=false", "models=[]")
	w.Seed("tasks", []object{{"n": 1, "done": true, "mixed": 1}, {"n": nil, "mixed": "a"}})
	w.get("/schema").has(200, "models.0.fields.n.type=number", "models.0.fields.done.type=boolean", "models.0.fields.mixed.type=json", "models.0.fields.id=<nil>")
}

func TestBatchReads(t *testing.T) {
	w := start(t, taskSchema)
	const read = `{"kind":"read","model":"WorkItem","id":"t1"}`
	w.send("POST", "/reads", "", `{"reads":[`+read+`,{"kind":"read","model":"tasks","id":"none"},{"kind":"read","model":"x","id":"t1"},
		{"kind":"list","model":"tasks","query":{"status":"done"}}]}`).
		has(200, "results.0.result.model=WorkItem", "results.0.result.data.status=todo", "results.1.result.data=<nil>",
			"results.2.status=400", "results.2.error.code=unknown_model", "results.3.result.data=[]")
	for _, reads := range []string{"", `{"kind":"read","model":"tasks"}`, strings.Repeat(read+",", 50) + read} {
		w.send("POST", "/reads", "", `{"reads":[`+reads+`]}`).has(400)
	}
	old := start(t, taskSchema, ablotest.WithGeneration(ablotest.V055))
	old.send("POST", "/reads", "", `{"reads":[`+read+`]}`).has(404, "code=entity_not_found")
	old.get(task+"/counter/count").has(404, "code=entity_not_found")
}
