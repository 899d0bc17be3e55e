// Handler is a web service that passes its caller's Idempotency-Key on to Ablo
// and Postwind, and turns each outcome into an HTTP status:
//
//	201            applied
//	400, 422, 429  not applied
//	424            not applied, because the service refused or was out of reach
//	504            unknown; repeat under the same key
//	500            unknown; a repeat is not safe, so look first
//
// It runs against the simulators and needs no account.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rows, mail := ablotest.New(ablotest.WithConnectedDatabase(5*time.Millisecond)), postwindtest.New()
	loseReply := ablotest.Fault{Route: "POST", LoseReply: true, Times: 1}
	rows.Inject(loseReply)
	mail.Inject(loseReply)

	// With retries on, the SDK would hide the lost replies from the caller.
	once := ablo.RetryPolicy{MaxAttempts: 1}
	handler := newHandler(rows.Client(ablo.WithRetry(once)), mail.Client(postwind.WithRetry(once)),
		slog.New(slog.DiscardHandler))

	for _, path := range []string{"/users/u1/tasks", "/users/u1/lists"} {
		for _, step := range []struct {
			name string
			want int
		}{
			{"News", http.StatusGatewayTimeout},
			{"News", http.StatusCreated},
			{"Offers", http.StatusUnprocessableEntity},
		} {
			got := post(ctx, handler, path, "key-1", step.name)
			fmt.Printf("POST %s %-6s -> %d %s", path, step.name, got.Code, got.Body)
			if got.Code != step.want {
				return fmt.Errorf("got status %d, want %d", got.Code, step.want)
			}
		}
	}
	if tasks, lists := len(rows.Rows("tasks")), len(mail.Lists(project)); tasks != 1 || lists != 1 {
		return fmt.Errorf("got %d tasks and %d lists, want one of each", tasks, lists)
	}
	fmt.Println("one task and one list exist")
	return nil
}

func post(ctx context.Context, handler http.Handler, path, key, name string) *httptest.ResponseRecorder {
	body := strings.NewReader(fmt.Sprintf(`{"name":%q}`, name))
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, path, body)
	request.Header.Set("Idempotency-Key", key)
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}
