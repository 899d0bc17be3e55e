// Package relay carries a panic from a goroutine that the SDK started to the
// goroutine that waits for it. The caller's own code (an UnmarshalJSON, a
// credential source, a transport) runs on those goroutines, where the caller
// could not recover and a panic would end the process.
package relay

import (
	"errors"
	"fmt"
)

// Panic is a recovered panic, on its way to a caller or standing in for an error.
type Panic struct{ value any }

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.value) }

// Catch runs work and returns its error, or a [*Panic] if it panics.
// Background work, which has no caller, treats that like any other error.
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{value}
		}
	}()
	return work()
}

// IsPanic reports whether err holds a [*Panic].
func IsPanic(err error) bool {
	_, ok := errors.AsType[*Panic](err)
	return ok
}

// Raise panics with the original value if err holds a [*Panic], and otherwise does nothing.
func Raise(err error) {
	if caught, ok := errors.AsType[*Panic](err); ok {
		panic(caught.value)
	}
}
