package ablotest_test

import (
	"testing"
	"time"

	"github.com/surewrite/surewrite/ablo/ablotest"
)

// mint returns an agent's minted key, given the rest of the request's members.
func (w wire) mint(members string) wire {
	w.Helper()
	return w.as(w.post("/capabilities", `{"participantKind":"agent","ttlSeconds":900,`+members+`}`).has(201).at("token").(string))
}

func TestMintedKeyIsTheParticipantItNames(t *testing.T) {
	rivals(t, func(t *testing.T, a, _, _ wire) {
		const worker = `"participantId":"w1","wideScope":true`
		first := a.mint(worker)
		first.claim(`{"claimId":"A"}`).has(201, "claim.actor=w1")
		a.claim("").has(409, "heldBy=agent:w1")
		first.post("/capabilities", `{}`).has(403)
		time.Sleep(10 * time.Second)
		first.beat("A", "").has(401, "code=apikey_expired")
		renewed := a.mint(worker)
		renewed.beat("A", "").has(200)
		a.mint(`"participantId":"w2","wideScope":true`).claim("").has(409)
		equal(t, a.AllHolders()[0].Participant, "agent:w1")
	}, ablotest.WithKeys("sk_a"), ablotest.WithMaxKeyLife(10*time.Second))
}

func TestMintedKeysShareTheirParticipantsRateLimit(t *testing.T) {
	w := start(t, ablotest.WithRateLimit(2, time.Hour))
	const worker = `"participantId":"w1","wideScope":true`
	first, second := w.mint(worker), w.mint(worker)
	first.get(task).has(200)
	second.get(task).has(200)
	second.get(task).has(429)
}

func TestNarrowGrants(t *testing.T) {
	w := start(t, ablotest.WithModel("tasks"), ablotest.WithModel("notes"))
	narrow := w.mint(`"operations":["Tasks.update"]`)
	narrow.get(task).has(200)
	narrow.patch("", `{"data":{"count":1}}`).has(200, "authority.operations=[tasks.read tasks.update]")
	narrow.send("DELETE", task, "", "").has(403, "requiredCapability.scope=tasks.delete")
	narrow.post("/models/notes/n1/claim", "").has(403)
	for body, code := range map[string]string{
		`{"participantKind":"agent","ttlSeconds":9}`:                            "narrow_scope_required",
		`{"participantKind":"user","ttlSeconds":9,"wideScope":true}`:            "invalid_participant_kind",
		`{"participantKind":"agent","wideScope":true}`:                          "invalid_body",
		`{"participantKind":"agent","ttlSeconds":9,"operations":["nope.read"]}`: "unknown_model",
	} {
		w.post("/capabilities", body).has(400, "code="+code)
	}
}
