package ablotest_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// onNewBranch returns a wire with a key of a new branch, and the branch's status.
func (w wire) onNewBranch(body string) (wire, reply) {
	w.Helper()
	manager := w.as(ablotest.ManagementKey)
	path := fmt.Sprint("/branches/", manager.send("POST", "/branches", "", body).has(201).at("id"))
	key := manager.send("POST", path+"/credentials", "", "").has(201).at("api_key")
	return w.as(fmt.Sprint(key)), manager.get(path + "/status")
}

func TestOnlyAManagementKeyManagesBranchesAndItSeesNoData(t *testing.T) {
	w := start(t, ablotest.WithKeys())
	w.get("/branches").has(403, "code=branch_scope_denied")
	w.send("POST", "/branches", "", `{"slug":"b"}`).has(403)
	manager := w.as(ablotest.ManagementKey)
	manager.get("/branches").has(200)
	for _, path := range []string{task, tasks, "/logs", "/commits", "/schema"} {
		manager.get(path).has(403)
	}
	manager.patch("", setDone).has(403)
}

func TestABranchHasNoStorageUnlessHosted(t *testing.T) {
	branch, status := start(t).onNewBranch(`{"slug":"b"}`)
	status.has(200, "ready=false", "storage.kind=unbound", "blockers.0.code=data_source_not_ready")
	branch.get(task).has(404, "code=no_data_source_registered")
	branch.patch("", setDone).has(404, "code=no_data_source_registered")
}

func TestAHostedBranchPlaysTestStorageUnderAConnectedRoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t, ablotest.WithConnectedDatabase(time.Second))
		for _, members := range []string{
			`"kind":"test"`, `"expires_at":"2000-01-01T01:00:00Z"`, `"kind":"test","expires_at":"2000-01-02T00:00:01Z"`,
		} {
			w.as(ablotest.ManagementKey).send("POST", "/branches", "", `{"slug":"b","storage":"hosted",`+members+`}`).has(400, "param=storage")
		}
		branch, status := w.onNewBranch(`{"slug":"b","storage":"hosted","kind":"test","expires_at":"2000-01-02T00:00:00Z"}`)
		status.has(200, "ready=true", "storage.kind=internal")
		w.as(ablotest.ManagementKey).get("/branches/br_ablotest/status").has(200, "storage.kind=customer")
		equal(t, branch.get("/schema").has(200, "active=true").at("models"), w.get("/schema").at("models"))
		branch.patch("", setDone).has(200, "missingIds=[t1]")
		branch.send("POST", tasks, "", `{"id":"a"}`).has(200, "status=confirmed")
		branch.get(tasks+"/a").has(200, "data=map[id:a]")
	})
}
