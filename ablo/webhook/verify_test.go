package webhook_test

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/webhook"
)

const (
	secret      = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	otherSecret = "whsec_b3RoZXI="
	oneEvent    = `{"data":[{"id":"507","type":"task.updated","model":"Task","objectId":"t1","syncId":507,"data":{"count":2},"createdAt":"2026-08-19T12:00:00.000Z"}]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func signed(body string, age time.Duration) http.Header {
	return must(webhook.Sign(secret, "msg_1", time.Now().Add(-age), []byte(body)))
}

func TestVector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const body, signature = `{"data":[]}`, "v1,O5l/YoGu47QeTER4Kx98KStswwl3qZotlZcdck4d54o="
		time.Sleep(time.Until(time.Unix(1787140800, 0)))
		if got := signed(body, 0).Get("Webhook-Signature"); got != signature {
			t.Errorf("Sign gave %s", got)
		}
		header := http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {"1787140800"}, "Webhook-Signature": {"v1,AAAA " + signature}}
		if _, err := webhook.Verify(header, []byte(body), "", otherSecret, " "+secret+"\r\n"); err != nil {
			t.Error(err)
		}
	})
}

func TestUnusableSecrets(t *testing.T) {
	for bad, cause := range map[string]string{
		"": "empty", " \n": "empty", "whsec_": "base64", secret[:20]: "cut short", secret[6:]: "does not start",
		"sk_made_up": "API key", "[redacted]": "Reveal", `"` + secret + `"`: "quotes",
	} {
		_, err := webhook.NewHandler([]string{bad}, webhook.Each())
		if !errors.Is(err, webhook.ErrSecret) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret[6:14]) {
			t.Errorf("%q: got %v, want ErrSecret with %q", bad, err, cause)
		}
	}
	if _, err := webhook.Verify(signed(oneEvent, 0), []byte(oneEvent)); !errors.Is(err, webhook.ErrSecret) {
		t.Errorf("no secret: got %v", err)
	}
}

func TestBatchIsSortedWithNoRepeats(t *testing.T) {
	const body = `{"more":1,"data":[
		{"type":"task.merged","syncId":9,"data":[1]},
		{"type":"task.deleted","model":"Task","objectId":"t1","syncId":7,"data":null},
		{"type":"task.unarchived","model":"Task","objectId":"t1","syncId":3,"data":{"id":"t1"},"createdAt":"2026-08-19T12:00:00.000Z"},
		{"type":"task.deleted","model":"Task","objectId":"t1","syncId":7,"data":null}]}`
	want := []ablo.Change{
		{Position: 3, Op: ablo.ChangeUnarchive, Model: "Task", RowID: "t1", Data: []byte(`{"id":"t1"}`), At: time.Date(2026, 8, 19, 12, 0, 0, 0, time.UTC), Cursor: "3.0~P3.60f34437.1787140800000000.00000000"},
		{Position: 7, Op: ablo.ChangeDelete, Model: "Task", RowID: "t1", Cursor: "7.0~P7.71852f57.0.00000000"},
		{Position: 9, Op: "task.merged", Data: []byte("[1]"), Cursor: "9.0"},
	}
	if got, err := webhook.Verify(signed(body, 0), []byte(body), secret); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzVerify(f *testing.F) {
	for _, body := range []string{oneEvent, `{"data":[]}`, `{"data":[null]}`, `{"data":[{"type":".","syncId":2},{"type":"x","syncId":1}]}`, ""} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		header := signed(body, 0)
		changes, err := webhook.Verify(header, []byte(body), secret)
		if err != nil && (changes != nil || !errors.Is(err, webhook.ErrBody)) {
			t.Fatalf("got %v, %v", changes, err)
		}
		for i, change := range changes {
			if change.Op == "" || i > 0 && change.Position <= changes[i-1].Position {
				t.Fatalf("change %d of %+v has no op or is out of order", i, changes)
			}
		}
		if _, err := webhook.Verify(header, []byte(body+" "), secret); !errors.Is(err, webhook.ErrSignature) {
			t.Fatalf("a changed body gave %v", err)
		}
	})
}
