//go:build surewrite_stdjson

package codec

func decodeFast([]byte, any) bool { return false }
