//go:build !surewrite_stdjson && !goexperiment.jsonv2

package codec

import "bytes"

// scanLimit bounds the keys compared in one object and the depth followed, so the scan stays cheap.
const scanLimit = 64

// mayRefillSlice reports whether repeated keys could fill a slice, empty it and fill it
// again, as {"a":[1],"a":[],"a":[null]} does. goccy/go-json then brings back the old elements.
func mayRefillSlice(data []byte) bool {
	return hasEmptyArrayBetweenOthers(data) && mayRepeatContainer(data)
}

func hasEmptyArrayBetweenOthers(data []byte) bool {
	for first := true; ; first = false {
		at := bytes.IndexByte(data, '[')
		if at < 0 {
			return false
		}
		data = data[at+1:]
		for len(data) > 0 && data[0] <= ' ' {
			data = data[1:]
		}
		if !first && len(data) > 0 && data[0] == ']' {
			return bytes.IndexByte(data, '[') >= 0
		}
	}
}

// mayRepeatContainer is false only if no object gives an array or object twice under one
// key, in any letter case. Its answer for malformed JSON does not matter.
func mayRepeatContainer(data []byte) bool {
	var (
		text   []byte                  // the latest string
		key    []byte                  // the key of the value being read, if any
		keys   = make([][]byte, 0, 16) // of the containers in every open object
		starts = make([]int, 1, 16)    // where each open container's keys begin
	)
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			end := closingQuote(data, i)
			text, i = data[i:end], end
		case ':':
			key = text
		case ',':
			key = nil
		case '{', '[':
			if len(starts) > scanLimit {
				return true
			}
			if key != nil {
				if mayBeAmong(keys[starts[len(starts)-1]:], key) {
					return true
				}
				keys, key = append(keys, key), nil
			}
			starts = append(starts, len(keys))
		case '}', ']':
			if last := len(starts) - 1; last > 0 {
				keys, starts = keys[:starts[last]], starts[:last]
			}
		}
	}
	return false
}

func mayBeAmong(keys [][]byte, key []byte) bool {
	for _, other := range keys {
		if bytes.EqualFold(other, key) {
			return true
		}
	}
	return len(keys) >= scanLimit || bytes.IndexByte(key, '\\') >= 0
}

// closingQuote returns len(data) for a string that does not end.
func closingQuote(data []byte, open int) int {
	for end := open; ; {
		next := bytes.IndexByte(data[end+1:], '"')
		if next < 0 {
			return len(data)
		}
		end += 1 + next
		escapes := 0
		for data[end-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return end
		}
	}
}
