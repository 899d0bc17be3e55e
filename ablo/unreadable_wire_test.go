package ablo_test

import (
	"strings"
	"testing"
)

func TestUnreadableSuccessShowsOnlyAPagesText(t *testing.T) {
	for name, c := range map[string]struct{ body, shown, hidden string }{
		"page":             {"\n<!DOCTYPE html><style>p{top:0}</style><title>Wi-Fi</title>\n<p>Sign in</p>", `"Wi-Fi Sign in"`, "top"},
		"long page":        {"<p>" + strings.Repeat("word ", 100) + "last", "word", "last"},
		"echoed key":       {"<p>Bearer " + wireAPIKey + " denied", "Bearer [redacted] denied", wireAPIKey[:12]},
		"key at the cut":   {"<p>" + strings.Repeat("x", 185) + wireAPIKey, "xxx", wireAPIKey[:8]},
		"page cut in key":  {"<p>Bearer " + wireAPIKey[:20], "Bearer [redacted]", wireAPIKey[:12]},
		"cut JSON":         {`{"token":"rk_minted","note":"<html>`, "unreadable", "rk_minted"},
		"page before JSON": {`<b>Warning</b>{"token":"rk_minted"}`, "Warning", "rk_minted"},
	} {
		onWire(t, name, wireScript{wireReply(200, c.body)}, func(w *wire) {
			_, err := w.tasks.Get(w.Context(), "1")
			if err == nil || !strings.Contains(err.Error(), c.shown) || strings.Contains(err.Error(), c.hidden) {
				w.Errorf("got %v, want %q and no %q", err, c.shown, c.hidden)
			}
		})
	}
}
