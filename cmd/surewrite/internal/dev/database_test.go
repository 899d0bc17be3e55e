package dev

import (
	"strings"
	"testing"
)

func TestDatabaseFlagWithNoLagStillPlaysADatabase(t *testing.T) {
	server := start(t, "--database", "0")
	_, reply := server.send(t, "DELETE", "/api/v1/models/tasks/gone", "")
	wantAll(t, reply, "entity_not_found")
	_, reply = server.send(t, "GET", "/api/v1/branches", "", "Authorization", "Bearer "+server.env["ABLO_MANAGEMENT_KEY"])
	wantAll(t, reply, `"production"`)
}

func TestQueuedWritesAndRejectionsOutliveARestart(t *testing.T) {
	args := []string{"--database", "1h", "--data", t.TempDir(), "--seed", writeFile(t, "tasks.jsonl", `{"id":"seeded"}`)}
	const create = `{"id":"n1","data":{"title":"queued"}}`
	server := start(t, args...)
	_, reply := server.send(t, "POST", "/api/v1/models/notes", create, "Idempotency-Key", "create")
	wantAll(t, reply, `"status":"queued"`)
	server.send(t, "DELETE", "/api/v1/models/tasks/seeded", "")
	server.send(t, "DELETE", "/api/v1/models/tasks/gone", "", "Idempotency-Key", "refused")
	server.stop()

	server = start(t, args...)
	_, reply = server.send(t, "GET", "/api/v1/models/notes/n1", "")
	wantAll(t, reply, `"title":"queued"`)
	_, reply = server.send(t, "POST", "/api/v1/models/notes", create, "Idempotency-Key", "create")
	wantAll(t, reply, `"status":"confirmed"`)
	_, reply = server.send(t, "GET", "/api/v1/commits/refused", "")
	wantAll(t, reply, `"status":"rejected"`, "entity_not_found")
	_, reply = server.send(t, "DELETE", "/api/v1/models/tasks/gone", "", "Idempotency-Key", "refused")
	wantAll(t, reply, "No row matches")
	if _, rows := server.send(t, "GET", "/api/v1/models/tasks", ""); strings.Contains(rows, "seeded") {
		t.Errorf("a queued delete was lost: %s", rows)
	}
}
