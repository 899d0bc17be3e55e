package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/postwind"
)

const (
	project      = "p1"
	maxBodyBytes = 1 << 16
	// writeTimeout cuts the SDK's retries short, since a caller is waiting.
	writeTimeout = 5 * time.Second
)

type task struct {
	Name string `json:"name"`
}

// answer is the body of every reply.
type answer struct {
	// Outcome is "applied", "not_applied" or "unknown". It speaks of this request
	// alone: a later "not_applied" does not settle an earlier "unknown".
	Outcome string `json:"outcome"`
	ID      string `json:"id,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

// A create makes one named thing under an idempotency key, and returns its id.
type create func(ctx context.Context, key, name string) (id string, err error)

func newHandler(abloClient *ablo.Client, mail *postwind.Client, log *slog.Logger) http.Handler {
	tasks := ablo.NewModel[task](abloClient, "tasks")
	mux := http.NewServeMux()
	mux.Handle("POST /users/{user}/tasks", serve(log, func(ctx context.Context, key, name string) (string, error) {
		receipt, err := tasks.Create(ctx, task{Name: name}, ablo.IdempotencyKey(key))
		return receipt.RowID, err
	}))
	mux.Handle("POST /users/{user}/lists", serve(log, func(ctx context.Context, key, name string) (string, error) {
		list, err := mail.Lists.Create(ctx, project, postwind.NewList{Name: name}, postwind.IdempotencyKey(key))
		if duplicate, ok := errors.AsType[*postwind.DuplicateError](err); ok {
			log.WarnContext(ctx, "check for a second list", "name", name, "twins", duplicate.Twins)
			return list.ID, nil
		}
		return list.ID, err
	}))
	return mux
}

func serve(log *slog.Logger, write create) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var input struct {
			Name string `json:"name"`
		}
		callerKey := r.Header.Get("Idempotency-Key")
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&input)
		if err != nil || callerKey == "" || input.Name == "" {
			reply(w, http.StatusBadRequest, notApplied("send an Idempotency-Key and a JSON body with a name"))
			return
		}

		// All callers share our API key, so the user is part of the key. A real
		// service takes the user from its authentication. Key also turns any
		// text into a key that both services accept.
		key := ablo.Key(r.PathValue("user"), callerKey)
		ctx, cancel := context.WithTimeout(r.Context(), writeTimeout)
		defer cancel()
		id, err := write(ctx, key, input.Name)
		if err != nil {
			log.ErrorContext(ctx, "write failed", "route", r.Pattern, "error", err)
			status, body := failure(err)
			reply(w, status, body)
			return
		}
		reply(w, http.StatusCreated, answer{Outcome: "applied", ID: id})
	}
}

// failure serves both services, whose packages share these errors.
func failure(err error) (int, answer) {
	// Unknown comes first, because it also matches context errors.
	unknown, isUnknown := errors.AsType[*ablo.UnknownOutcomeError](err)
	switch {
	case isUnknown && time.Now().Before(unknown.ResumeBefore):
		return http.StatusGatewayTimeout, answer{Outcome: "unknown", Advice: "repeat under the same key"}
	case isUnknown:
		// After Postwind's 500, say, the same key would run the write again.
		return http.StatusInternalServerError, answer{Outcome: "unknown", Advice: "look before you repeat"}
	case errors.Is(err, ablo.ErrKeyReused):
		return http.StatusUnprocessableEntity, notApplied("this key belongs to another request")
	case errors.Is(err, ablo.ErrRateLimited):
		return http.StatusTooManyRequests, notApplied("repeat later under the same key")
	default:
		return http.StatusFailedDependency, notApplied("the service refused or could not be reached")
	}
}

func notApplied(advice string) answer {
	return answer{Outcome: "not_applied", Advice: advice}
}

func reply(w http.ResponseWriter, status int, body answer) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
