package postwind_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/surewrite/surewrite/postwind"
)

// cannedReply answers every request from memory.
type cannedReply struct {
	status int
	body   string
}

func (c cannedReply) RoundTrip(req *http.Request) (*http.Response, error) {
	_, err := io.Copy(io.Discard, req.Body)
	return &http.Response{
		StatusCode: c.status, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(c.body)), ContentLength: int64(len(c.body)),
	}, errors.Join(err, req.Body.Close())
}

// BenchmarkCalls times each call at a usual size and at ten times it.
func BenchmarkCalls(b *testing.B) {
	const path = "/projects/p/lists"
	for _, size := range []int{10, 100} {
		array := func(item string) string { return "[" + strings.Join(slices.Repeat([]string{item}, size), ",") + "]" }
		measure := func(name string, reply cannedReply, call func(*postwind.Client) error) {
			b.Run(fmt.Sprint(name, "/items=", size), func(b *testing.B) {
				client := connect(b, reply)
				b.ReportAllocs()
				for b.Loop() {
					if err := call(client); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		lists := cannedReply{http.StatusCreated, array(`{"id":"list_1","name":"Weekly news"}`)}
		in := slices.Repeat([]postwind.NewList{{Name: "Weekly news"}}, size)
		measure("Call", lists, func(client *postwind.Client) error {
			var out []postwind.List
			return client.Call(b.Context(), http.MethodPost, path, in, &out)
		})
		measure("Do", lists, func(client *postwind.Client) error {
			req, err := http.NewRequestWithContext(b.Context(), http.MethodPost, origin+"/api/v1"+path, strings.NewReader(lists.body))
			if err != nil {
				return err
			}
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			_, err = io.Copy(io.Discard, resp.Body)
			return errors.Join(err, resp.Body.Close())
		})
		refusal := `{"code":"validation_error","errors":` + array(`{"field":"name","code":"required","message":"The name is empty."}`) + "}"
		measure("Error", cannedReply{http.StatusBadRequest, refusal}, func(client *postwind.Client) error {
			err := client.Call(b.Context(), http.MethodPost, path, in[0], nil)
			if _, refused := errors.AsType[*postwind.Error](err); !refused {
				return errors.Join(errors.New("want a refusal"), err)
			}
			return nil
		})
	}
}
