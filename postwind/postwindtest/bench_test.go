package postwindtest_test

import (
	"fmt"
	"testing"

	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

// BenchmarkCalls times a create on a server that holds many lists and keys.
func BenchmarkCalls(b *testing.B) {
	for _, size := range []int{2_000, 20_000} {
		b.Run(fmt.Sprint("Create/lists=", size), func(b *testing.B) {
			client := postwindtest.New().Client()
			create := func() {
				if _, err := client.Lists.Create(b.Context(), "p", postwind.NewList{Name: "News"}); err != nil {
					b.Fatal(err)
				}
			}
			for range size {
				create()
			}
			for b.Loop() {
				create()
			}
		})
	}
}
