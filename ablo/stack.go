package ablo

import (
	"reflect"
	"runtime"
)

// isCalledFrom reports whether marker is among this goroutine's callers.
func isCalledFrom(marker func(func() error) error) bool {
	wanted := runtime.FuncForPC(reflect.ValueOf(marker).Pointer()).Name()
	callers := make([]uintptr, 64)
	for runtime.Callers(0, callers) == len(callers) {
		callers = make([]uintptr, 2*len(callers))
	}
	frames := runtime.CallersFrames(callers)
	for {
		frame, more := frames.Next()
		if frame.Function == wanted || !more {
			return frame.Function == wanted
		}
	}
}
