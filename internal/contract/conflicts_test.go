package contract

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// conflict is a known difference between the service and Ablo's 0.55.0 document.
type conflict struct {
	name, reason string
	operations   []string
	newestOnly   bool
	// mend removes that one difference, so the rest of the exchange is still checked.
	mend func(e *exchange)
}

var conflicts = []conflict{
	{
		name:       "where",
		reason:     "Ablo's guides and client filter lists with a where parameter that the document leaves out.",
		operations: []string{"listModelRows"},
		mend: func(e *exchange) {
			query := e.url.Query()
			query.Del("where")
			e.url.RawQuery = query.Encode()
		},
	},
	{
		name:       "null row",
		reason:     "Ablo's client expects 200 with null data for a missing row, where the document admits only an object.",
		operations: []string{"getModelRow"},
		mend: editReply(func(reply object) {
			if data, ok := reply["data"]; ok && data == nil {
				reply["data"] = object{}
			}
		}),
	},
	{
		name:       "no conflict policy",
		reason:     "Version 0.58 removed the required conflict from a schema's models.",
		operations: []string{"getSchema"},
		newestOnly: true,
		mend: editReply(func(reply object) {
			models, _ := reply["models"].([]any)
			for _, item := range models {
				if model, ok := item.(object); ok {
					model["conflict"] = nil
				}
			}
		}),
	},
	{
		name:       "snapshot in a grant",
		reason:     "Versions after 0.55 can send the row along with a grant.",
		operations: []string{"acquireModelClaim"},
		newestOnly: true,
		mend:       editReply(func(reply object) { delete(reply, "snapshot") }),
	},
	{
		name:       "holder in a queued answer",
		reason:     "Versions after 0.55 name the holder's kind and claim id.",
		operations: []string{"acquireModelClaim"},
		newestOnly: true,
		mend: editReply(func(reply object) {
			delete(reply, "heldByKind")
			delete(reply, "heldByClaimId")
		}),
	},
	{
		name:       "reads in a commit record",
		reason:     "Version 0.58 replaced the required readSet with reads.",
		operations: []string{"getCommit", "listCommits"},
		newestOnly: true,
		mend: editReply(func(reply object) {
			page, _ := reply["data"].([]any)
			for _, item := range append(page, reply) {
				if record, _ := item.(object); record["reads"] != nil {
					delete(record, "reads")
					record["readSet"] = []any{}
				}
			}
		}),
	},
}

type object = map[string]any

// editReply mends replies that are JSON objects, and leaves others for the validator to judge.
func editReply(edit func(reply object)) func(*exchange) {
	return func(e *exchange) {
		var reply object
		if json.Unmarshal(e.replyBody, &reply) != nil || reply == nil {
			return
		}
		edit(reply)
		e.replyBody, _ = json.Marshal(reply) // decoded JSON always encodes
	}
}

// excuse returns e without the given conflicts.
func excuse(doc *document, e exchange, generation ablotest.Generation, known []conflict) exchange {
	operation := doc.operationID(e)
	for _, c := range known {
		if slices.Contains(c.operations, operation) && (!c.newestOnly || generation == ablotest.Newest) {
			c.mend(&e)
		}
	}
	return e
}

func TestEveryConflictOccurs(t *testing.T) {
	doc := vendorDocument(t)
	var exchanges []exchange
	for _, s := range slices.Concat(subjects...) {
		exchanges = append(exchanges, s.play(t, ablotest.Newest)...)
	}
	for i, c := range conflicts {
		others := slices.Concat(conflicts[:i], conflicts[i+1:])
		needsIt := func(e exchange) bool {
			return slices.Contains(c.operations, doc.operationID(e)) &&
				doc.check(t.Context(), excuse(doc, e, ablotest.Newest, others)) != nil
		}
		if !slices.ContainsFunc(exchanges, needsIt) {
			t.Errorf("no scenario meets the conflict %q: %s", c.name, c.reason)
		}
	}
}
