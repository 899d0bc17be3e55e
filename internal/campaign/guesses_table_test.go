package campaign

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// guess is something that the client assumes of Ablo, with a server of which it is untrue.
type guess struct {
	name string
	// restsOn is set if safety rests on the guess. It is the finding that breaking the guess must give.
	restsOn string
	// shownBy is the kind of episode that gives that finding. The default is a contest.
	shownBy kind
	// costs is a finding that only this guess may give, besides the setbacks that any may.
	costs  string
	differ func(*passage)
}

var guesses = slices.Concat(guardGuesses, keyGuesses, recordGuesses, replyGuesses, claimGuesses, logGuesses)

var guardGuesses = []guess{
	{name: "a guard sees a queued write", restsOn: "write on a false premise", differ: func(p *passage) {
		p.overlook(func(conflict object) bool { return integer(conflict["observedSyncId"]) > p.head() },
			func() []object { return append(p.operations(), objects(p.body["reads"])...) })
	}},
	{name: "a read of a missing row guards its absence", restsOn: "write on a false premise", shownBy: drillKind, differ: func(p *passage) {
		p.overlook(func(conflict object) bool {
			return slices.ContainsFunc(p.ablo.LastChanges(100), func(c ablotest.Change) bool {
				return c.Op == "create" && c.Position == integer(conflict["observedSyncId"])
			})
		}, func() []object { return objects(p.body["reads"]) })
	}},
	{name: "a read's stamp is not ahead of its row", restsOn: "write on a false premise", differ: func(p *passage) {
		if reply := p.forward(); reply["object"] == "model" {
			reply["stamp"] = integer(reply["stamp"]) + 2
		}
	}},
	{name: "a create's readAt is checked", restsOn: "lost write", differ: func(p *passage) {
		for _, op := range p.operations() {
			if op["action"] == "create" || p.is(http.MethodPost, "/models/") {
				delete(op, "readAt")
			}
		}
	}},
	{name: "a new Ablo-Version marks a server that refuses a taken id", restsOn: "lost write", differ: func(p *passage) {
		p.forward()
		p.sent.Header().Set("Ablo-Version", "2026-09-20")
	}},
	{name: "a premise with fields ignores other fields", differ: func(p *passage) {
		remove(objects(p.body["reads"]), "fields")
	}},
	{name: "an update's own readAt ignores other fields", differ: func(p *passage) {
		reads, _ := p.body["reads"].([]any)
		for _, op := range objects(p.body["operations"]) {
			if op["action"] == "update" && op["readAt"] != nil && len(reads) < 500 {
				reads = append(reads, object{"model": op["model"], "id": op["id"], "readAt": op["readAt"]})
				p.body["reads"] = reads
			}
		}
	}},
	{name: "a receipt's position is not past its write", restsOn: "write on a false premise", differ: func(p *passage) {
		if reply := p.forward(); integer(reply["lastSyncId"]) > 0 {
			reply["lastSyncId"] = integer(reply["lastSyncId"]) + 2
		}
	}},
	{name: "a receipt's position is not before its write", differ: func(p *passage) {
		if reply := p.forward(); integer(reply["lastSyncId"]) > 0 {
			reply["lastSyncId"] = integer(reply["lastSyncId"]) - 1
		}
	}},
}

var keyGuesses = []guess{
	{name: "a repeat is replayed before its guard is checked", differ: func(p *passage) {
		if p.replayed() && strings.Contains(string(p.raw), `"readAt"`) {
			p.refuse(http.StatusConflict, "stale_context")
		}
	}},
	{name: "a repeat is replayed before its claim is checked", differ: func(p *passage) {
		if p.replayed() && strings.Contains(string(p.raw), `"claim`) {
			p.refuse(http.StatusConflict, "claim_lost")
		}
	}},
	{name: "a conflict that outlasts a commit is with another request", restsOn: "misreported outcome", differ: func(p *passage) {
		if p.replayed() {
			first, _ := p.memory.LoadOrStore(p.key(), time.Now())
			if time.Since(first.(time.Time)) < p.ticks(settleTime) {
				p.refuse(http.StatusConflict, "idempotency_conflict")
			}
		}
	}},
	{name: "a refusal does not follow an applied write", restsOn: "misreported outcome", differ: func(p *passage) {
		if p.wrote() && p.dice.percent(10) {
			p.refuse(http.StatusBadRequest, "invalid_body")
		}
	}},
	{name: "instance_at_capacity does not follow an applied write", restsOn: "misreported outcome", differ: func(p *passage) {
		if p.wrote() && p.dice.percent(10) {
			p.refuse(http.StatusServiceUnavailable, "instance_at_capacity")
		}
	}},
	{name: "the database refuses a write before it is queued", differ: func(p *passage) {
		code, _ := p.forward()["code"].(string)
		byDatabase := strings.HasSuffix(code, "entity_not_found") || code == "entity_already_exists" || code == "precondition_failed"
		if byDatabase && p.key() != "" && !p.seenBefore(p.key()) {
			p.sent.Code = http.StatusOK
			p.reply = object{"object": "commit_receipt", "success": true, "status": "queued", "clientTxId": p.key(), "correlationId": "late"}
		}
	}},
}

var recordGuesses = []guess{
	{name: "a queued write's record turns to confirmed", differ: func(p *passage) {
		if record := p.record(); record["status"] == "confirmed" {
			record["status"], record["lastSyncId"] = "queued", 0
		}
	}},
	{name: "an applied write has a record at once", differ: func(p *passage) {
		if status := p.record()["status"]; status == "confirmed" || status == "queued" {
			p.reply = nil
		}
	}},
	{name: "a refused commit has a record", differ: func(p *passage) {
		if p.record()["status"] == "rejected" {
			p.reply = nil
		}
	}},
	{name: "a record lists its operations", differ: func(p *passage) { p.record()["operations"] = []any{} }},
	{name: "a record keeps each operation's id", differ: func(p *passage) { remove(objects(p.record()["operations"]), "id") }},
	{name: "a record keeps each transactionId", differ: func(p *passage) { remove(objects(p.record()["operations"]), "transactionId") }},
	{name: "a record keeps its reads and each readAt", differ: func(p *passage) {
		record := p.record()
		remove(append(objects(record["operations"]), record), "readAt", "reads", "readSet")
	}},
}

var replyGuesses = []guess{
	{name: "a stale refusal lists its conflicts", differ: func(p *passage) { delete(p.forward(), "conflicts") }},
	{name: "a receipt has the rows that were written", differ: func(p *passage) { delete(p.forward(), "operationResults") }},
	{name: "a refusal names the row that it is about", differ: func(p *passage) {
		if reply := p.forward(); reply["code"] != nil {
			reply["message"] = "Refused."
			delete(reply, "missingIds")
		}
	}},
	{name: "a body of about 1 MiB is taken", differ: func(p *passage) {
		if len(p.raw) > 1<<10 {
			p.refuse(http.StatusRequestEntityTooLarge, "request_too_large")
		}
	}},
	{name: "the size of x-ratelimit-reset tells its unit", differ: func(p *passage) {
		if p.forward(); p.sent.Header().Get("X-Ratelimit-Reset") != "" {
			p.sent.Header().Set("X-Ratelimit-Reset", "900") // milliseconds to wait
		}
	}},
}

var claimGuesses = []guess{
	{name: "an update that changes no value still has its claim checked", restsOn: "write under an ended claim", shownBy: drillKind, differ: func(p *passage) {
		for _, op := range objects(p.body["operations"]) {
			stored, _ := p.ablo.Row(fmt.Sprint(op["model"]), fmt.Sprint(op["id"]))
			data, same := op["data"].(object)
			for name, value := range data {
				same = same && fmt.Sprint(stored[name]) == fmt.Sprint(value)
			}
			if same && p.ablo.Applied(p.key()) == 0 && len(p.ablo.Holders(fmt.Sprint(op["model"]), fmt.Sprint(op["id"]))) == 0 {
				remove([]object{op}, "claimId", "fenceToken")
			}
		}
	}},
	{name: "a fence token is checked", differ: func(p *passage) { remove(p.operations(), "fenceToken") }},
	{name: "a repeated acquire keeps its lease or place", differ: func(p *passage) {
		if p.is(http.MethodPost, "/claim") && p.body["claimId"] != nil && !p.is(http.MethodPost, "/heartbeat") && p.seenBefore(fmt.Sprint(p.body["claimId"])) {
			p.refuse(http.StatusConflict, "claim_conflict")
		}
	}},
	{name: "a batch heartbeat lists every lease that is held", differ: func(p *passage) {
		if reply := p.forward(); p.is(http.MethodPost, "/claims/heartbeat") && reply["results"] != nil {
			reply["results"] = []any{}
		}
	}},
	{name: "a write does not release its claim", differ: func(p *passage) {
		if !p.wrote() {
			return
		}
		for _, lease := range p.ablo.AllHolders() {
			if strings.Contains(string(p.raw), strconv.Quote(lease.ID)) {
				p.mu.Lock()
				p.displaced[lease.ID] = true // as after a preemption, the holder learns of it at its next request
				p.mu.Unlock()
				p.ablo.ExpireClaim(lease.Model, lease.RowID)
			}
		}
	}},
	{name: "a secret key may mint a wideScope agent", differ: func(p *passage) {
		if p.is(http.MethodPost, "/capabilities") {
			p.refuse(http.StatusForbidden, "capability_scope_denied")
		}
	}},
}

var logGuesses = []guess{
	{name: "no change appears below a position already served", restsOn: "mirror showed a false or older state", shownBy: backlogKind, differ: func(p *passage) {
		if events := p.events(); len(events) > 1 {
			p.reply["data"] = slices.DeleteFunc(events, func(event object) bool {
				return integer(event["id"])%5 == 0 && !p.seenBefore(fmt.Sprint(event["id"]))
			})
		}
	}},
	{name: "no entry after a saved cursor is dropped", restsOn: "mirror showed a false or older state", shownBy: backlogKind, differ: func(p *passage) {
		if events := p.events(); events != nil {
			p.reply["data"] = slices.DeleteFunc(events, func(event object) bool { return integer(event["id"])%5 == 0 })
		}
	}},
	{name: "a cursor can be built from a position", differ: func(p *passage) {
		after := p.req.URL.Query().Get("after")
		if _, served := p.memory.Load(after); after != "" && !served {
			p.refuse(http.StatusBadRequest, "invalid_request")
		} else if cursor, ok := p.forward()["next_cursor"].(string); ok {
			p.memory.Store(cursor, true)
		}
	}},
	// The client takes a changed entry for a restore, after which a pool forgets what it counted in memory.
	{name: "an entry reads the same each time", costs: "task tried again by the process that gave it up", differ: func(p *passage) {
		for _, event := range p.events() {
			event["at"] = time.Now().UTC().Format(time.RFC3339Nano)
			event["delta"].(object)["createdAt"] = event["at"]
		}
	}},
	{name: "a list's stamp is at or past every position served", differ: func(p *passage) {
		if reply := p.forward(); reply["object"] == "list" && reply["stamp"] != nil {
			reply["stamp"] = max(0, integer(reply["stamp"])-3)
		}
	}},
	{name: "the log's model filter is applied", differ: func(p *passage) {
		if query := p.req.URL.Query(); p.is(http.MethodGet, "/logs") {
			query.Del("model")
			p.req.URL.RawQuery = query.Encode()
		}
	}},
	{name: "the log's model filter takes the key in lower case", restsOn: "mirror ends unlike the server", shownBy: backlogKind, differ: func(p *passage) {
		if query := p.req.URL.Query(); p.is(http.MethodGet, "/logs") && query.Has("model") {
			query.Set("model", "unknown")
			p.req.URL.RawQuery = query.Encode()
		}
	}},
}
