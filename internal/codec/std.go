//go:build surewrite_stdjson || goexperiment.jsonv2

package codec

func decodeFast([]byte, any) bool { return false }
