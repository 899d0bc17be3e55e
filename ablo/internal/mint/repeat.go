package mint

import "context"

type repeatKey struct{}

// Repeating marks ctx as that of a caller who only needs some key. A mint under it is sent again
// when its reply is lost: the first key is known to nobody, and runs out.
func Repeating(ctx context.Context) context.Context { return context.WithValue(ctx, repeatKey{}, true) }

// Repeats reports whether ctx comes from [Repeating].
func Repeats(ctx context.Context) bool { return ctx.Value(repeatKey{}) != nil }
