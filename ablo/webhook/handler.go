package webhook

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Guess: the size of Ablo's batches is not published.
const defaultMaxBodyBytes = 16 << 20

// Option changes a default of [NewHandler].
type Option func(*receiver)

// WithMaxBodyBytes sets the largest body that is read. The default is 16 MiB.
func WithMaxBodyBytes(n int64) Option { return func(r *receiver) { r.maxBodyBytes = n } }

// OnError has report called for each request that is refused or that your
// function fails. Without it, each is a warning in [slog.Default].
func OnError(report func(*http.Request, error)) Option {
	return func(r *receiver) { r.report = report }
}

type receiver struct {
	keys         keyring
	handle       BatchFunc
	maxBodyBytes int64
	report       func(*http.Request, error)
}

// NewHandler returns a handler that verifies each delivery, gives its changes
// to handle with the request's context, and answers 204 if that returns nil.
//
// A delivery may be signed by any of the secrets. White space around one is
// ignored, and so is an empty one, such as the unset variable for an old
// secret, as long as one is left.
func NewHandler(secrets []string, handle BatchFunc, opts ...Option) (http.Handler, error) {
	keys, err := parseSecrets(secrets)
	if err != nil {
		return nil, err
	}
	r := &receiver{keys: keys, handle: handle, maxBodyBytes: defaultMaxBodyBytes, report: logError}
	for _, opt := range opts {
		if opt != nil {
			opt(r)
		}
	}
	switch {
	case r.handle == nil || r.report == nil:
		return nil, pipeline.Invalid(errors.New("webhook: the function given to NewHandler or OnError is nil"))
	case r.maxBodyBytes <= 0:
		return nil, pipeline.Invalid(fmt.Errorf("webhook: the limit on a body must be positive, not %d", r.maxBodyBytes))
	}
	return http.HandlerFunc(r.serve), nil // a function, so that printing it shows no key
}

func logError(req *http.Request, err error) {
	slog.WarnContext(req.Context(), "webhook delivery failed", "error", err)
}

func (r *receiver) serve(w http.ResponseWriter, req *http.Request) {
	changes, err := r.read(w, req)
	if err != nil {
		r.report(req, err)
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	if len(changes) > 0 {
		if err := r.handle(req.Context(), changes); err != nil {
			r.report(req, err)
			http.Error(w, "webhook: the receiver could not handle the batch", http.StatusInternalServerError)
			return
		}
	}
	w.WriteHeader(http.StatusNoContent)
}

func (r *receiver) read(w http.ResponseWriter, req *http.Request) ([]ablo.Change, error) {
	if req.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, ErrMethod
	}
	if req.ContentLength > r.maxBodyBytes {
		return nil, tooLarge(r.maxBodyBytes)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, r.maxBodyBytes))
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge(over.Limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBody, err)
	}
	return r.keys.open(req.Header, body)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %d bytes: see WithMaxBodyBytes", ErrTooLarge, limit)
}

func statusOf(refusal error) int {
	switch {
	case errors.Is(refusal, ErrMethod):
		return http.StatusMethodNotAllowed
	case errors.Is(refusal, ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(refusal, ErrBody):
		return http.StatusBadRequest
	}
	return http.StatusUnauthorized
}
